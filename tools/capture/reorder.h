/* SPDX-License-Identifier: MIT */
/* A reorder queue: TCP segments that cannot be processed yet, lowest sequence number first. */
#ifndef CAPTURE_REORDER_H
#define CAPTURE_REORDER_H

#include <stddef.h>

#include "packet.h"

/* A TCP segment's payload, or what is left of it, with the header fields that matter here. */
struct piece {
	struct span bytes;
	uint32_t seq, ack;
	uint8_t flags;
	uint64_t record; /* the number of its record in the file */
	double time;
};

/*
 * A node of the queue. The queue is a skew heap, because some orders of arrival would make a sorted
 * list slow.
 */
struct reorder_node {
	struct reorder_node *left, *right;
	struct piece piece;
	size_t cost; /* the memory that this node takes, in bytes */
	uint8_t copy[];
};

/* Add a copy of @piece. Returns the bytes of memory that it takes, or 0 if out of memory. */
size_t reorder_push(struct reorder_node **root, const struct piece *piece);

/* Remove and return the first node, which the caller frees. The queue must not be empty. */
struct reorder_node *reorder_pop(struct reorder_node **root);

/* Return how far sequence number @a is ahead of @b, allowing for wrap-around. */
static inline int32_t seq_ahead(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b);
}

#endif /* CAPTURE_REORDER_H */
