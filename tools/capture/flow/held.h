/* SPDX-License-Identifier: MIT */
/* Packets that a flow must hold, because they are out of order or its protocol is still unknown. */
#ifndef CAPTURE_HELD_H
#define CAPTURE_HELD_H

#include "flow.h"

/* A packet's payload, or what is left of it, with the header fields that matter here. */
struct piece {
	struct span bytes;
	int end; /* which end's sequence it belongs to */
	uint32_t seq, ack;
	uint8_t flags;
	uint32_t records;
	uint64_t number; /* of its record in the file */
	double time;
};

/*
 * A copy of a piece. It can be in a list, and in a reorder queue at the same time. That is a skew
 * heap, because some orders of arrival would make a sorted list slow.
 */
struct held {
	struct list link;
	struct held *left, *right;
	struct piece piece;
	size_t cost; /* the memory that it takes, in bytes */
	uint8_t copy[];
};

/* Copy @piece, and charge @flow for the memory. Returns NULL if out of memory. */
struct held *hold(struct flow *flow, const struct piece *piece);
/* Take @held off its list, and free it. */
void release(struct flow *flow, struct held *held);

void reorder_push(struct held **root, struct held *held);
/* Remove and return the piece with the lowest sequence number. The queue must not be empty. */
struct held *reorder_pop(struct held **root);
/* Release all that the queue has, as packets that came too late to be of use. */
void reorder_discard(struct flow *flow, struct held **root);

/* Return how far sequence number @a is ahead of @b, allowing for wrap-around. */
static inline int32_t seq_ahead(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b);
}

#endif /* CAPTURE_HELD_H */
