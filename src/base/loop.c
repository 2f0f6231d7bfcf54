/* SPDX-License-Identifier: MIT */
#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "loop.h"

#define EVENT_BATCH 64
/* Thousands of timers may be due at once, and traffic must not wait for them all. */
#define TIMER_BATCH 32
/* Timers that fall due in quick succession share a wake-up, and may be this much late for it. */
#define TIMER_SLACK (2 * MSEC)

/* Setting a timerfd also clears an expiry that has not been read, so nobody has to read it. */
static void set_timerfd(struct loop *loop, uint64_t at)
{
	struct itimerspec spec = { .it_value = to_timespec(at) };

	loop->timerfd_at = at;
	timerfd_settime(loop->timerfd.fd, TFD_TIMER_ABSTIME, &spec, NULL);
}

static void timerfd_ready(struct watch *watch, uint32_t events)
{
	struct loop *loop = container_of(watch, struct loop, timerfd);
	uint64_t now = now_ns();

	for (int count = 0; loop->timers && loop->timers->key <= now; count++) {
		struct timer *timer = container_of(loop->timers, struct timer, node);

		/* The timerfd stays readable, which brings the loop back for the rest. */
		if (count == TIMER_BATCH)
			return;
		timer_stop(timer);
		timer->expired(timer);
	}
	set_timerfd(loop, loop->timers ? max(loop->timers->key, now + TIMER_SLACK) : 0);
}

void loop_run_timers(struct loop *loop)
{
	assert_held(&loop->lock);
	if (loop->timerfd_at && loop->timerfd_at <= clock_ns(CLOCK_MONOTONIC_COARSE))
		timerfd_ready(&loop->timerfd, EPOLLIN);
}

static void start_at(struct loop *loop, struct timer *timer, uint64_t at,
		     void (*expired)(struct timer *timer))
{
	assert_held(&loop->lock);
	timer_stop(timer);
	timer->loop = loop;
	timer->expired = expired;
	timer->node.key = at;
	heap_insert(&loop->timers, &timer->node);
	if (!loop->timerfd_at || timer->node.key < loop->timerfd_at)
		set_timerfd(loop, timer->node.key);
}

void timer_start(struct loop *loop, struct timer *timer, uint64_t delay,
		 void (*expired)(struct timer *timer))
{
	start_at(loop, timer, now_ns() + delay, expired);
}

void timer_start_tick(struct loop *loop, struct timer *timer, uint64_t tick, unsigned int count,
		      void (*expired)(struct timer *timer))
{
	start_at(loop, timer, ((now_ns() + tick / 2) / tick + count) * tick, expired);
}

/* The timerfd stays as it is: one needless wake-up costs less than a system call for each stop. */
void timer_stop(struct timer *timer)
{
	if (!timer_running(timer))
		return;
	assert_held(&timer->loop->lock);
	heap_remove(&timer->node);
}

int loop_add(struct loop *loop, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->fd, &event) ? last_error() : 0;
}

void loop_modify(struct loop *loop, struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	epoll_ctl(loop->epoll, EPOLL_CTL_MOD, watch->fd, &event);
}

/* Closing the descriptor would not take it out of the epoll set while a forked child holds it. */
void loop_remove(struct loop *loop, struct watch *watch)
{
	assert_held(&loop->lock);
	epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	loop->removals++;
}

/* After a removal an event may name freed memory, so the rest are left for epoll to repeat. */
static void dispatch(struct loop *loop, const struct epoll_event *events, int count,
		     unsigned int removals)
{
	assert_held(&loop->lock);
	for (int i = 0; i < count && loop->removals == removals; i++) {
		struct watch *watch = events[i].data.ptr;

		watch->ready(watch, events[i].events);
	}
}

int loop_run(struct loop *loop)
{
	struct epoll_event events[EVENT_BATCH];
	int count = epoll_wait(loop->epoll, events, EVENT_BATCH, 0);

	dispatch(loop, events, count, loop->removals);
	return max(count, 0);
}

void loop_wait_drops_lock(struct loop *loop)
{
	struct epoll_event events[EVENT_BATCH];
	unsigned int removals = loop->removals;
	int count;

	loop_unlock(loop);
	count = epoll_wait(loop->epoll, events, EVENT_BATCH, -1);
	loop_lock_last(loop);
	dispatch(loop, events, count, removals);
}

void loop_lock(struct loop *loop)
{
	atomic_fetch_add(&loop->contenders, 1);
	lock(&loop->lock);
	atomic_fetch_sub(&loop->contenders, 1);
}

/* The wait is bounded, so that a stream of contenders cannot starve the loop's own thread. */
void loop_yield(struct loop *loop)
{
	for (int i = 0; i < 100 && atomic_load(&loop->contenders); i++)
		sched_yield();
}

int loop_init(struct loop *loop)
{
	int err;

	loop->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (loop->epoll < 0)
		return last_error();
	loop->timerfd.ready = timerfd_ready;
	loop->timerfd.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (loop->timerfd.fd < 0) {
		err = last_error();
		goto err_epoll;
	}
	err = loop_add(loop, &loop->timerfd, EPOLLIN);
	if (err)
		goto err_timerfd;
	return 0;

err_timerfd:
	close(loop->timerfd.fd);
err_epoll:
	close(loop->epoll);
	return err;
}

void loop_fini(struct loop *loop)
{
	close(loop->timerfd.fd);
	close(loop->epoll);
}
