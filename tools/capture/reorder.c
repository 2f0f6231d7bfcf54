/* SPDX-License-Identifier: MIT */
/* The reorder queue for TCP segments, implemented as a skew heap. */
#include "reorder.h"

#include <stdlib.h>
#include <string.h>

#define MALLOC_OVERHEAD 16

static bool precedes(const struct piece *a, const struct piece *b)
{
	return a->seq == b->seq ? a->record < b->record : seq_ahead(a->seq, b->seq) < 0;
}

/* Merge the heaps @a and @b, and store the root of the result in *@link. */
static void merge(struct reorder_node **link, struct reorder_node *a, struct reorder_node *b)
{
	while (a && b) {
		struct reorder_node *top = precedes(&a->piece, &b->piece) ? a : b;

		b = top == a ? b : a;
		a = top->right;
		top->right = top->left;
		*link = top;
		link = &top->left;
	}
	*link = a ?: b;
}

size_t reorder_push(struct reorder_node **root, const struct piece *piece)
{
	size_t size = sizeof(struct reorder_node) + piece->bytes.stored;
	struct reorder_node *node = malloc(size);

	if (!node)
		return 0;
	*node = (struct reorder_node){ .piece = *piece, .cost = size + MALLOC_OVERHEAD };
	node->piece.bytes.data = memcpy(node->copy, piece->bytes.data, piece->bytes.stored);
	merge(root, *root, node);
	return size + MALLOC_OVERHEAD;
}

struct reorder_node *reorder_pop(struct reorder_node **root)
{
	struct reorder_node *top = *root;

	merge(root, top->left, top->right);
	return top;
}
