/* SPDX-License-Identifier: MIT */
/* Which worker runs a transport's callbacks. The caller holds the CM lock for all of this. */
#ifndef VAHANA_CORE_PLACEMENT_H
#define VAHANA_CORE_PLACEMENT_H

#include "conn.h"

/* Give the transport its worker for good, unless it has one. The engine must have been started. */
void placement_take(struct conn *conn);
/* The same for one that is ending, and so adds no load. The caller holds the link lock too. */
void placement_for_last_callbacks(struct conn *conn);
/* Take the transport off its worker's load. */
void placement_leave(struct conn *conn);
/* See to it that the new @clone gets the worker that @original has or will have. */
void placement_share(struct conn *original, struct conn *clone);

#endif
