/* SPDX-License-Identifier: MIT */
/* An engine: the provider, the CM thread and the workers that a family of transports shares. */
#ifndef VAHANA_ENGINE_H
#define VAHANA_ENGINE_H

#include "loop.h"
#include "provider.h"

#define ENGINE_MAX_WORKERS 1024

struct engine {
	atomic_uint refs; /* one for each transport and each region */
	atomic_long spin_us;
	atomic_uint transports, leaving; /* all, and those of them that are being destroyed */
	atomic_bool threadless; /* for good */

	/* Its lock, the cm lock, works before the loop is initialised, and guards the rest. */
	struct loop cm;
	enum msk_provider choice;
	const struct provider *provider; /* set once the threads run; constant from then on */
	void *priv; /* the provider's */
	struct worker *workers;
	int worker_count;
	int *cpus; /* for them, or NULL */
	size_t cpu_count;
	struct list domains; /* never empty; the first has no device until one is needed */
	unsigned int shared_users; /* listeners with shared receives, and their children */

	pthread_t thread;
	struct timer stop;
	bool stopped;
};

/* Reads $VAHANA_PROVIDER, but starts nothing yet: options may still change. */
int engine_new(int worker_count, struct engine **out);
void engine_free(struct engine *engine);

static inline void engine_get(struct engine *engine)
{
	atomic_fetch_add(&engine->refs, 1);
}

/* False if the engine is already on its way out. */
bool engine_try_get(struct engine *engine);
/* No lock may be held, as the last reference joins the threads. */
void engine_put(struct engine *engine);

/* cm. The provider that is or would be used. */
const struct provider *engine_provider(struct engine *engine);
/* cm. Start the threads unless they run already. */
int engine_start(struct engine *engine);
/* cm. Start all but the threads, and add the descriptors of the loops to @epoll. */
int engine_start_threadless(struct engine *engine, int epoll);

/* Start a named thread that blocks all signals. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);

#endif
