/* SPDX-License-Identifier: MIT */
#include <sched.h>
#include <time.h>

#include "light.h"

/* Spinning outlasts a holder that only copies a message, and yielding one that sends it. */
#define SPINS 40
#define YIELDS 40
#define NAP_NS 20000

void light_init(struct light_lock *lock)
{
	lock->held = false;
	pthread_mutex_init(&lock->queue, NULL);
}

void light_fini(struct light_lock *lock)
{
	pthread_mutex_destroy(&lock->queue);
}

static bool take_if_free(struct light_lock *lock)
{
	return !atomic_load_explicit(&lock->held, memory_order_relaxed) && light_try_lock(lock);
}

static void nap(void)
{
	int saved = errno, state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
	pthread_setcancelstate(state, NULL);
	errno = saved;
}

void light_lock_contended(struct light_lock *lock)
{
	for (int i = 0; i < SPINS; i++) {
		if (take_if_free(lock))
			return;
		cpu_relax();
	}
	pthread_mutex_lock(&lock->queue);
	for (unsigned int i = 0; !take_if_free(lock); i++) {
		if (i < YIELDS)
			sched_yield();
		else
			nap();
	}
	pthread_mutex_unlock(&lock->queue);
}
