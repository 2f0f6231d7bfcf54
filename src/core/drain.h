/* SPDX-License-Identifier: MIT */
/* Letting posted sends go out, before a connection closes or a region is deregistered. */
#ifndef VAHANA_CORE_DRAIN_H
#define VAHANA_CORE_DRAIN_H

#include "conn.h"

/*
 * Push along the sends that use @mr, or all if that is NULL. The result changes whenever they make
 * progress. The caller holds the poll lock, and need not be the worker.
 */
uint64_t drain_advance(struct conn *conn, const struct ibv_mr *mr);
/* The sends have made no progress for the linger time, so end the connection. */
void drain_give_up(struct conn *conn);

/* List a connection that has something to send and is not listed. This needs the link lock. */
void drain_add_sender(struct conn *conn) COLD;
/* These two need the CM lock. */
void drain_remove_sender(struct conn *conn);
/* Return once no send from @mr is pending, or its connection has been given up. */
void drain_region_drops_lock(struct pd *pd, const struct ibv_mr *mr);

#endif
