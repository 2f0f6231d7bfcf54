/* SPDX-License-Identifier: MIT */
#include "hand.h"

void hand_wake(struct hand *hand, struct queue *queue)
{
	cond_signal(&queue->room);
	WRITE_ONCE(hand->wanted, queue->room.waiters != 0);
}

unsigned int hands_recount(struct queue *queue)
{
	queue->reserved = 0;
	for (const struct hand *hand = queue->hands; hand; hand = hand->next)
		queue->reserved += LOAD_ACQUIRE(hand->left);
	return queue->reserved;
}

bool hands_want(struct queue *queue)
{
	bool news = false;

	for (struct hand *hand = queue->hands; hand; hand = hand->next)
		news |= !__atomic_exchange_n(&hand->wanted, true, __ATOMIC_SEQ_CST);
	return news;
}
