/* SPDX-License-Identifier: MIT */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "domain.h"
#include "engine.h"
#include "worker.h"

PUBLIC const char *msk_provider_name(enum msk_provider provider)
{
	static const char *const names[] = {
		[MSK_PROVIDER_AUTO] = "auto",
		[MSK_PROVIDER_VERBS] = "verbs",
		[MSK_PROVIDER_TCP] = "tcp",
	};

	return (size_t)provider < ARRAY_SIZE(names) ? names[provider] : NULL;
}

static int choice_from_env(enum msk_provider *choice)
{
	const char *wanted = secure_getenv("VAHANA_PROVIDER"), *name;

	*choice = MSK_PROVIDER_AUTO;
	if (!wanted || !*wanted)
		return 0;
	for (; (name = msk_provider_name(*choice)); (*choice)++)
		if (!strcmp(name, wanted))
			return 0;
	return EINVAL;
}

const struct provider *engine_provider(struct engine *engine)
{
	if (engine->choice == MSK_PROVIDER_AUTO)
		engine->choice = verbs_device_present() ? MSK_PROVIDER_VERBS : MSK_PROVIDER_TCP;
	return engine->choice == MSK_PROVIDER_VERBS ? &verbs_provider : &tcp_provider;
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
	sigset_t all, old;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!err)
		pthread_setname_np(*thread, name);
	return err;
}

static void *cm_main(void *arg)
{
	struct engine *engine = arg;

	loop_lock(&engine->cm);
	while (!engine->stopped)
		loop_run(&engine->cm, true);
	loop_unlock(&engine->cm);
	return NULL;
}

static void cm_stop_expired(struct timer *timer)
{
	container_of(timer, struct engine, stop)->stopped = true;
}

static void cm_stop(struct engine *engine)
{
	loop_lock(&engine->cm);
	timer_start(&engine->cm, &engine->stop, 0);
	loop_unlock(&engine->cm);
	pthread_join(engine->thread, NULL);
}

static int start_threads(struct engine *engine)
{
	int err = workers_start(engine);

	if (err)
		return err;
	err = workers_pin(engine) ?: thread_start(&engine->thread, "vahana-cm", cm_main, engine);
	if (err)
		workers_stop(engine);
	return err;
}

static int watch_loop(int epoll, const struct loop *loop)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(epoll, EPOLL_CTL_ADD, loop->epoll, &event) ? last_error() : 0;
}

/* With threads if @epoll is -1. */
static int start(struct engine *engine, int epoll)
{
	const struct provider *provider = engine_provider(engine);
	int err = loop_init(&engine->cm);

	if (err)
		return err;
	err = workers_new(engine, provider);
	if (err)
		goto err_loop;
	err = provider->start(engine);
	if (err)
		goto err_workers;
	if (epoll < 0)
		err = start_threads(engine);
	else
		err = watch_loop(epoll, &engine->cm) ?: watch_loop(epoll, &engine->workers->loop);
	if (err)
		goto err_provider;
	engine->provider = provider;
	return 0;

err_provider:
	provider->stop(engine);
err_workers:
	workers_free(engine);
err_loop:
	loop_fini(&engine->cm);
	return err;
}

int engine_start(struct engine *engine)
{
	return engine->provider ? 0 : start(engine, -1);
}

int engine_start_threadless(struct engine *engine, int epoll)
{
	int wanted = engine->worker_count, err;

	if (engine->provider)
		return EBUSY;
	engine->worker_count = 1;
	err = start(engine, epoll);
	if (err) {
		engine->worker_count = wanted;
		return err;
	}
	/* It has yet to run, and the first news must make its descriptor readable. */
	engine->workers->mood = MOOD_ASLEEP;
	engine->threadless = true;
	return 0;
}

int engine_new(int worker_count, struct engine **out)
{
	struct engine *engine = calloc(1, sizeof(*engine));
	int err;

	if (!engine)
		return ENOMEM;
	engine->refs = 1;
	engine->spin_us = -1;
	engine->worker_count = max(worker_count, 1);
	list_init(&engine->domains);
	timer_init(&engine->stop, cm_stop_expired);

	err = choice_from_env(&engine->choice);
	if (!err && !domain_new(engine))
		err = ENOMEM;
	if (err) {
		free(engine);
		return err;
	}
	*out = engine;
	return 0;
}

void engine_free(struct engine *engine)
{
	if (engine->provider) {
		if (!engine->threadless)
			cm_stop(engine);
		workers_stop(engine);
		engine->provider->stop(engine);
		workers_free(engine);
		loop_fini(&engine->cm);
	}
	while (!list_empty(&engine->domains))
		domain_free(list_pop(&engine->domains, struct domain, node));
	free(engine->cpus);
	free(engine);
}

bool engine_try_get(struct engine *engine)
{
	unsigned int refs = atomic_load(&engine->refs);

	while (refs && !atomic_compare_exchange_weak(&engine->refs, &refs, refs + 1))
		;
	return refs;
}

void engine_put(struct engine *engine)
{
	if (atomic_fetch_sub(&engine->refs, 1) != 1)
		return;
	if (this_worker && this_worker->engine == engine)
		worker_reap_engine(this_worker);
	else
		engine_free(engine);
}
