/* SPDX-License-Identifier: MIT */
/* A pool of workers and their threads. The pool's owner serialises these calls. */
#ifndef VAHANA_BASE_WORKERS_H
#define VAHANA_BASE_WORKERS_H

#include "worker.h"

struct workers {
	struct worker *at;
	int count;
	atomic_long spin_us; /* MSK_OPT_SPIN_US */
	int *cpus; /* where the workers are pinned, in turn; or NULL */
	size_t cpu_count;
};

/* Make workers.count workers, without their threads. */
int workers_alloc(struct workers *workers);
void workers_free(struct workers *workers);
int workers_start(struct workers *workers);
void workers_stop(struct workers *workers);
/* Apply workers.cpus to the threads, which must be running. */
int workers_pin(struct workers *workers);
struct worker *workers_least_loaded(struct workers *workers);

/* Start a named thread that blocks all signals. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);

#endif
