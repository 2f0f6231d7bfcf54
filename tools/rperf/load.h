/* SPDX-License-Identifier: MIT */
/* The client's side of one connection: keeping operations in flight, and counting them. */
#ifndef RPERF_LOAD_H
#define RPERF_LOAD_H

#include <semaphore.h>
#include <stdatomic.h>

#include "buffers.h"
#include "histogram.h"

/* What all the connections of a run share. */
struct run {
	const struct test *test;
	bool from_thread;
	uint64_t limit; /* operations on each connection */
	atomic_bool stop;
	sem_t finished; /* posted once by each connection, and again if it ends */
};

struct load {
	struct run *run;
	msk_trans_t *trans;
	msk_rloc_t remote;
	struct buffers buffers;
	struct slot *slots;
	struct histogram *times;
	pthread_t thread;
	bool has_thread;

	/* The poster's. */
	uint64_t posted; /* over all runs */
	uint64_t first; /* of this run */
	uint32_t next_slot;
	/* The worker's. */
	uint64_t completed;
	bool corrupt;
	atomic_bool fenced; /* the server has answered for the whole run */
};

/* Between connecting and finalizing. load_fini() is due even after a failure. */
int load_init(struct load *load);
void load_fini(struct load *load);
/* Once the server has told where its memory is. */
void load_aim(struct load *load, const msk_rloc_t *remote);

int load_start(struct load *load);
void load_join(struct load *load);

#endif /* RPERF_LOAD_H */
