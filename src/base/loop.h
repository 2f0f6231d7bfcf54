/* SPDX-License-Identifier: MIT */
/*
 * An event loop: descriptors and timers, whose handlers run with the loop's lock held. The CM
 * thread has one, and so has each worker.
 */
#ifndef VAHANA_BASE_LOOP_H
#define VAHANA_BASE_LOOP_H

#include <sys/epoll.h>

#include "heap.h"
#include "lock.h"

/* Watches are level-triggered. A handler must cope with an event that is no longer true. */
struct watch {
	int fd;
	void (*ready)(struct watch *watch, uint32_t events);
};

/* A zeroed timer is a stopped one. */
struct timer {
	struct heap_node node; /* its key is the time of expiry */
	struct loop *loop;
	void (*expired)(struct timer *timer);
};

struct loop {
	struct lock lock; /* the owner sets its rank, and may use it before loop_init() */
	atomic_uint contenders; /* other threads that are waiting for the lock */
	int epoll;
	unsigned int removals; /* of watches; each makes the events already fetched unsafe */
	struct heap_node *timers;
	struct watch timerfd;
	uint64_t timerfd_at; /* 0 while the timerfd is disarmed */
};

int loop_init(struct loop *loop);
void loop_fini(struct loop *loop);

/* Take the loop's lock, from any thread. */
void loop_lock(struct loop *loop);
void loop_yield(struct loop *loop);

/* The thread that spins on a loop would win its lock every time, so it lets the others go first. */
static inline void loop_lock_last(struct loop *loop)
{
	if (unlikely(atomic_load_explicit(&loop->contenders, memory_order_relaxed)))
		loop_yield(loop);
	lock(&loop->lock);
}

/* The same for a thread that spins on the loop of another, and need not have its turn. */
static inline bool loop_try_lock_last(struct loop *loop)
{
	return !atomic_load_explicit(&loop->contenders, memory_order_relaxed) &&
	       try_lock(&loop->lock);
}

static inline void loop_unlock(struct loop *loop)
{
	unlock(&loop->lock);
}

int loop_add(struct loop *loop, struct watch *watch, uint32_t events);
/* Changing the events of a watch that is in the loop cannot fail, and needs no lock. */
void loop_modify(struct loop *loop, struct watch *watch, uint32_t events);

/* The caller holds the loop's lock for all that follows. */
void loop_remove(struct loop *loop, struct watch *watch);

/* Run the handlers that are ready, and return how many there were. */
int loop_run(struct loop *loop);
/* Sleep until a handler is ready, and then run those that are. */
void loop_wait_drops_lock(struct loop *loop);
/* Run the timers that are due. Unlike loop_run(), this makes no system call unless one is. */
void loop_run_timers(struct loop *loop);

/* Have @expired called after @delay nanoseconds. Starting a timer that is running restarts it. */
void timer_start(struct loop *loop, struct timer *timer, uint64_t delay,
		 void (*expired)(struct timer *timer));
/*
 * The same after @count ticks, rounded to the nearest multiple of @tick on the clock. All timers
 * with one @tick then share their wake-ups, and one that restarts itself does not drift.
 */
void timer_start_tick(struct loop *loop, struct timer *timer, uint64_t tick, unsigned int count,
		      void (*expired)(struct timer *timer));
void timer_stop(struct timer *timer);

static inline bool timer_running(const struct timer *timer)
{
	return timer->node.place;
}

#endif
