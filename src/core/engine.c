/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "base/cancel.h"
#include "engine.h"

static void *cm_main(void *arg)
{
	struct engine *engine = arg;

	cancel_hold();
	loop_lock(&engine->cm);
	while (!engine->stopped)
		loop_wait_drops_lock(&engine->cm);
	loop_unlock(&engine->cm);
	return NULL;
}

static void cm_stop_expired(struct timer *timer)
{
	container_of(timer, struct engine, stop)->stopped = true;
}

/* A timer that is due at once wakes the CM thread, which therefore needs no eventfd. */
static void cm_stop(struct engine *engine)
{
	loop_lock(&engine->cm);
	timer_start(&engine->cm, &engine->stop, 0, cm_stop_expired);
	loop_unlock(&engine->cm);
	pthread_join(engine->thread, NULL);
}

const struct provider_list *engine_choice(struct engine *engine)
{
	assert_held(&engine->cm.lock);
	providers_decide(&engine->choice);
	return &engine->choice;
}

static int start_provider(struct engine *engine, enum msk_provider id)
{
	struct provider *provider = &engine->providers[id];
	int err;

	if (provider->cm)
		return 0;
	*provider = (struct provider){ providers_get(id), &engine->cm, &engine->workers,
				       &engine->errands, NULL };
	err = provider->ops.start(provider);
	if (err)
		provider->cm = NULL;
	else
		engine->has_provider = true;
	return err;
}

/* Undo all that start() does besides starting threads. */
static void stop_loops(struct engine *engine)
{
	for (int id = 0; id < PROVIDER_LIMIT; id++) {
		struct provider *provider = &engine->providers[id];

		if (provider->cm)
			provider->ops.stop(provider);
		provider->cm = NULL;
	}
	engine->has_provider = false;
	workers_free(&engine->workers);
	errands_fini(&engine->errands);
	loop_fini(&engine->cm);
}

static int start_threads(struct engine *engine)
{
	int err = workers_start(&engine->workers);

	if (err)
		return err;
	err = workers_pin(&engine->workers);
	if (!err)
		err = thread_start(&engine->thread, "vahana-cm", cm_main, engine);
	if (err)
		workers_stop(&engine->workers);
	return err;
}

static int watch_loop(int epoll, const struct loop *loop)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(epoll, EPOLL_CTL_ADD, loop->epoll, &event) ? last_error() : 0;
}

static int start_loops(struct engine *engine, bool threadless)
{
	int err = loop_init(&engine->cm);

	if (err)
		return err;
	err = errands_init(&engine->errands, &engine->cm, threadless);
	if (err)
		goto err_loop;
	err = workers_alloc(&engine->workers);
	if (err)
		goto err_errands;
	return 0;

err_errands:
	errands_fini(&engine->errands);
err_loop:
	loop_fini(&engine->cm);
	return err;
}

/*
 * With an @epoll of -1 the engine gets threads, and with MSK_PROVIDER_AUTO no provider yet. A
 * failure leaves every option open again.
 */
static int start(struct engine *engine, enum msk_provider id, int epoll)
{
	int err = start_loops(engine, epoll >= 0);

	if (err)
		return err;
	if (id != MSK_PROVIDER_AUTO)
		err = start_provider(engine, id);
	if (!err && epoll < 0)
		err = start_threads(engine);
	else if (!err)
		err = watch_loop(epoll, &engine->cm)
			      ?: watch_loop(epoll, &engine->workers.at->loop);
	if (err)
		stop_loops(engine);
	engine->started = !err;
	return err;
}

int engine_start_workers(struct engine *engine)
{
	return engine->started ? 0 : start(engine, MSK_PROVIDER_AUTO, -1);
}

int engine_start(struct engine *engine, enum msk_provider id, struct provider **out)
{
	int err = engine->started ? start_provider(engine, id) : start(engine, id, -1);

	if (!err)
		*out = &engine->providers[id];
	return err;
}

int engine_start_threadless(struct engine *engine, enum msk_provider id, int epoll)
{
	int wanted = engine->workers.count, err;

	if (engine->started)
		return EBUSY;
	engine->workers.count = 1;
	err = start(engine, id, epoll);
	if (err) {
		engine->workers.count = wanted;
		return err;
	}
	/* The worker has not run yet, and its first task must make its descriptor readable. */
	engine->workers.at->state = WORKER_ASLEEP;
	engine->threadless = true;
	return 0;
}

int engine_pd(struct engine *engine, struct provider *provider, void *device, struct pd **out)
{
	struct pd *pd;

	assert_held(&engine->cm.lock);
	list_for_each(pd, &engine->pds, node) {
		*out = pd;
		if (!pd->domain.pd)
			return pd_open(pd, provider, device);
		if (pd->domain.provider == provider && pd->domain.device == device)
			return 0;
	}
	*out = pd_new(engine, &engine->pds);
	return *out ? pd_open(*out, provider, device) : ENOMEM;
}

int engine_new(int worker_count, const struct provider_list *choice, struct engine **out)
{
	struct engine *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return ENOMEM;
	engine->refs = 1;
	engine->choice = *choice;
	engine->cm.lock.rank = RANK_CM;
	engine->workers.spin_us = -1;
	engine->workers.count = max(worker_count, 1);
	list_init(&engine->pds);
	list_init(&engine->destroyers);

	/* A transport shows a protection domain from the start, for others to share its engine. */
	if (!pd_new(engine, &engine->pds)) {
		free(engine);
		return ENOMEM;
	}
	*out = engine;
	return 0;
}

static void engine_free(void *arg)
{
	struct engine *engine = arg;

	if (engine->started && !engine->threadless) {
		cm_stop(engine);
		workers_stop(&engine->workers);
	}
	if (engine->started)
		errands_finish(&engine->errands);
	while (!list_empty(&engine->pds))
		pd_free(list_pop(&engine->pds, struct pd, node));
	if (engine->started)
		stop_loops(engine);
	free(engine->workers.cpus);
	free(engine);
}

bool engine_try_get(struct engine *engine)
{
	unsigned int refs = atomic_load(&engine->refs);

	while (refs && !atomic_compare_exchange_weak(&engine->refs, &refs, refs + 1))
		;
	return refs;
}

static void free_on_worker(struct timer *timer)
{
	worker_exit(engine_free, container_of(timer, struct engine, last_put));
}

/* Freeing waits for errands, which may take a minute, and a callback must not. */
static void leave_to_own_worker(struct engine *engine)
{
	struct loop *poll = &engine->workers.at->loop;

	loop_lock(poll);
	timer_start(poll, &engine->last_put, 0, free_on_worker);
	loop_unlock(poll);
}

void engine_put(struct engine *engine)
{
	if (atomic_fetch_sub(&engine->refs, 1) != 1)
		return;
	assert_no_locks();
	/* A worker cannot join itself, so it frees its own engine once its pass is over. */
	if (this_worker && this_worker->pool == &engine->workers)
		worker_exit(engine_free, engine);
	else if (this_worker && engine->started && !engine->threadless)
		leave_to_own_worker(engine);
	else
		engine_free(engine);
}
