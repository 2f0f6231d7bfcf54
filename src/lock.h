/* SPDX-License-Identifier: MIT */
/*
 * A mutex and a condition variable on futexes. An echoed message takes half a dozen locks, and
 * pthread's would cost more instructions than all the rest of its path. Zeroed memory is a valid
 * instance of both, and neither needs destroying.
 */
#ifndef VAHANA_LOCK_H
#define VAHANA_LOCK_H

#include "util.h"

enum {
	LOCK_FREE = 0,
	LOCK_HELD = 1,
	LOCK_WANTED = 2 | LOCK_HELD
};

struct lock {
	atomic_uint word;
};

/* Always used with the same lock, which is held for waking too. */
struct cond {
	atomic_uint sequence;
	unsigned int waiters; /* may count too many, never too few */
};

struct deadline {
	clockid_t clock; /* CLOCK_MONOTONIC or CLOCK_REALTIME */
	struct timespec at;
};

void lock_contended(struct lock *l);
void lock_wake(struct lock *l);

static inline bool try_lock(struct lock *l)
{
	return !(atomic_fetch_or_explicit(&l->word, LOCK_HELD, memory_order_acquire) & LOCK_HELD);
}

static inline void lock(struct lock *l)
{
	if (unlikely(!try_lock(l)))
		lock_contended(l);
}

/* Another thread may free the lock as soon as it is released. */
static inline void unlock(struct lock *l)
{
	if (unlikely(atomic_exchange_explicit(&l->word, LOCK_FREE, memory_order_release) !=
		     LOCK_HELD))
		lock_wake(l);
}

/* False once @deadline, which may be NULL, has passed. It may wake for no reason. */
bool cond_wait(struct cond *cond, struct lock *l, const struct deadline *deadline);
void cond_wake(struct cond *cond, unsigned int count);

static inline void cond_signal(struct cond *cond)
{
	if (unlikely(cond->waiters))
		cond_wake(cond, 1);
}

static inline void cond_broadcast(struct cond *cond)
{
	if (cond->waiters)
		cond_wake(cond, cond->waiters);
}

#endif
