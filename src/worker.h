/* SPDX-License-Identifier: MIT */
/* A worker: a thread that finds the completions of its connections and runs their callbacks. */
#ifndef VAHANA_WORKER_H
#define VAHANA_WORKER_H

#include "loop.h"
#include "provider.h"
#include "spin.h"

#define CACHE_LINE 64

enum mood {
	MOOD_AWAKE,
	MOOD_POKED, /* there is news: look at everything again before sleeping */
	MOOD_ASLEEP
};

struct worker {
	/* Constant. */
	struct engine *engine;
	const struct provider *provider;
	void *priv; /* the provider's */
	struct watch bell;

	struct loop loop; /* its lock is the poll lock */

	/* The worker's own. */
	struct list run; /* connections that need it */
	struct conn *current; /* the one being served, which is not in run */
	struct spin spin;
	bool reaps_engine;

	/* Under the cm lock. */
	unsigned int load;
	pthread_t thread;
	bool running;

	/* Written by any thread. */
	_Alignas(CACHE_LINE) _Atomic(struct conn *) incoming; /* for run, newest first */
	_Atomic(enum mood) mood;
	atomic_bool stop;
};

/* Set on a worker's thread. User code only ever sees it set in a callback. */
extern __thread struct worker *this_worker __attribute__((tls_model("initial-exec")));

int workers_new(struct engine *engine, const struct provider *provider);
int workers_start(struct engine *engine);
/* cm. Apply engine.cpus to threads that run. */
int workers_pin(struct engine *engine);
void workers_stop(struct engine *engine);
void workers_free(struct engine *engine);
/* cm */
struct worker *workers_least_loaded(struct engine *engine);

/* Stand in for a worker that has no thread. If work is left, its loop's descriptor is readable. */
void worker_run_once(struct worker *worker);

/* The worker has dropped the last reference: it frees the engine when its pass is over. */
void worker_reap_engine(struct worker *worker);

/* From any thread, with any lock: make the worker take another pass. */
void worker_poke(struct worker *worker);
/* conn. The slow half of conn_schedule(). */
void worker_hand_over(struct conn *conn);

/* From a callback: keep everything but callbacks going until @done. Its setter must poke. */
void worker_wait(struct worker *worker, const atomic_bool *done);
/* Call before blocking, so that the sends that a callback has held back go out. */
void worker_before_blocking(void);

#endif
