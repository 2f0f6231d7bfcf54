/* SPDX-License-Identifier: MIT */
#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "loop.h"

#define EVENT_BATCH 64

static void alarm_set(struct loop *loop, uint64_t at)
{
	struct itimerspec spec = { .it_value = to_timespec(at) };

	loop->alarm_at = at;
	/* This also forgets an expiry that has not been read. */
	timerfd_settime(loop->alarm.fd, TFD_TIMER_ABSTIME, &spec, NULL);
}

static struct timer *first_timer(struct loop *loop)
{
	return list_empty(&loop->timers) ? NULL : list_first(&loop->timers, struct timer, node);
}

static void alarm_ready(struct watch *watch, uint32_t events)
{
	struct loop *loop = container_of(watch, struct loop, alarm);
	uint64_t now = now_ns();
	struct timer *timer;

	while ((timer = first_timer(loop)) && timer->at <= now) {
		timer_stop(timer);
		timer->expired(timer);
	}
	alarm_set(loop, timer ? timer->at : 0);
}

void loop_run_timers(struct loop *loop)
{
	if (loop->alarm_at && loop->alarm_at <= clock_ns(CLOCK_MONOTONIC_COARSE))
		alarm_ready(&loop->alarm, EPOLLIN);
}

void timer_init(struct timer *timer, void (*expired)(struct timer *timer))
{
	list_init(&timer->node);
	timer->expired = expired;
}

static uint64_t time_of(const struct list *node)
{
	return container_of(node, struct timer, node)->at;
}

/* Delays come in a few sizes, so a new timer nearly always belongs close to one end. */
static struct list *timer_successor(struct list *timers, uint64_t at)
{
	struct list *front = timers->next, *back = timers;

	while (front != timers && time_of(front) <= at) {
		if (time_of(back->prev) <= at)
			return back;
		front = front->next;
		back = back->prev;
	}
	return front;
}

void timer_start(struct loop *loop, struct timer *timer, uint64_t delay)
{
	timer_stop(timer);
	timer->at = now_ns() + delay;
	list_append(timer_successor(&loop->timers, timer->at), &timer->node);
	if (!loop->alarm_at || timer->at < loop->alarm_at)
		alarm_set(loop, timer->at);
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

/* Closing is not enough: a forked child may hold the descriptor too. */
void loop_remove(struct loop *loop, struct watch *watch)
{
	epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	loop->removals++;
}

int loop_run(struct loop *loop, bool sleep)
{
	struct epoll_event events[EVENT_BATCH];
	unsigned int removals = loop->removals;
	int count;

	if (sleep) {
		loop_unlock(loop);
		count = epoll_wait(loop->epoll, events, EVENT_BATCH, -1);
		loop_lock_politely(loop);
	} else {
		count = epoll_wait(loop->epoll, events, EVENT_BATCH, 0);
	}
	/* After a removal an event may name freed memory. Those that matter will come again. */
	for (int i = 0; i < count && loop->removals == removals; i++) {
		struct watch *watch = events[i].data.ptr;

		watch->ready(watch, events[i].events);
	}
	return max(count, 0);
}

void loop_lock(struct loop *loop)
{
	atomic_fetch_add(&loop->visitors, 1);
	lock(&loop->lock);
	atomic_fetch_sub(&loop->visitors, 1);
}

/* Bounded, since a stream of visitors must not starve the owner either. */
void loop_yield(struct loop *loop)
{
	for (int i = 0; i < 100 && atomic_load(&loop->visitors); i++)
		sched_yield();
}

int loop_init(struct loop *loop)
{
	int err;

	list_init(&loop->timers);
	loop->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (loop->epoll < 0)
		return last_error();
	loop->alarm.ready = alarm_ready;
	loop->alarm.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (loop->alarm.fd < 0) {
		err = last_error();
		goto err_epoll;
	}
	err = loop_add(loop, &loop->alarm, EPOLLIN);
	if (err)
		goto err_alarm;
	return 0;

err_alarm:
	close(loop->alarm.fd);
err_epoll:
	close(loop->epoll);
	return err;
}

void loop_fini(struct loop *loop)
{
	close(loop->alarm.fd);
	close(loop->epoll);
}
