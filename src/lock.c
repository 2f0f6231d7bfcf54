/* SPDX-License-Identifier: MIT */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lock.h"

/* About a microsecond: enough for a holder that is running and makes no system call. */
#define LOCK_SPINS 40

static int futex(atomic_uint *word, int op, unsigned int value, const struct timespec *at)
{
	int saved = errno, err = 0;

	if (syscall(SYS_futex, word, op | FUTEX_PRIVATE_FLAG, value, at, NULL,
		    FUTEX_BITSET_MATCH_ANY) < 0)
		err = errno;
	errno = saved;
	return err;
}

void lock_contended(struct lock *l)
{
	for (int i = 0; i < LOCK_SPINS; i++) {
		if (atomic_load_explicit(&l->word, memory_order_relaxed) == LOCK_FREE &&
		    try_lock(l))
			return;
		cpu_relax();
	}
	while (atomic_exchange(&l->word, LOCK_WANTED) != LOCK_FREE)
		futex(&l->word, FUTEX_WAIT, LOCK_WANTED, NULL);
}

void lock_wake(struct lock *l)
{
	futex(&l->word, FUTEX_WAKE, 1, NULL);
}

bool cond_wait(struct cond *cond, struct lock *l, const struct deadline *deadline)
{
	unsigned int sequence = atomic_load(&cond->sequence);
	int op = FUTEX_WAIT_BITSET, err;

	if (deadline && deadline->clock == CLOCK_REALTIME)
		op |= FUTEX_CLOCK_REALTIME;
	cond->waiters++;
	unlock(l);
	err = futex(&cond->sequence, op, sequence, deadline ? &deadline->at : NULL);
	lock(l);
	/* EINVAL is a time before the epoch, which has passed too. */
	return err != ETIMEDOUT && err != EINVAL;
}

/* The waker does the counting, so a thread that is slow to wake is not woken again and again. */
void cond_wake(struct cond *cond, unsigned int count)
{
	cond->waiters -= count;
	atomic_fetch_add(&cond->sequence, 1);
	futex(&cond->sequence, FUTEX_WAKE, min(count, INT32_MAX), NULL);
}
