/* SPDX-License-Identifier: MIT */
/* The holds that put off a transport's gone callback. Each comes with a reference. */
#ifndef VAHANA_CORE_HOLDS_H
#define VAHANA_CORE_HOLDS_H

#include "conn.h"

static inline void holds_get(struct conn *conn)
{
	conn_get(conn);
	atomic_fetch_add(&conn->holds, 1);
}

/* This may run the gone callback, so the caller must have no lock. */
void holds_put(struct conn *conn);
/* Drop the hold that the transport was made with. The caller holds the link lock, and no other. */
void holds_disown_put_and_unlock(struct conn *conn);

#endif
