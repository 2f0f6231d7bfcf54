/* SPDX-License-Identifier: MIT */
/* Time, in nanoseconds. Every timer and deadline of the library reads the clock through here. */
#ifndef VAHANA_BASE_CLOCK_H
#define VAHANA_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define USEC UINT64_C(1000)
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)
#define DAY_MS 86400000

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return (uint64_t)ts.tv_sec * SEC + (uint64_t)ts.tv_nsec;
}

static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / SEC), .tv_nsec = (long)(ns % SEC) };
}

static inline uint64_t time_until(uint64_t deadline)
{
	uint64_t now = now_ns();

	return deadline > now ? deadline - now : 0;
}

#endif
