/* SPDX-License-Identifier: MIT */
/*
 * An event loop: descriptors and timers, whose handlers run with the loop's lock held. The CM
 * thread has one, and so has each worker.
 */
#ifndef VAHANA_LOOP_H
#define VAHANA_LOOP_H

#include <sys/epoll.h>

#include "list.h"
#include "lock.h"

/* Level-triggered. A handler must cope with an event that is no longer true. */
struct watch {
	int fd;
	void (*ready)(struct watch *watch, uint32_t events);
};

struct timer {
	struct list node;
	uint64_t at;
	void (*expired)(struct timer *timer);
};

struct loop {
	struct lock lock;
	atomic_uint visitors; /* other threads that are waiting for the lock */
	int epoll;
	unsigned int removals; /* a change makes the events already fetched unsafe */
	struct list timers; /* soonest first */
	struct watch alarm;
	uint64_t alarm_at; /* 0 when it is not set */
};

int loop_init(struct loop *loop);
void loop_fini(struct loop *loop);

/* Take the lock, from any thread. */
void loop_lock(struct loop *loop);
void loop_yield(struct loop *loop);

/* For the thread that spins on the loop, which would otherwise win the lock every time. */
static inline void loop_lock_politely(struct loop *loop)
{
	if (unlikely(atomic_load_explicit(&loop->visitors, memory_order_relaxed)))
		loop_yield(loop);
	lock(&loop->lock);
}

static inline void loop_unlock(struct loop *loop)
{
	unlock(&loop->lock);
}

/* The lock is held for all that follows. */
int loop_add(struct loop *loop, struct watch *watch, uint32_t events);
void loop_remove(struct loop *loop, struct watch *watch);
/* This one needs no lock. It cannot fail on a watch that is in the loop. */
void loop_modify(struct loop *loop, struct watch *watch, uint32_t events);

/* Run the handlers that are ready, and count them. With @sleep, wait for one, without the lock. */
int loop_run(struct loop *loop, bool sleep);
/* Run the timers that are due, for a thread too busy for loop_run(). */
void loop_run_timers(struct loop *loop);

void timer_init(struct timer *timer, void (*expired)(struct timer *timer));
/* Starting a timer that runs moves it. */
void timer_start(struct loop *loop, struct timer *timer, uint64_t delay);

static inline void timer_stop(struct timer *timer)
{
	list_remove(&timer->node);
}

static inline bool timer_running(const struct timer *timer)
{
	return !list_empty(&timer->node);
}

#endif
