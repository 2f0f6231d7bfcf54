/* SPDX-License-Identifier: MIT */
/*
 * The worker calls back many requests for one hold of the lock, and so puts all their slots back at
 * once. Yet a thread that is paced by a full queue must get each slot only when its callback is
 * next, since it may be about to use that request's buffer again. A hand counts the slots whose
 * callbacks have yet to begin, and the worker counts it down without the lock.
 */
#ifndef VAHANA_PROVIDER_HAND_H
#define VAHANA_PROVIDER_HAND_H

#include "queue.h"

struct hand {
	unsigned int left;
	bool wanted; /* a thread may be asleep until the next slot is free */
	struct hand *next; /* a shared queue may be in the hands of several workers */
};

/* Call this just before each callback. If it returns true, take the lock and call hand_wake(). */
static inline bool hand_count_down(struct hand *hand)
{
	STORE_RELEASE(hand->left, hand->left - 1);
	atomic_signal_fence(memory_order_seq_cst);
	return unlikely(READ_ONCE(hand->wanted));
}

/* The caller holds the queue's lock for the rest. */

/* Put back the @count slots that are chained from @first to @last, and keep them in @hand. */
static inline void hand_take(struct hand *hand, struct queue *queue, struct request *first,
			     struct request *last, unsigned int count)
{
	queue_add_slots(queue, first, last, count);
	queue->reserved += count;
	WRITE_ONCE(hand->left, count);
	WRITE_ONCE(hand->wanted, queue->sleepers != 0);
	hand->next = queue->hands;
	queue->hands = hand;
}

/* The last callback has returned. */
static inline void hand_drop(struct hand *hand, struct queue *queue)
{
	struct hand **place = &queue->hands;

	while (*place != hand)
		place = &(*place)->next;
	*place = hand->next;
	if (!queue->hands)
		queue->reserved = 0;
	if (unlikely(queue->room.waiters))
		cond_broadcast(&queue->room);
}

void hand_wake(struct hand *hand, struct queue *queue);

/* Bring queue.reserved up to date, and return it. */
unsigned int hands_recount(struct queue *queue);

/* Return whether there is a slot for a post that does not come from a callback. */
static inline bool queue_has_slot(struct queue *queue)
{
	return likely(queue->spare > queue->reserved) || queue->spare > hands_recount(queue);
}

/*
 * Ask to be woken for the next slot. If this returns true, a worker may have counted down without
 * seeing the request, so the caller must look again after STORE_DELAY.
 */
bool hands_want(struct queue *queue);

#endif
