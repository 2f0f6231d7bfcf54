/* SPDX-License-Identifier: MIT */
/* The phases of a transport's end, whatever its cause. */
#ifndef VAHANA_CORE_CLOSE_H
#define VAHANA_CORE_CLOSE_H

#include "conn.h"

/* Make conn.closing. */
int close_init(struct conn *conn);

/* The caller holds the CM lock for these three. */

/* End the transport from this side. With @destroy, it then goes on to be freed. */
void close_request(struct conn *conn, bool destroy);
/* End it from this side too, but for the reason @err, and without waiting for the peer. */
void close_at_once(struct conn *conn, int err, const char *sentence);
/* End a transport that was never established, and have the provider release its link. */
void close_abort_and_release(struct conn *conn);

/* The caller holds the link lock for the rest, and the transport has a reason to end. */

/* Finish a destroy here if no callback is owed, and wait for it if the caller may block. */
void close_await_destroy_drops_lock(struct conn *conn);
/* On the worker, go on without callbacks. Returns true if draining or closing has just begun. */
bool close_resume_nested_drops_lock(struct conn *conn);
/* On the worker, go through all the phases that are possible now, and end the turn. */
void close_resume_and_unlock_may_free(struct conn *conn);

#endif
