/* SPDX-License-Identifier: MIT */
/* Copies of packets, their account of memory, and the queue that puts them in order. */
#include "held.h"

#include <stdlib.h>
#include <string.h>

#define MALLOC_OVERHEAD 16

struct held *hold(struct flow *flow, const struct piece *piece)
{
	size_t size = sizeof(struct held) + piece->bytes.stored;
	struct held *held = malloc(size);

	if (!held) {
		tracker_out_of_memory(flow->tracker);
		return NULL;
	}
	*held = (struct held){ .piece = *piece, .cost = size + MALLOC_OVERHEAD };
	list_init(&held->link);
	held->piece.bytes.data = memcpy(held->copy, piece->bytes.data, piece->bytes.stored);
	if (!flow->held_bytes)
		list_append(&flow->tracker->waiting, &flow->by_wait);
	flow->held_bytes += held->cost;
	flow->tracker->held_bytes += held->cost;
	return held;
}

void release(struct flow *flow, struct held *held)
{
	flow->held_bytes -= held->cost;
	flow->tracker->held_bytes -= held->cost;
	if (!flow->held_bytes)
		list_remove(&flow->by_wait);
	list_remove(&held->link);
	free(held);
}

static bool precedes(const struct piece *a, const struct piece *b)
{
	return a->seq == b->seq ? a->number < b->number : seq_ahead(a->seq, b->seq) < 0;
}

/* Merge the heaps @a and @b, and store the root of the result in *@link. */
static void merge(struct held **link, struct held *a, struct held *b)
{
	while (a && b) {
		struct held *top = precedes(&a->piece, &b->piece) ? a : b;

		b = top == a ? b : a;
		a = top->right;
		top->right = top->left;
		*link = top;
		link = &top->left;
	}
	*link = a ?: b;
}

void reorder_push(struct held **root, struct held *held)
{
	held->left = held->right = NULL;
	merge(root, *root, held);
}

struct held *reorder_pop(struct held **root)
{
	struct held *top = *root;

	merge(root, top->left, top->right);
	return top;
}

void reorder_discard(struct flow *flow, struct held **root)
{
	while (*root) {
		struct held *held = reorder_pop(root);

		flow_skip(flow, SKIP_LATE, held->piece.records);
		release(flow, held);
	}
}
