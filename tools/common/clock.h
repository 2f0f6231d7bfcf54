/* SPDX-License-Identifier: MIT */
/* Helpers for the monotonic clock. The tools keep times as seconds in a double. */
#ifndef TOOLS_CLOCK_H
#define TOOLS_CLOCK_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

/* Return the time in seconds since an arbitrary start. */
static inline double tool_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static inline struct timespec tool_timespec(double seconds)
{
	time_t whole = (time_t)seconds;

	return (struct timespec){ .tv_sec = whole, .tv_nsec = (long)((seconds - whole) * 1e9) };
}

/* Make a condition variable for tool_wait_until(), which no change of the date can disturb. */
static inline void tool_cond_init(pthread_cond_t *cond)
{
	pthread_condattr_t attr;

	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(cond, &attr);
	pthread_condattr_destroy(&attr);
}

/* Wait on @cond until @deadline, a value of tool_now(). Returns false if the wait timed out. */
static inline bool tool_wait_until(pthread_cond_t *cond, pthread_mutex_t *mutex, double deadline)
{
	struct timespec at = tool_timespec(deadline);

	return pthread_cond_timedwait(cond, mutex, &at) != ETIMEDOUT;
}

static inline void tool_sleep_until(double deadline)
{
	struct timespec at = tool_timespec(deadline);

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL) == EINTR)
		;
}

#endif /* TOOLS_CLOCK_H */
