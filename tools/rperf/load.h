/* SPDX-License-Identifier: MIT */
/*
 * A load is the client's side of one data connection. It keeps operations in flight, and counts
 * them. load.c does so with bare operations, and caller.c with calls.
 */
#ifndef RPERF_LOAD_H
#define RPERF_LOAD_H

#include <pthread.h>
#include <stdatomic.h>

#include "buffers.h"
#include "common/clock.h"
#include "common/histogram.h"

/* The state that all the connections of a run share. */
struct run {
	const struct test *test;
	bool from_thread;
	uint64_t limit; /* the most operations to post on each connection */
	atomic_bool stop;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint32_t finished; /* each connection adds one when its run is over, and again if it ends */
};

void run_note_finished(struct run *run);

struct load {
	struct run *run;
	msk_trans_t *trans;
	msk_rloc_t remote;
	struct buffers buffers;
	struct slot *slots;
	struct caller *caller; /* in a test of calls, in place of @remote and @slots */
	struct histogram *times;
	pthread_t thread;
	bool has_thread;

	/* Only the thread that posts changes these three: the worker, or that of --thread. */
	uint64_t posted; /* operations posted, over all runs */
	uint64_t first; /* the value of posted when this run began */
	uint32_t next_slot;
	/* During a run, only the worker changes the remaining members. */
	uint64_t completed;
	bool corrupt;
	atomic_bool confirmed; /* the server's verdict on this run has arrived */
};

static inline bool load_may_post(const struct load *load)
{
	return load->posted - load->first < load->run->limit &&
	       !atomic_load_explicit(&load->run->stop, memory_order_relaxed);
}

/* In a latency test, note the time of an operation that began at @started. */
static inline void load_note_time(struct load *load, double started)
{
	if (load->times)
		histogram_add(load->times, (uint64_t)((tool_now() - started) * 1e9));
}

/*
 * Allocate the slots and buffers. Call it after msk_connect() and before msk_finalize_connect().
 * Call load_fini() even if it fails.
 */
int load_init(struct load *load);
void load_fini(struct load *load);
/* Set the target of reads and writes, once the server has said where its memory is. */
void load_set_remote(struct load *load, const msk_rloc_t *remote);

/* Start a run from callbacks. */
void load_start(struct load *load);
/* The thread of --thread, for the load @arg. Its posts pace it, by blocking on a full queue. */
void *load_thread(void *arg);

#endif /* RPERF_LOAD_H */
