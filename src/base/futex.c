/* SPDX-License-Identifier: MIT */
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "futex.h"

/* The newest 32-bit architectures have only the call that takes 64-bit times. */
#ifndef SYS_futex
#define SYS_futex SYS_futex_time64
#endif

static int call(long number, atomic_uint *word, int op, unsigned int value, const void *at)
{
	int saved = errno, err = 0;

	if (syscall(number, word, op | FUTEX_PRIVATE_FLAG, value, at, NULL,
		    FUTEX_BITSET_MATCH_ANY) < 0)
		err = errno;
	errno = saved;
	return err;
}

int futex(atomic_uint *word, int op, unsigned int value, const struct timespec *at)
{
#ifdef SYS_futex_time64
	/* On a 32-bit system the plain call reads two longs, whatever the size of time_t. */
	if (at && sizeof(at->tv_sec) > sizeof(long)) {
		const long narrow[] = { (long)min(max(at->tv_sec, -1), LONG_MAX), at->tv_nsec };
		int err = call(SYS_futex_time64, word, op, value, at);

		/* Linux has had the wide call since 5.1. */
		return err == ENOSYS ? call(SYS_futex, word, op, value, narrow) : err;
	}
#endif
	return call(SYS_futex, word, op, value, at);
}
