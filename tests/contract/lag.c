/* SPDX-License-Identifier: MIT */
/*
 * Preloaded, this makes about half of a program's threads late after each system call by which
 * they hear of another thread or tell it something. $VAHANA_TEST_LAG is a number that picks them.
 *
 * The two ends of a connection have workers of their own, so what one has done says nothing about
 * how far the other is. A test that waits for one and then checks the other passes nearly always.
 * With this it fails in many runs.
 */
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define MSEC INT64_C(1000000)
/* This is longer than the pause between two looks of eventually(). */
#define LAG (2 * MSEC)
/*
 * A thread may be late BURST times in a row, and earns one more turn in each EARNING_TIME. Without
 * that bound, the tests that send thousands of messages would take minutes.
 */
#define BURST 50
#define EARNING_TIME (10 * LAG)

/* The tests' fake clock leaves this one alone. */
static int64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return time.tv_sec * 1000 * MSEC + time.tv_nsec;
}

static bool is_chosen(void)
{
	static atomic_uint threads;
	static __thread int draw = -1;

	if (draw < 0) {
		unsigned int seed = (unsigned int)strtoul(getenv("VAHANA_TEST_LAG") ?: "", NULL, 0);

		seed = (unsigned int)rand_r(&seed) + threads++;
		draw = rand_r(&seed);
	}
	return draw > RAND_MAX / 2;
}

/* It stays awake, because await_rest() would take a sleeping thread for one that has finished. */
static void lag(void)
{
	static __thread int64_t spent_until;
	int64_t start = now(), oldest = start - BURST * EARNING_TIME;
	int saved = errno;

	if (!is_chosen() || spent_until > start)
		return;
	spent_until = (spent_until > oldest ? spent_until : oldest) + EARNING_TIME;
	while (now() < start + LAG)
		sched_yield();
	errno = saved;
}

#define THEN_LAG(name, ...)                                                                       \
	({                                                                                        \
		__auto_type result_ = ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__); \
		lag();                                                                            \
		result_;                                                                          \
	})

/* The C library's headers use reserved names for the parameters. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* A worker that only looks, in between other work, has not been woken by anybody. */
int epoll_wait(int epoll, struct epoll_event *events, int count, int timeout)
{
	if (!timeout)
		return epoll_pwait(epoll, events, count, 0, NULL);
	return THEN_LAG(epoll_wait, epoll, events, count, timeout);
}

int eventfd_write(int fd, eventfd_t value)
{
	return THEN_LAG(eventfd_write, fd, value);
}

ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
	return THEN_LAG(send, fd, buffer, size, flags);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	return THEN_LAG(sendmsg, fd, message, flags);
}

int shutdown(int fd, int how)
{
	return THEN_LAG(shutdown, fd, how);
}

int close(int fd)
{
	return THEN_LAG(close, fd);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
