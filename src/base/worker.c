/* SPDX-License-Identifier: MIT */
#include <sys/eventfd.h>
#include <unistd.h>

#include "cancel.h"
#include "worker.h"

/* This is enough to send an answer and call it back, yet returns to the caller's loop soon. */
#define PASSES_PER_RUN 4
/* A wait takes its thread as long as this many posts. */
#define POSTS_PER_WAIT 4

__thread struct worker *this_worker;
unsigned int callback_forks;

void worker_notify(struct worker *worker)
{
	if (worker->state != WORKER_NOTIFIED &&
	    atomic_exchange(&worker->state, WORKER_NOTIFIED) == WORKER_ASLEEP)
		eventfd_write(worker->eventfd.fd, 1);
}

static void eventfd_ready(struct watch *watch, uint32_t events)
{
	eventfd_t count;

	eventfd_read(watch->fd, &count);
}

void task_schedule_remotely(struct worker *worker, struct task *task)
{
	if (!task->scheduled) {
		task->scheduled = true;
		task->next_incoming = worker->incoming;
		while (!atomic_compare_exchange_weak(&worker->incoming, &task->next_incoming, task))
			;
	}
	/* A scheduled task needs this too, since worker_wait() sleeps with tasks on the list. */
	worker_notify(worker);
}

/* Each task goes in front of the one that was taken before it, which restores their order. */
static void take_incoming(struct worker *worker)
{
	struct list *pos = &worker->tasks;
	struct task *task;

	worker->state = WORKER_AWAKE;
	for (task = atomic_exchange(&worker->incoming, NULL); task; task = task->next_incoming) {
		list_append(pos, &task->node);
		pos = &task->node;
	}
}

void poller_add_user(struct worker *worker, struct poller *poller)
{
	assert_held(&worker->loop.lock);
	if (poller->users++)
		return;
	poller->next = worker->pollers;
	worker->pollers = poller;
	/* The worker may have gone to sleep without arming this poller. */
	worker_notify(worker);
}

void poller_remove_user(struct worker *worker, struct poller *poller)
{
	struct poller **place = &worker->pollers;

	assert_held(&worker->loop.lock);
	if (--poller->users)
		return;
	while (*place != poller)
		place = &(*place)->next;
	*place = poller->next;
}

static ALWAYS_INLINE bool worker_poll(struct worker *worker)
{
	unsigned int result = 0;

	if (worker->state == WORKER_NOTIFIED) {
		take_incoming(worker);
		result = POLL_BUSY;
	}
	loop_lock_last(&worker->loop);
	/* Timers go first, so that their clock read does not delay a message's callback. */
	if (unlikely(worker->loop.timerfd_at))
		loop_run_timers(&worker->loop);
	for (struct poller *poller = worker->pollers; poller; poller = poller->next)
		result |= poller->poll(poller);
	if (unlikely(result & POLL_WATCHES))
		result = loop_run(&worker->loop) ? POLL_BUSY : result & POLL_BUSY;
	unlock_lightly(&worker->loop.lock);
	return result;
}

/* Returns false if there is work after all. Otherwise the next piece will wake the event loop. */
static bool prepare_to_sleep(struct worker *worker)
{
	enum worker_state awake = WORKER_AWAKE;

	assert_held(&worker->loop.lock);
	for (struct poller *poller = worker->pollers; poller; poller = poller->next)
		if (!poller->arm(poller))
			return false;
	return atomic_compare_exchange_strong(&worker->state, &awake, WORKER_ASLEEP);
}

static void mark_awake(struct worker *worker)
{
	enum worker_state asleep = WORKER_ASLEEP;

	atomic_compare_exchange_strong(&worker->state, &asleep, WORKER_AWAKE);
}

static void worker_idle(struct worker *worker)
{
	if (spin_on(&worker->spin, worker->pool->spin_us))
		return;
	loop_lock_last(&worker->loop);
	if (prepare_to_sleep(worker)) {
		loop_wait_drops_lock(&worker->loop);
		mark_awake(worker);
	}
	loop_unlock(&worker->loop);
}

/* Each task gets one turn. Those that are scheduled meanwhile wait until after the next poll. */
static ALWAYS_INLINE void run_tasks(struct worker *worker)
{
	struct list *last = worker->tasks.prev, *node;

	do {
		node = list_shift(&worker->tasks);
		worker->current = container_of(node, struct task, node);
		worker->current->run(worker->current);
		assert_no_locks();
	} while (node != last);
	worker->current = NULL;
}

/* The child of a fork in a callback is an ordinary thread of an ordinary program. */
static void disown_worker(void)
{
	struct worker *worker = this_worker;

	if (!worker)
		return;
	this_worker = NULL;
	worker->forked = true;
	callback_forks++;
	/* A program that the child executes would otherwise start with its signals blocked. */
	if (worker->pool->has_threads)
		pthread_sigmask(SIG_SETMASK, &worker->pool->program_mask, NULL);
}

static __attribute__((constructor)) void watch_forks(void)
{
	pthread_atfork(NULL, NULL, disown_worker);
}

void worker_leave_if_forked(struct worker *worker)
{
	if (worker->forked)
		siglongjmp(worker->way_out, 1);
}

/*
 * Each pass takes locks and cache lines from the threads that post, whether it finds one completion
 * or twenty. So while they post in quick succession, the passes are spaced out. The worker stays up
 * for threads that poll for their own waits, since each of those would wake it if it slept.
 */
static NOINLINE void stand_aside(struct worker *worker)
{
	unsigned int waits = READ_ONCE(worker->waits);
	unsigned int posts =
		max(worker->outside_sends, POSTS_PER_WAIT * (waits - worker->waits_seen));

	worker->outside_sends = 0;
	worker->waits_seen = waits;
	if (!worker->pool->spin_us)
		return;
	spin_worked(&worker->spin);
	if (posts > 1)
		spin_hold_off(&worker->spin, posts);
}

/* The callers of these two use sigsetjmp(), which would keep their variables out of registers. */
static NOINLINE void run_until_stopped(struct worker *worker)
{
	while (!worker->stop) {
		bool busy;

		if (worker->outside_sends || READ_ONCE(worker->waits) != worker->waits_seen)
			stand_aside(worker);
		busy = worker_poll(worker);
		if (!list_empty(&worker->tasks)) {
			run_tasks(worker);
		} else if (!busy) {
			worker_idle(worker);
			continue;
		}
		spin_worked(&worker->spin);
	}
}

static NOINLINE void run_passes(struct worker *worker)
{
	for (int pass = 0; pass < PASSES_PER_RUN; pass++) {
		worker_poll(worker);
		if (list_empty(&worker->tasks))
			break;
		run_tasks(worker);
	}
}

void *worker_main(void *arg)
{
	struct worker *worker = arg;

	cancel_hold();
	this_worker = worker;
	spin_init(&worker->spin);
	if (sigsetjmp(worker->way_out, 0))
		return NULL;
	run_until_stopped(worker);
	this_worker = NULL;
	if (worker->at_exit) {
		pthread_detach(pthread_self());
		worker->joinable = false;
		worker->at_exit(worker->at_exit_arg);
	}
	return NULL;
}

void worker_exit(void (*at_exit)(void *arg), void *arg)
{
	this_worker->at_exit = at_exit;
	this_worker->at_exit_arg = arg;
	this_worker->stop = true;
}

void worker_run_once(struct worker *worker)
{
	this_worker = worker;
	loop_lock(&worker->loop);
	mark_awake(worker);
	loop_run(&worker->loop);
	loop_unlock(&worker->loop);
	if (sigsetjmp(worker->way_out, 0))
		return;
	run_passes(worker);
	loop_lock(&worker->loop);
	if (!list_empty(&worker->tasks) || !prepare_to_sleep(worker))
		eventfd_write(worker->eventfd.fd, 1);
	loop_unlock(&worker->loop);
	this_worker = NULL;
}

static bool run_tasks_nested(struct worker *worker)
{
	bool busy = worker->current->run_nested(worker->current);
	struct task *task;

	list_for_each(task, &worker->tasks, node)
		busy |= task->run_nested(task);
	return busy;
}

/* Only the worker's own thread runs its timers, so the flag needs no lock. */
struct patience {
	struct timer timer;
	bool over;
};

static void patience_expired(struct timer *timer)
{
	container_of(timer, struct patience, timer)->over = true;
}

static void poll_until(struct worker *worker, const atomic_bool *done, const bool *over)
{
	bool busy = run_tasks_nested(worker);

	while (!*done && !*over) {
		if (busy)
			spin_worked(&worker->spin);
		else
			worker_idle(worker);
		busy = worker_poll(worker);
		busy |= run_tasks_nested(worker);
	}
}

void worker_wait(struct worker *worker, const atomic_bool *done, uint64_t deadline)
{
	struct patience patience = { 0 };

	if (deadline) {
		loop_lock(&worker->loop);
		timer_start(&worker->loop, &patience.timer, time_until(deadline), patience_expired);
		loop_unlock(&worker->loop);
	}
	poll_until(worker, done, &patience.over);
	if (deadline) {
		loop_lock(&worker->loop);
		timer_stop(&patience.timer);
		loop_unlock(&worker->loop);
	}
}

void worker_before_blocking(void)
{
	assert_no_locks();
	if (this_worker)
		run_tasks_nested(this_worker);
}

int worker_init(struct worker *worker)
{
	int err = loop_init(&worker->loop);

	if (err)
		return err;
	worker->loop.lock.rank = RANK_POLL;
	list_init(&worker->tasks);
	worker->eventfd.ready = eventfd_ready;
	worker->eventfd.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (worker->eventfd.fd < 0) {
		err = last_error();
		goto err_loop;
	}
	err = loop_add(&worker->loop, &worker->eventfd, EPOLLIN);
	if (err)
		goto err_eventfd;
	return 0;

err_eventfd:
	close(worker->eventfd.fd);
err_loop:
	loop_fini(&worker->loop);
	return err;
}

void worker_fini(struct worker *worker)
{
	close(worker->eventfd.fd);
	loop_fini(&worker->loop);
}
