/* SPDX-License-Identifier: MIT */
/* An engine is what related transports share: a CM thread, workers and protection domains. */
#ifndef VAHANA_CORE_ENGINE_H
#define VAHANA_CORE_ENGINE_H

#include "pd.h"
#include "providers.h"

#define ENGINE_MAX_WORKERS 1024

/* Causes that the sentences of many calls have in common. */
#define THREADLESS "the transport runs in a loop of msk_loop_new(), where nothing may block"
#define INHERITED "it belongs to the parent of this process, which forked in a callback"
#define DESTROYED "the transport has been destroyed"

struct engine {
	atomic_uint refs; /* one for each transport and each region */
	atomic_uint transports; /* those that are not gone yet */
	atomic_uint destroying; /* transports that have been destroyed but are not gone yet */
	atomic_bool threadless; /* msk_loop_run() stands in for the threads; it is never cleared */

	/* This loop's lock is the CM lock. It guards the rest, even before the engine starts. */
	struct loop cm;
	bool started;
	bool has_provider; /* one has been started, which a timer alone does not need */
	bool loop_destroyed; /* nothing is left to stand in for the threads */
	struct provider_list choice; /* for its transports; fixed once it has a provider */
	struct provider providers[PROVIDER_LIMIT]; /* each is zeroed until it is first needed */
	struct workers workers;
	struct errands errands;
	atomic_bool cm_is_slow; /* private to close.c */
	struct list pds; /* never empty; only the last may be without a device */
	struct list destroyers; /* private to destroy.c */
	unsigned int worker_tickets; /* private to placement.c */
	unsigned int srq_users; /* listeners with shared receives, and their children */

	pthread_t thread;
	struct timer stop;
	struct timer last_put; /* on the first worker, under its poll lock */
	bool stopped;
};

/* This starts nothing, since options may still change. */
int engine_new(int worker_count, const struct provider_list *choice, struct engine **out);

static inline void engine_get(struct engine *engine)
{
	atomic_fetch_add(&engine->refs, 1);
}

/* Return whether this is the child of a callback's fork, and the engine was running before that. */
static inline bool engine_inherited(const struct engine *engine)
{
	return workers_inherited(&engine->workers);
}

/* Returns false if the last reference has gone already. */
bool engine_try_get(struct engine *engine);
/* Dropping the last reference joins the threads, so its holder must have no lock. */
void engine_put(struct engine *engine);

/* The caller holds the CM lock for the rest. */

/* Return the chosen providers, with "auto" decided. */
const struct provider_list *engine_choice(struct engine *engine);
/* Start the threads, unless they or a loop run already, and leave the provider open. */
int engine_start_workers(struct engine *engine);
/* Start the threads and the provider @id, unless they run already, and return the provider. */
int engine_start(struct engine *engine, enum msk_provider id, struct provider **out);
/* Start the same but the threads, and add the descriptors of the event loops to @epoll. */
int engine_start_threadless(struct engine *engine, enum msk_provider id, int epoll);
/* Return the protection domain for a provider's @device, which is opened if need be. */
int engine_pd(struct engine *engine, struct provider *provider, void *device, struct pd **out);

#endif
