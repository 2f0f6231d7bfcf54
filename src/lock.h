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
	LOCK_FREE,
	LOCK_HELD,
	LOCK_WANTED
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

static inline void lock(struct lock *l)
{
	unsigned int expected = LOCK_FREE;

	if (unlikely(!atomic_compare_exchange_strong_explicit(
		    &l->word, &expected, LOCK_HELD, memory_order_acquire, memory_order_relaxed)))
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
