/* SPDX-License-Identifier: MIT */
/* TCP segments that came before their turn, lowest sequence number first. */
#ifndef CAPTURE_BACKLOG_H
#define CAPTURE_BACKLOG_H

#include <stddef.h>

#include "packet.h"

struct piece {
	struct span bytes;
	uint32_t seq, ack;
	uint8_t flags;
	uint64_t record; /* its place in the file */
	double time;
};

/* A skew heap: no order of arrival makes it slow, as some would a sorted list. */
struct backlog {
	struct backlog *left, *right;
	struct piece piece;
	size_t cost; /* in bytes of memory */
	uint8_t copy[];
};

/* Add a copy of @piece. Returns its cost, or 0 if memory is short. */
size_t backlog_push(struct backlog **root, const struct piece *piece);

/* Detach the root, for the caller to free. */
struct backlog *backlog_pop(struct backlog **root);

/* How far @a is ahead of @b, in numbers that wrap. */
static inline int32_t seq_ahead(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b);
}

#endif /* CAPTURE_BACKLOG_H */
