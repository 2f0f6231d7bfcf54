/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "conn.h"
#include "engine.h"
#include "worker.h"

/* Enough for an answer to be sent and called back, and few enough to be fair to the caller. */
#define PASSES_PER_RUN 4

__thread struct worker *this_worker;

void worker_poke(struct worker *worker)
{
	if (worker->mood != MOOD_POKED && atomic_exchange(&worker->mood, MOOD_POKED) == MOOD_ASLEEP)
		eventfd_write(worker->bell.fd, 1);
}

static void bell_ready(struct watch *watch, uint32_t events)
{
	eventfd_t rings;

	eventfd_read(watch->fd, &rings);
}

void worker_hand_over(struct conn *conn)
{
	struct worker *worker = conn->worker;

	if (!conn->scheduled) {
		conn->scheduled = true;
		conn->next_incoming = worker->incoming;
		while (!atomic_compare_exchange_weak(&worker->incoming, &conn->next_incoming, conn))
			;
	}
	/* Even if it is scheduled: a worker inside a wait sleeps with connections on its list. */
	worker_poke(worker);
}

static void take_news(struct worker *worker)
{
	struct list *pos = &worker->run;
	struct conn *conn;

	worker->mood = MOOD_AWAKE;
	for (conn = atomic_exchange(&worker->incoming, NULL); conn; conn = conn->next_incoming) {
		list_append(pos, &conn->run_node);
		pos = &conn->run_node;
	}
}

static ALWAYS_INLINE bool worker_poll(struct worker *worker)
{
	bool poked = worker->mood == MOOD_POKED, busy;

	if (poked)
		take_news(worker);
	loop_lock_politely(&worker->loop);
	busy = worker->provider->poll(worker);
	if (unlikely(worker->loop.alarm_at))
		loop_run_timers(&worker->loop);
	loop_unlock(&worker->loop);
	return busy || poked;
}

/* poll. False if there is work after all. Otherwise the next piece will wake the loop. */
static bool fall_asleep(struct worker *worker)
{
	enum mood awake = MOOD_AWAKE;

	return worker->provider->arm(worker) &&
	       atomic_compare_exchange_strong(&worker->mood, &awake, MOOD_ASLEEP);
}

static void wake_up(struct worker *worker)
{
	enum mood asleep = MOOD_ASLEEP;

	atomic_compare_exchange_strong(&worker->mood, &asleep, MOOD_AWAKE);
}

static void worker_sleep(struct worker *worker)
{
	loop_lock_politely(&worker->loop);
	if (fall_asleep(worker)) {
		loop_run(&worker->loop, true);
		wake_up(worker);
	}
	loop_unlock(&worker->loop);
}

static void worker_idle(struct worker *worker)
{
	if (!spin_on(&worker->spin, worker->engine->spin_us))
		worker_sleep(worker);
}

/* Serve each connection once. Those that are scheduled meanwhile wait until after a poll. */
static ALWAYS_INLINE void worker_serve(struct worker *worker)
{
	struct list *last = worker->run.prev, *node;

	do {
		node = list_shift(&worker->run);
		worker->current = container_of(node, struct conn, run_node);
		conn_serve(worker->current);
	} while (node != last);
	worker->current = NULL;
}

static void *worker_main(void *arg)
{
	struct worker *worker = arg;

	this_worker = worker;
	spin_init(&worker->spin);
	while (!worker->stop) {
		bool busy = worker_poll(worker);

		if (!list_empty(&worker->run))
			worker_serve(worker);
		else if (!busy) {
			worker_idle(worker);
			continue;
		}
		spin_worked(&worker->spin);
	}
	this_worker = NULL;
	if (worker->reaps_engine) {
		pthread_detach(pthread_self());
		worker->running = false;
		engine_free(worker->engine);
	}
	return NULL;
}

void worker_run_once(struct worker *worker)
{
	this_worker = worker;
	loop_lock(&worker->loop);
	wake_up(worker);
	loop_run(&worker->loop, false);
	loop_unlock(&worker->loop);
	for (int pass = 0; pass < PASSES_PER_RUN; pass++) {
		worker_poll(worker);
		if (list_empty(&worker->run))
			break;
		worker_serve(worker);
	}
	loop_lock(&worker->loop);
	if (!list_empty(&worker->run) || !fall_asleep(worker))
		eventfd_write(worker->bell.fd, 1);
	loop_unlock(&worker->loop);
	this_worker = NULL;
}

static bool serve_without_callbacks(struct worker *worker)
{
	bool busy = conn_serve_waits(worker->current);
	struct conn *conn;

	list_for_each(conn, &worker->run, run_node)
		busy |= conn_serve_waits(conn);
	return busy;
}

void worker_wait(struct worker *worker, const atomic_bool *done)
{
	bool busy = serve_without_callbacks(worker);

	while (!*done) {
		if (busy)
			spin_worked(&worker->spin);
		else
			worker_idle(worker);
		busy = worker_poll(worker);
		busy |= serve_without_callbacks(worker);
	}
}

void worker_before_blocking(void)
{
	if (this_worker)
		serve_without_callbacks(this_worker);
}

void worker_reap_engine(struct worker *worker)
{
	worker->reaps_engine = true;
	worker->stop = true;
}

struct worker *workers_least_loaded(struct engine *engine)
{
	struct worker *best = engine->workers;

	for (int i = 1; i < engine->worker_count; i++)
		if (engine->workers[i].load < best->load)
			best = &engine->workers[i];
	return best;
}

static int worker_init(struct worker *worker)
{
	int err = loop_init(&worker->loop);

	if (err)
		return err;
	list_init(&worker->run);
	worker->bell.ready = bell_ready;
	worker->bell.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (worker->bell.fd < 0) {
		err = last_error();
		goto err_loop;
	}
	err = loop_add(&worker->loop, &worker->bell, EPOLLIN);
	if (err)
		goto err_bell;
	return 0;

err_bell:
	close(worker->bell.fd);
err_loop:
	loop_fini(&worker->loop);
	return err;
}

int workers_new(struct engine *engine, const struct provider *provider)
{
	size_t size = (size_t)engine->worker_count * sizeof(struct worker);

	engine->workers = aligned_alloc(CACHE_LINE, size);
	if (!engine->workers)
		return ENOMEM;
	memset(engine->workers, 0, size);
	for (int i = 0; i < engine->worker_count; i++) {
		struct worker *worker = &engine->workers[i];
		int err = worker_init(worker);

		if (err) {
			workers_free(engine);
			return err;
		}
		worker->engine = engine;
		worker->provider = provider;
	}
	return 0;
}

void workers_free(struct engine *engine)
{
	for (int i = 0; i < engine->worker_count && engine->workers[i].engine; i++) {
		close(engine->workers[i].bell.fd);
		loop_fini(&engine->workers[i].loop);
	}
	free(engine->workers);
	engine->workers = NULL;
}

int workers_start(struct engine *engine)
{
	for (int i = 0; i < engine->worker_count; i++) {
		struct worker *worker = &engine->workers[i];
		char name[24];
		int err;

		snprintf(name, sizeof(name), "vahana-w%d", i);
		err = thread_start(&worker->thread, name, worker_main, worker);
		if (err) {
			workers_stop(engine);
			return err;
		}
		worker->running = true;
	}
	return 0;
}

void workers_stop(struct engine *engine)
{
	for (int i = 0; i < engine->worker_count; i++) {
		struct worker *worker = &engine->workers[i];

		if (!worker->running)
			continue;
		worker->stop = true;
		worker_poke(worker);
		pthread_join(worker->thread, NULL);
	}
}
