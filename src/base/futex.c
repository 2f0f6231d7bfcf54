/* SPDX-License-Identifier: MIT */
#include <sys/syscall.h>
#include <unistd.h>

#include "futex.h"

int futex(atomic_uint *word, int op, unsigned int value, const struct timespec *at)
{
	int saved = errno, err = 0;

	if (syscall(SYS_futex, word, op | FUTEX_PRIVATE_FLAG, value, at, NULL,
		    FUTEX_BITSET_MATCH_ANY) < 0)
		err = errno;
	errno = saved;
	return err;
}
