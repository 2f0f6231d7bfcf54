/* SPDX-License-Identifier: MIT */
/* Posting, for the waits that are built on it. */
#ifndef VAHANA_CORE_POST_H
#define VAHANA_CORE_POST_H

#include "base/cancel.h"
#include "fill.h"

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
