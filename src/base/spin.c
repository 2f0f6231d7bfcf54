/* SPDX-License-Identifier: MIT */
/*
 * Spinning saves a wake-up, so it is worth about as much time as a wake-up costs. It stops paying
 * when work seldom comes that soon, and when another thread needs the CPU, such as the peer itself
 * or Soft-RoCE's kernel threads. So a spinning worker yields now and then, and more often when its
 * offers are taken. If a thread takes the CPU and keeps it (a hog), sleeping is better, because the
 * scheduler gives the CPU to a thread that wakes sooner than to one that has yielded.
 */
#include <sched.h>
#include <unistd.h>

#include "clock.h"
#include "spin.h"

#define POLLS_PER_CLOCK_READ 8
/* The window is measured in null system calls, since wake-ups are slow where those are. */
#define WINDOW_SYSCALLS 1000
#define MIN_WINDOW (100 * USEC)
#define MAX_WINDOW (5 * MSEC)
#define MAX_MISSES 7
#define MAX_POLLS_PER_OFFER 8192
/* A thread that keeps the CPU for this many windows counts as a hog. */
#define HOG_TIME 8
/* Losing the CPU for longer than this means a stopped process or a paused machine, not a hog. */
#define MAX_HOG_TIME (100 * MSEC)
#define MAX_HOGS 8
#define OFFERS_TO_FORGET_HOGS 32
/* This is about what a thread takes to post a receive and a send, in ns. */
#define HOLD_PER_POST UINT64_C(100)
/*
 * On a machine where a post takes longer than HOLD_PER_POST, each pause would fit fewer posts than
 * the one before, until the worker and the posting thread took turns at every message. Adding
 * MIN_HOLD to each pause prevents that, and costs less time than a card's round trip.
 */
#define MIN_HOLD USEC
#define MAX_HOLD (4 * USEC)
#define LONG_PASS (10 * USEC)

void spin_init(struct spin *spin)
{
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < 4; i++) {
		uint64_t start = now_ns(), took;

		getppid();
		took = now_ns() - start;
		least = min(least, took);
	}
	spin->window = min(max(least * WINDOW_SYSCALLS, MIN_WINDOW), MAX_WINDOW);
}

/* Returns false if a hog took the CPU. Spinning then pauses, for twice as long after each hog. */
static bool offer_cpu(struct spin *spin)
{
	uint64_t before = now_ns(), away;

	sched_yield();
	away = now_ns() - before;
	if (away < spin->window / 32)
		spin->polls_per_offer = min(spin->polls_per_offer + spin->polls_per_offer / 4 + 1,
					    MAX_POLLS_PER_OFFER);
	else
		spin->polls_per_offer /= 4;
	spin->polls_to_offer = spin->polls_per_offer;

	if (away < HOG_TIME * spin->window) {
		if (++spin->offers_without_hog == OFFERS_TO_FORGET_HOGS)
			spin->hogs = 0;
		return true;
	}
	spin->quiet_until = before + (min(away, MAX_HOG_TIME) << spin->hogs);
	spin->hogs = min(spin->hogs + 1, MAX_HOGS);
	spin->offers_without_hog = 0;
	return false;
}

static bool worth_starting(struct spin *spin)
{
	if (spin->skips) {
		spin->skips--;
		return false;
	}
	if (spin->quiet_until && now_ns() >= spin->quiet_until)
		spin->quiet_until = 0;
	return !spin->quiet_until;
}

static bool within(struct spin *spin, uint64_t limit)
{
	if (spin->polls % POLLS_PER_CLOCK_READ)
		return true;
	if (spin->polls == POLLS_PER_CLOCK_READ)
		spin->since = now_ns();
	else if (now_ns() - spin->since >= limit)
		return false;
	return true;
}

static bool worth_it(struct spin *spin)
{
	if (spin->polls == 1 && !worth_starting(spin))
		return false;
	if (within(spin, spin->window))
		return spin->polls_to_offer-- || offer_cpu(spin);
	spin->skips = (1U << spin->misses) - 1;
	spin->misses = min(spin->misses + 1, MAX_MISSES);
	return false;
}

bool spin_on(struct spin *spin, long limit_us)
{
	spin->polls++;
	if (limit_us < 0 ? worth_it(spin) : limit_us && within(spin, (uint64_t)limit_us * USEC))
		return true;
	spin->polls = 0;
	return false;
}

/* Long passes spread their own cost, so a worker with enough to do does not pause at all. */
void spin_hold_off(struct spin *spin, unsigned int posts)
{
	uint64_t until = now_ns() + min(MIN_HOLD + posts * HOLD_PER_POST, MAX_HOLD);

	until = min(until, spin->held_until + LONG_PASS);
	while ((spin->held_until = now_ns()) < until)
		cpu_relax();
}
