/* SPDX-License-Identifier: MIT */
/*
 * Spinning saves a wake-up, and is worth about as much time as one costs. It stops paying in two
 * ways: work seldom comes that soon, or another thread, perhaps the very peer, wants the CPU.
 */
#include <sched.h>
#include <unistd.h>

#include "spin.h"

#define POLLS_PER_CLOCK_READ 8
/* The window in null system calls, since a wake-up is as much slower as the machine is. */
#define WINDOW_SYSCALLS 1000
#define MIN_WINDOW (100 * USEC)
#define MAX_WINDOW (5 * MSEC)
#define MAX_MISSES 7

#define PROBE_INTERVAL 5 /* windows */
#define FIRST_QUIET 2 /* windows */
#define MAX_CROWDING 10
#define CLEAR_PROBES_TO_FORGET 16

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

/* Offer the CPU. If anyone takes it, keep from spinning, for twice as long each time. */
static bool crowded(struct spin *spin, uint64_t now)
{
	uint64_t after;

	sched_yield();
	after = now_ns();
	if (after - now < spin->window / 32) {
		spin->next_probe = after + PROBE_INTERVAL * spin->window;
		if (++spin->clear_probes == CLEAR_PROBES_TO_FORGET)
			spin->crowding = 0;
		return false;
	}
	spin->quiet_until = after + (FIRST_QUIET * spin->window << spin->crowding);
	spin->crowding = min(spin->crowding + 1, MAX_CROWDING);
	spin->clear_probes = 0;
	return true;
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

static bool worth_going_on(struct spin *spin, uint64_t now)
{
	if (now - spin->since < spin->window)
		return now < spin->next_probe || !crowded(spin, now);
	spin->skips = (1U << spin->misses) - 1;
	spin->misses = min(spin->misses + 1, MAX_MISSES);
	return false;
}

static bool decide(struct spin *spin, long limit_us)
{
	uint64_t now;

	if (!spin->polls++)
		return limit_us < 0 ? worth_starting(spin) : limit_us > 0;
	if (spin->polls % POLLS_PER_CLOCK_READ)
		return true;
	now = now_ns();
	if (spin->polls == POLLS_PER_CLOCK_READ)
		spin->since = now;
	return limit_us < 0 ? worth_going_on(spin, now)
			    : now - spin->since < (uint64_t)limit_us * USEC;
}

bool spin_on(struct spin *spin, long limit_us)
{
	if (decide(spin, limit_us))
		return true;
	spin->polls = 0;
	return false;
}
