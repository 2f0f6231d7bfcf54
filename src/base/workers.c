/* SPDX-License-Identifier: MIT */
/* Starting, pinning and stopping the threads of a pool of workers. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "worker.h"

/* In a callback, the thread's own mask is the library's, and not the one that is wanted. */
static void get_program_mask(sigset_t *mask)
{
	if (this_worker && this_worker->pool->has_threads)
		*mask = this_worker->pool->program_mask;
	else
		pthread_sigmask(SIG_SETMASK, NULL, mask);
}

/*
 * If a thread faults with the signal blocked, the kernel kills the process without running the
 * program's handler. abort() unblocks SIGABRT itself, so a program that keeps that one for a thread
 * of its own, by blocking it, loses nothing if it stays blocked here.
 */
static void get_thread_mask(sigset_t *mask)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
	bool abort_blocked;

	get_program_mask(mask);
	abort_blocked = sigismember(mask, SIGABRT);
	sigfillset(mask);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(mask, faults[i]);
	if (!abort_blocked)
		sigdelset(mask, SIGABRT);
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
	sigset_t mask, old;
	int err;

	get_thread_mask(&mask);
	pthread_sigmask(SIG_SETMASK, &mask, &old);
	err = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!err)
		pthread_setname_np(*thread, name);
	return err;
}

static void free_first(struct workers *workers, int count)
{
	for (int i = 0; i < count; i++)
		worker_fini(&workers->at[i]);
	free(workers->at);
	workers->at = NULL;
}

int workers_alloc(struct workers *workers)
{
	size_t size = (size_t)workers->count * sizeof(struct worker);

	workers->at = aligned_alloc(CACHE_LINE, size);
	if (!workers->at)
		return ENOMEM;
	memset(workers->at, 0, size);
	workers->generation = callback_forks;
	for (int i = 0; i < workers->count; i++) {
		int err = worker_init(&workers->at[i]);

		if (err) {
			free_first(workers, i);
			return err;
		}
		workers->at[i].pool = workers;
		workers->at[i].index = i;
	}
	return 0;
}

void workers_free(struct workers *workers)
{
	free_first(workers, workers->count);
}

int workers_start(struct workers *workers)
{
	get_program_mask(&workers->program_mask);
	workers->has_threads = true;
	for (int i = 0; i < workers->count; i++) {
		struct worker *worker = &workers->at[i];
		char name[24];
		int err;

		snprintf(name, sizeof(name), "vahana-w%d", i);
		err = thread_start(&worker->thread, name, worker_main, worker);
		if (err) {
			workers_stop(workers);
			return err;
		}
		worker->joinable = true;
	}
	return 0;
}

void workers_stop(struct workers *workers)
{
	for (int i = 0; i < workers->count; i++) {
		struct worker *worker = &workers->at[i];

		if (!worker->joinable)
			continue;
		worker->stop = true;
		worker_notify(worker);
		pthread_join(worker->thread, NULL);
	}
	workers->has_threads = false;
}

int workers_pin(struct workers *workers)
{
	int err = 0;

	for (int i = 0; !err && workers->cpus && i < workers->count; i++) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(workers->cpus[(size_t)i % workers->cpu_count], &set);
		err = pthread_setaffinity_np(workers->at[i].thread, sizeof(set), &set);
	}
	return err;
}

struct worker *workers_least_loaded(struct workers *workers)
{
	struct worker *best = workers->at;

	for (int i = 1; i < workers->count; i++)
		if (workers->at[i].load < best->load)
			best = &workers->at[i];
	return best;
}
