/* SPDX-License-Identifier: MIT */
/*
 * A lock that is released by a plain store. With a mutex, whose release is an atomic operation too,
 * locking is half of all that a small call costs. The price is that nobody wakes a thread that
 * waits. So the first one polls, and sleeps in between if it takes long; others queue behind it.
 */
#ifndef VAHANA_CALLS_LIGHT_H
#define VAHANA_CALLS_LIGHT_H

#include <pthread.h>

#include "base/util.h"

struct light_lock {
	atomic_bool held;
	pthread_mutex_t queue;
};

void light_init(struct light_lock *lock);
void light_fini(struct light_lock *lock);
void light_lock_contended(struct light_lock *lock);

static inline bool light_try_lock(struct light_lock *lock)
{
	return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void light_lock(struct light_lock *lock)
{
	if (unlikely(!light_try_lock(lock)))
		light_lock_contended(lock);
}

/* Another thread may free the lock as soon as it is released. */
static inline void light_unlock(struct light_lock *lock)
{
	atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
