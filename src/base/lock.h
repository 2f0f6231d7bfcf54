/* SPDX-License-Identifier: MIT */
/*
 * A mutex and a condition variable on futexes. An echoed message takes half a dozen locks, and
 * pthread's would cost more instructions than all the rest of its path. Zeroed memory is a valid
 * leaf lock or condition variable, and neither needs destroying.
 */
#ifndef VAHANA_BASE_LOCK_H
#define VAHANA_BASE_LOCK_H

#include <pthread.h>

#include "clock.h"
#include "util.h"

/*
 * The lock order. A thread may take a lock only if its rank is lower than that of every lock that
 * the thread holds, so it never holds two of one rank. Builds with assertions enforce this.
 */
enum lock_rank {
	RANK_LEAF, /* no other lock is taken under one of these */
	RANK_SRQ, /* a shared receive queue */
	RANK_LINK, /* a connection's queues and state */
	RANK_POLL, /* a worker's event loop and pollers */
	RANK_CM, /* an engine's event loop for connection management */
	RANK_COUNT
};

enum {
	LOCK_FREE = 0,
	LOCK_HELD = 1,
	LOCK_CONTENDED = 2 | LOCK_HELD
};

struct lock {
	atomic_uint word;
	uint8_t rank; /* enum lock_rank */
	atomic_bool wanted; /* a thread may be asleep on it; see unlock_lightly() */
};

/*
 * A thread that stores a word and then looks for sleepers, with no fence between, can miss one that
 * is just going to sleep and does not see the store yet. The fence would cost as much as all the
 * rest of a post. So the sleeper looks again after this long, by when any store has arrived.
 */
#define STORE_DELAY (10 * MSEC)

/* A condition variable is always used with the same lock, which its wakers hold too. */
struct cond {
	atomic_uint sequence;
	unsigned int waiters; /* may count too many, never too few */
};

struct deadline {
	clockid_t clock; /* CLOCK_MONOTONIC or CLOCK_REALTIME */
	struct timespec at;
};

/* Make the deadline @at, a time of now_ns(), in @space. For 0, which is none, return NULL. */
static inline const struct deadline *deadline_at(struct deadline *space, uint64_t at)
{
	if (!at)
		return NULL;
	*space = (struct deadline){ CLOCK_MONOTONIC, to_timespec(at) };
	return space;
}

/* With assertions on, each thread records the lock that it holds at each rank. */
extern __thread const void *held_locks[RANK_COUNT];

static inline bool holds_no_lock_up_to(enum lock_rank rank)
{
	for (int i = RANK_LEAF; i <= (int)rank; i++)
		if (held_locks[i])
			return false;
	return true;
}

#define assert_held(l) ASSERT(held_locks[(l)->rank] == (l))
#define assert_no_locks() ASSERT(holds_no_lock_up_to(RANK_CM))

/* Locks of other types call these two, to take part in the checks. */
static inline void lock_note_taken(const void *l, enum lock_rank rank)
{
	ASSERT(holds_no_lock_up_to(rank));
	if (ASSERTIONS)
		held_locks[rank] = l;
}

static inline void lock_note_released(const void *l, enum lock_rank rank)
{
	ASSERT(held_locks[rank] == l);
	if (ASSERTIONS)
		held_locks[rank] = NULL;
}

void lock_contended(struct lock *l);
void lock_wake(struct lock *l);
void lock_wake_wanted(struct lock *l);

/* The unchecked forms are for fork handlers, which hold several leaf locks at once. */
static inline bool try_lock_unchecked(struct lock *l)
{
	return !(atomic_fetch_or_explicit(&l->word, LOCK_HELD, memory_order_acquire) & LOCK_HELD);
}

static inline void lock_unchecked(struct lock *l)
{
	if (unlikely(!try_lock_unchecked(l)))
		lock_contended(l);
}

static inline void unlock_unchecked(struct lock *l)
{
	if (unlikely(atomic_exchange_explicit(&l->word, LOCK_FREE, memory_order_release) !=
		     LOCK_HELD))
		lock_wake(l);
}

static inline bool try_lock(struct lock *l)
{
	if (!try_lock_unchecked(l))
		return false;
	lock_note_taken(l, l->rank);
	return true;
}

/* The order is checked first, so that a breach is reported even when it would deadlock. */
static inline void lock(struct lock *l)
{
	lock_note_taken(l, l->rank);
	lock_unchecked(l);
}

/* Give up, and return false, once the holder has kept it for @limit nanoseconds. */
bool lock_within(struct lock *l, uint64_t limit);

/* Another thread may free the lock as soon as it is released. */
static inline void unlock(struct lock *l)
{
	lock_note_released(l, l->rank);
	unlock_unchecked(l);
}

/*
 * The same without an atomic exchange, for hot paths. It reads the lock after releasing it, so the
 * caller must be sure that no other thread can free it.
 */
static inline void unlock_lightly(struct lock *l)
{
	lock_note_released(l, l->rank);
	atomic_store_explicit(&l->word, LOCK_FREE, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(atomic_load_explicit(&l->wanted, memory_order_relaxed)))
		lock_wake_wanted(l);
}

/*
 * A leaf lock of the whole process. fork() waits for it, so that no child inherits it held. Its
 * handlers are registered early, and so run after those that take locks of a higher rank.
 */
#define DEFINE_GLOBAL_LOCK(name)                                        \
	static struct lock name;                                        \
	static void name##_take(void)                                   \
	{                                                               \
		lock_unchecked(&(name));                                \
	}                                                               \
	static void name##_give(void)                                   \
	{                                                               \
		unlock_unchecked(&(name));                              \
	}                                                               \
	static __attribute__((constructor(101))) void name##_init(void) \
	{                                                               \
		pthread_atfork(name##_take, name##_give, name##_give);  \
	}

/* Returns false once @deadline, which may be NULL, has passed. Wake-ups may be spurious. */
bool cond_wait(struct cond *cond, struct lock *l, const struct deadline *deadline);
void cond_wake(struct cond *cond, unsigned int count);

/* These are the two halves of a wait. The first returns the @sequence for the second. */
static inline unsigned int cond_enter_and_unlock(struct cond *cond, struct lock *l)
{
	unsigned int sequence = atomic_load(&cond->sequence);

	cond->waiters++;
	unlock(l);
	return sequence;
}

bool cond_sleep(struct cond *cond, unsigned int sequence, const struct deadline *deadline);

static inline void cond_signal(struct cond *cond)
{
	if (unlikely(cond->waiters))
		cond_wake(cond, 1);
}

static inline void cond_broadcast(struct cond *cond)
{
	if (cond->waiters)
		cond_wake(cond, cond->waiters);
}

#endif
