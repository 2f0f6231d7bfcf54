/* SPDX-License-Identifier: MIT */
/*
 * pthread_cancel() must not end a thread that holds a lock, a reference or a half-made object. So a
 * public call that can reach a cancellation point of the C library, such as close() or send(),
 * begins with CANCEL_GUARD(), which holds cancellation off until the call returns. A call that
 * blocks lets it in again only while it sleeps, and says how to let go of what it has:
 *
 *	static void give_up(void *arg)		// the lock is held, as after any wait
 *	{
 *		conn_put_and_unlock(arg);
 *	}
 *
 *	pthread_testcancel();			// a call that blocks does this before all else
 *	CANCEL_GUARD(guard);
 *	conn_get(conn);
 *	conn_lock(conn);
 *	while (!ready)
 *		cond_wait_cancellable(&cond, &conn->link.lock, NULL, guard, give_up, conn);
 *	conn_put_and_unlock(conn);
 *
 * Guards nest. Under an outer one, and in a thread that has disabled cancellation, as the library's
 * own have, the wait is a plain cond_wait().
 */
#ifndef VAHANA_BASE_CANCEL_H
#define VAHANA_BASE_CANCEL_H

#include "lock.h"

struct cancel_guard {
	int state; /* the caller's: PTHREAD_CANCEL_ENABLE or PTHREAD_CANCEL_DISABLE */
};

static inline struct cancel_guard cancel_hold(void)
{
	struct cancel_guard guard;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.state);
	return guard;
}

static inline void cancel_restore(const struct cancel_guard *guard)
{
	if (guard->state == PTHREAD_CANCEL_ENABLE)
		pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
}

/* Declare a guard that lasts to the end of the enclosing block. It preserves errno. */
#define CANCEL_GUARD(name)                                                                \
	const struct cancel_guard name __attribute__((cleanup(cancel_restore), unused)) = \
		cancel_hold()

/* The same for a hot path, which skips the work if it knows that cancellation is @off already. */
#define CANCEL_GUARD_UNLESS(name, off)                                                    \
	const struct cancel_guard name __attribute__((cleanup(cancel_restore), unused)) = \
		(off) ? (struct cancel_guard){ PTHREAD_CANCEL_DISABLE } : cancel_hold()

/*
 * Like cond_wait(), but a cancellation point if the caller was open to that before @guard. If the
 * thread is cancelled, @cleanup runs with @l held. It must release @l, and all else that the call
 * holds, since nothing returns from there.
 */
bool cond_wait_cancellable(struct cond *cond, struct lock *l, const struct deadline *deadline,
			   struct cancel_guard guard, void (*cleanup)(void *arg), void *arg);

#endif
