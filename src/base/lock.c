/* SPDX-License-Identifier: MIT */
#include "futex.h"
#include "lock.h"

/* These spins take about a microsecond, which is enough if the holder makes no system call. */
#define LOCK_SPINS 40

#ifdef VAHANA_ASSERTIONS
__thread const void *held_locks[RANK_COUNT];
#endif

void lock_contended(struct lock *l)
{
	for (int i = 0; i < LOCK_SPINS; i++) {
		if (atomic_load_explicit(&l->word, memory_order_relaxed) == LOCK_FREE &&
		    try_lock_unchecked(l))
			return;
		cpu_relax();
	}
	while (atomic_exchange(&l->word, LOCK_CONTENDED) != LOCK_FREE)
		futex(&l->word, FUTEX_WAIT, LOCK_CONTENDED, NULL);
}

bool lock_within(struct lock *l, uint64_t limit)
{
	const struct timespec time = to_timespec(limit);

	if (try_lock(l))
		return true;
	while (atomic_exchange(&l->word, LOCK_CONTENDED) != LOCK_FREE)
		if (futex(&l->word, FUTEX_WAIT, LOCK_CONTENDED, &time) == ETIMEDOUT)
			return false;
	lock_note_taken(l, l->rank);
	return true;
}

void lock_wake(struct lock *l)
{
	futex(&l->word, FUTEX_WAKE, 1, NULL);
}

bool cond_sleep(struct cond *cond, unsigned int sequence, const struct deadline *deadline)
{
	int op = FUTEX_WAIT_BITSET, err;

	if (deadline && deadline->clock == CLOCK_REALTIME)
		op |= FUTEX_CLOCK_REALTIME;
	err = futex(&cond->sequence, op, sequence, deadline ? &deadline->at : NULL);
	/* The kernel gives EINVAL for a time before the epoch, and such a time has passed too. */
	return err != ETIMEDOUT && err != EINVAL;
}

bool cond_wait(struct cond *cond, struct lock *l, const struct deadline *deadline)
{
	bool in_time = cond_sleep(cond, cond_enter_and_unlock(cond, l), deadline);

	lock(l);
	return in_time;
}

/* The waker lowers the count of waiters, so a thread that is slow to wake is woken only once. */
void cond_wake(struct cond *cond, unsigned int count)
{
	cond->waiters -= count;
	atomic_fetch_add(&cond->sequence, 1);
	futex(&cond->sequence, FUTEX_WAKE, min(count, INT32_MAX), NULL);
}
