/* SPDX-License-Identifier: MIT */
#include "futex.h"
#include "lock.h"

/* These spins take about a microsecond, which is enough if the holder makes no system call. */
#define LOCK_SPINS 40

#ifdef VAHANA_ASSERTIONS
__thread const void *held_locks[RANK_COUNT];
#endif

/* Take the lock if it is free. Otherwise its holder will wake a sleeper, however it unlocks. */
static bool take_or_ask(struct lock *l)
{
	bool taken = atomic_exchange(&l->word, LOCK_CONTENDED) == LOCK_FREE;

	l->wanted = true;
	return taken;
}

/* The second wait returns at once if a light unlock has been missed and nobody has locked since. */
static void sleep_on(struct lock *l)
{
	const struct timespec delay = to_timespec(STORE_DELAY);

	if (futex(&l->word, FUTEX_WAIT, LOCK_CONTENDED, &delay) == ETIMEDOUT && l->wanted)
		futex(&l->word, FUTEX_WAIT, LOCK_CONTENDED, NULL);
}

void lock_contended(struct lock *l)
{
	for (int i = 0; i < LOCK_SPINS; i++) {
		if (atomic_load_explicit(&l->word, memory_order_relaxed) == LOCK_FREE &&
		    try_lock_unchecked(l))
			return;
		cpu_relax();
	}
	while (!take_or_ask(l))
		sleep_on(l);
}

bool lock_within(struct lock *l, uint64_t limit)
{
	const struct timespec time = to_timespec(limit);

	if (try_lock(l))
		return true;
	while (!take_or_ask(l))
		if (futex(&l->word, FUTEX_WAIT, LOCK_CONTENDED, &time) == ETIMEDOUT)
			return false;
	lock_note_taken(l, l->rank);
	return true;
}

void lock_wake(struct lock *l)
{
	futex(&l->word, FUTEX_WAKE, 1, NULL);
}

/*
 * The thread that wakes asks again, for itself or for those that still sleep. So must one that has
 * asked a later holder and is not asleep yet, and changing the word keeps it awake to do so.
 */
void lock_wake_wanted(struct lock *l)
{
	unsigned int contended = LOCK_CONTENDED;

	l->wanted = false;
	atomic_compare_exchange_strong(&l->word, &contended, LOCK_HELD);
	lock_wake(l);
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
