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

/* With the CM lock, wait until each send from @mr is out, or its connection has been given up. */
void drain_region_drops_lock(struct pd *pd, const struct ibv_mr *mr);

#endif
