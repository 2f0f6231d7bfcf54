/* SPDX-License-Identifier: MIT */
/* Posting, for the waits that are built on it. */
#ifndef VAHANA_CORE_POST_H
#define VAHANA_CORE_POST_H

#include "base/cancel.h"
#include "fill.h"

/* Return when a call for @op that begins to wait now is to give up, or 0 for never. */
static inline uint64_t post_deadline(const struct conn *conn, enum op op)
{
	int ms =
		op == OP_RECV ? READ_ONCE(conn->recv_timeout_ms) : READ_ONCE(conn->send_timeout_ms);

	return unlikely(ms) ? now_ns() + (uint64_t)ms * MSEC : 0;
}

/*
 * Post under the caller's @guard. If the thread is cancelled while it sleeps on a full queue,
 * nothing has been posted, and only the caller's own cleanup handlers are left to run.
 */
int post_guarded(struct conn *conn, const struct post *post, struct cancel_guard guard);

/* Post the plain send of a wait outside the workers; or, if that is not simple, return false. */
bool post_wait_fast(struct conn *conn, const struct post *post);

/* Take back the receive with @callback and @arg, unless the provider has it or has had it. */
bool post_withdraw(struct conn *conn, ctx_callback_t callback, const void *arg);

#endif
