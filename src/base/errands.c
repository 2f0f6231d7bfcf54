/* SPDX-License-Identifier: MIT */
#include <sys/eventfd.h>
#include <unistd.h>

#include "cancel.h"
#include "errands.h"
#include "worker.h"

#define THREADS_PER_LANE 8

static void run_first_drops_lock(struct errand_lane *lane)
{
	struct errand *errand = list_pop(&lane->waiting, struct errand, node);

	unlock(&lane->errands->lock);
	errand->run(errand);
	assert_no_locks();
	lock(&lane->errands->lock);
}

static void *errand_main(void *arg)
{
	struct errand_lane *lane = arg;
	struct errands *errands = lane->errands;
	pthread_t earlier;
	bool has_earlier;

	cancel_hold();
	lock(&errands->lock);
	while (!list_empty(&lane->waiting))
		run_first_drops_lock(lane);
	earlier = errands->unjoined;
	has_earlier = errands->has_unjoined;
	errands->unjoined = pthread_self();
	errands->has_unjoined = true;
	lane->threads--;
	cond_broadcast(&errands->thread_ended);
	unlock(&errands->lock);
	if (has_earlier)
		pthread_join(earlier, NULL);
	return NULL;
}

/*
 * The new thread waits for the lock, so it cannot be joined while it is still being set up. It
 * would inherit the CPU of a pinned worker, which may never let go of that.
 */
static bool start_thread(struct errand_lane *lane)
{
	const cpu_set_t *cpus = &lane->errands->cpus;
	pthread_t thread;

	if (thread_start(&thread, "vahana-errand", errand_main, lane))
		return false;
	pthread_setaffinity_np(thread, sizeof(*cpus), cpus);
	return true;
}

void errand_start(struct errands *errands, enum lane which, struct errand *errand,
		  void (*run)(struct errand *errand))
{
	struct errand_lane *lane = &errands->lanes[which];

	lock(&errands->lock);
	errand->run = run;
	list_append(&lane->waiting, &errand->node);
	if (!errands->threadless && lane->threads < THREADS_PER_LANE && start_thread(lane))
		lane->threads++;
	else if (!lane->threads)
		eventfd_write(errands->bell.fd, 1);
	unlock(&errands->lock);
}

/* Return a lane with errands that no thread will come to, or NULL. */
static struct errand_lane *unserved_lane(struct errands *errands)
{
	for (struct errand_lane *lane = errands->lanes; lane < errands->lanes + LANES; lane++)
		if (!lane->threads && !list_empty(&lane->waiting))
			return lane;
	return NULL;
}

/* The bell goes on ringing until none is left, so the loop's other work gets its turns. */
static void bell_ready_drops_lock(struct watch *watch, uint32_t events)
{
	struct errands *errands = container_of(watch, struct errands, bell);
	struct errand_lane *lane;
	eventfd_t rings;

	loop_unlock(errands->loop);
	lock(&errands->lock);
	lane = unserved_lane(errands);
	if (lane)
		run_first_drops_lock(lane);
	if (!unserved_lane(errands))
		eventfd_read(watch->fd, &rings);
	unlock(&errands->lock);
	loop_lock(errands->loop);
}

void errands_finish(struct errands *errands)
{
	struct errand_lane *lane;

	lock(&errands->lock);
	while ((lane = unserved_lane(errands)) || errands->lanes[LANE_URGENT].threads ||
	       errands->lanes[LANE_BACKGROUND].threads) {
		if (lane)
			run_first_drops_lock(lane);
		else
			cond_wait(&errands->thread_ended, &errands->lock, NULL);
	}
	unlock(&errands->lock);
	if (errands->has_unjoined)
		pthread_join(errands->unjoined, NULL);
}

int errands_init(struct errands *errands, struct loop *loop, bool threadless)
{
	int err;

	*errands = (struct errands){ .loop = loop, .threadless = threadless };
	sched_getaffinity(0, sizeof(errands->cpus), &errands->cpus);
	for (int i = 0; i < LANES; i++) {
		errands->lanes[i].errands = errands;
		list_init(&errands->lanes[i].waiting);
	}
	errands->bell.ready = bell_ready_drops_lock;
	errands->bell.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (errands->bell.fd < 0)
		return last_error();
	err = loop_add(loop, &errands->bell, EPOLLIN);
	if (err)
		errands_fini(errands);
	return err;
}

void errands_fini(struct errands *errands)
{
	close(errands->bell.fd);
}
