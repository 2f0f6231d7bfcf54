/* SPDX-License-Identifier: MIT */
/* Starting the threads that serve connections. */
#ifndef RCAT_THREAD_H
#define RCAT_THREAD_H

#include <pthread.h>

/* With the default of 8 MiB, a few hundred connections would fill a 32-bit address space. */
#define THREAD_STACK_SIZE (256 << 10)

/* Like pthread_create(). If @thread is NULL, the thread is detached. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *), void *arg)
{
	pthread_attr_t attr;
	pthread_t detached;
	int err;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, THREAD_STACK_SIZE);
	if (!thread)
		pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	err = pthread_create(thread ?: &detached, &attr, run, arg);
	pthread_attr_destroy(&attr);
	return err;
}

#endif /* RCAT_THREAD_H */
