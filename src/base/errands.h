/* SPDX-License-Identifier: MIT */
/*
 * An errand is a piece of work that may block, such as a firmware command, and so must be kept from
 * the workers and the CM thread. Threads are started for errands, and end when none is left. Where
 * there may be no threads, or none can be started, the CM's loop runs them.
 */
#ifndef VAHANA_BASE_ERRANDS_H
#define VAHANA_BASE_ERRANDS_H

#include <sched.h>

#include "list.h"
#include "loop.h"

/* Each lane has threads of its own, so that errands which take a minute keep no others waiting. */
enum lane {
	LANE_URGENT, /* a callback is waiting for it */
	LANE_BACKGROUND,
	LANES
};

/* It runs with no lock held. From the start of that it may be freed, or started again. */
struct errand {
	struct list node;
	void (*run)(struct errand *errand);
};

struct errands {
	struct loop *loop;
	struct watch bell; /* an eventfd, which has the loop run an errand */
	bool threadless;
	cpu_set_t cpus; /* those of the thread that started the engine, or none if unknown */

	/* This leaf lock guards the rest. */
	struct lock lock;
	struct errand_lane {
		struct errands *errands;
		struct list waiting;
		unsigned int threads;
	} lanes[LANES];
	struct cond thread_ended;
	pthread_t unjoined; /* each thread that ends joins the one that ended before it */
	bool has_unjoined;
};

int errands_init(struct errands *errands, struct loop *loop, bool threadless);
/* Wait until all are done, and those that they start. The caller holds no lock. */
void errands_finish(struct errands *errands);
void errands_fini(struct errands *errands);

/* This cannot fail. The caller may hold any lock but a leaf. */
void errand_start(struct errands *errands, enum lane which, struct errand *errand,
		  void (*run)(struct errand *errand));

#endif
