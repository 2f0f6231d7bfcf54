/* SPDX-License-Identifier: MIT */
/*
 * The fake clock is the real one plus an offset that only grows. This file defines the functions of
 * the C library through which Vahana reads the time and waits for it. A definition in the program
 * takes precedence over those of shared libraries, so Vahana needs no hook.
 *
 * The clock never stands still, because a spinning worker and a closing socket both wait for a
 * moment to pass. Nothing here takes a lock: a forked child could inherit it taken.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "clock.h"

#define MSEC INT64_C(1000000)
#define SEC (1000 * MSEC)
#define MAX_DESCRIPTORS 65536
/* How soon a thread that waits on a futex with a deadline notices a leap. */
#define FUTEX_SLICE (50 * MSEC)
#define MAX_FUTEX_WAITS 64

/*
 * TSan would take the atomics here for synchronisation between threads, and overlook their races.
 */
#define UNWATCHED __attribute__((no_sanitize("thread"), noinline))

/* The definition of a function that this file hides: the C library's, or a sanitizer's. */
#define NEXT_AS(name, symbol)                                   \
	({                                                      \
		static _Atomic(void *) next_;                   \
		(__typeof__(&(name)))find_next(&next_, symbol); \
	})
#define NEXT(name) NEXT_AS(name, #name)

/* A 32-bit system has other symbols and other system calls for a time_t of 64 bits. */
#ifdef SYS_futex_time64
#define WIDE_TIME (sizeof(time_t) > sizeof(long))
#define TIMED_FUTEX (WIDE_TIME ? SYS_futex_time64 : SYS_futex)
#define NEXT_TIMED(name) NEXT_AS(name, WIDE_TIME ? "__" #name "64" : #name)
#else
#define TIMED_FUTEX SYS_futex
#define NEXT_TIMED(name) NEXT(name)
#endif

/* The C library's headers use reserved names for the parameters. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static _Atomic(int64_t) offset;
/* The fake time at the end of the last leap. */
static _Atomic(int64_t) leapt_to;
/* The fake time for which each timerfd is armed, or 0. An entry may outlast its descriptor. */
static _Atomic(int64_t) deadlines[MAX_DESCRIPTORS];
static atomic_int descriptor_limit;
static atomic_long timer_settings;
/* The deadline of each thread that waits on a futex with one, and 0 in the places that are free. */
static _Atomic(int64_t) futex_deadlines[MAX_FUTEX_WAITS];

static UNWATCHED void *find_next(_Atomic(void *) *found, const char *name)
{
	if (!*found)
		*found = dlsym(RTLD_NEXT, name);
	if (!*found)
		abort();
	return *found;
}

static int64_t to_ns(const struct timespec *time)
{
	return time->tv_sec * SEC + time->tv_nsec;
}

static struct timespec from_ns(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / SEC, .tv_nsec = ns % SEC };
}

UNWATCHED int clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = NEXT_TIMED(clock_gettime)(clock, time);

	if (!result && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE))
		*time = from_ns(to_ns(time) + offset);
	return result;
}

static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return to_ns(&time);
}

int64_t clock_ms(void)
{
	return now() / MSEC;
}

/* The result is never 0, which would disarm a timer, nor less, which the kernel would refuse. */
static struct timespec real_time(int64_t fake, int64_t ahead)
{
	return from_ns(fake > ahead ? fake - ahead : 1);
}

/*
 * Arm the real timer for its entry in deadlines[]. The library and a leap may do so at once, so
 * each looks afterwards whether it has used what is now out of date, and if so does it again.
 */
static UNWATCHED int arm(int fd)
{
	int64_t deadline, ahead;
	int result;

	do {
		struct itimerspec spec = { 0 };

		deadline = deadlines[fd];
		ahead = offset;
		if (deadline)
			spec.it_value = real_time(deadline, ahead);
		result = NEXT_TIMED(timerfd_settime)(fd, TFD_TIMER_ABSTIME, &spec, NULL);
	} while (deadline != deadlines[fd] || ahead != offset);
	return result;
}

UNWATCHED int timerfd_create(clockid_t clock, int flags)
{
	int fd = NEXT(timerfd_create)(clock, flags), limit = descriptor_limit;

	if (fd < 0)
		return fd;
	if (clock != CLOCK_MONOTONIC || fd >= MAX_DESCRIPTORS)
		abort();
	while (limit <= fd && !atomic_compare_exchange_weak(&descriptor_limit, &limit, fd + 1))
		;
	/* A leap may just have armed it for the timer that had this number before. */
	if (atomic_exchange(&deadlines[fd], 0))
		arm(fd);
	return fd;
}

UNWATCHED int timerfd_settime(int fd, int flags, const struct itimerspec *spec,
			      struct itimerspec *old)
{
	/* Any other kind of timer would ignore the leaps, and its test would not know. */
	if (fd < 0 || fd >= descriptor_limit || flags != TFD_TIMER_ABSTIME ||
	    to_ns(&spec->it_interval) || old)
		abort();
	deadlines[fd] = to_ns(&spec->it_value);
	timer_settings++;
	return arm(fd);
}

UNWATCHED long clock_timer_settings(void)
{
	return timer_settings;
}

UNWATCHED void clock_skip(long ms)
{
	offset += ms * MSEC;
	leapt_to = now();
	/* Where the descriptor is no timer any more, the kernel refuses, and no harm is done. */
	for (int fd = 0; fd < descriptor_limit; fd++)
		if (deadlines[fd])
			arm(fd);
}

/* After it has run the timers that were due, the library arms the timerfd anew, or disarms it. */
UNWATCHED bool clock_timers_have_run(void)
{
	for (int fd = 0; fd < descriptor_limit; fd++) {
		int64_t deadline = deadlines[fd];
		struct itimerspec left;

		if (deadline && deadline <= leapt_to && !timerfd_gettime(fd, &left))
			return false;
	}
	for (int i = 0; i < MAX_FUTEX_WAITS; i++) {
		int64_t deadline = futex_deadlines[i];

		if (deadline && deadline <= leapt_to)
			return false;
	}
	return true;
}

static UNWATCHED _Atomic(int64_t) *enter_futex_deadline(int64_t deadline)
{
	for (int i = 0; i < MAX_FUTEX_WAITS; i++)
		if (atomic_compare_exchange_strong(&futex_deadlines[i], &(int64_t){ 0 }, deadline))
			return &futex_deadlines[i];
	abort();
}

static UNWATCHED long futex_wait_until(const long *args, int64_t deadline)
{
	_Atomic(int64_t) *entry = enter_futex_deadline(deadline);
	long result;

	do {
		int64_t ahead = offset, soon = now() + FUTEX_SLICE;
		struct timespec at = real_time(deadline < soon ? deadline : soon, ahead);

		result = NEXT(syscall)(TIMED_FUTEX, args[0], args[1], args[2], &at, args[4],
				       args[5]);
	} while (result && errno == ETIMEDOUT && now() < deadline);
	*entry = 0;
	return result;
}

/* Like the C library's, it passes on six arguments, however many it was given. */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
	const struct timespec *deadline;
	long args[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	deadline = (const struct timespec *)args[3];
	/* Of the futex operations that the library uses, only this has a monotonic deadline. */
	if (number == TIMED_FUTEX && ((int)args[1] & ~FUTEX_PRIVATE_FLAG) == FUTEX_WAIT_BITSET &&
	    deadline)
		return futex_wait_until(args, to_ns(deadline));
	return NEXT(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
