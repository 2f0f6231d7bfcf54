/* SPDX-License-Identifier: MIT */
#include "backlog.h"

#include <stdlib.h>
#include <string.h>

#define MALLOC_OVERHEAD 16

static bool precedes(const struct piece *a, const struct piece *b)
{
	return a->seq == b->seq ? a->record < b->record : seq_ahead(a->seq, b->seq) < 0;
}

static void merge(struct backlog **link, struct backlog *a, struct backlog *b)
{
	while (a && b) {
		struct backlog *top = precedes(&a->piece, &b->piece) ? a : b;

		b = top == a ? b : a;
		a = top->right;
		top->right = top->left;
		*link = top;
		link = &top->left;
	}
	*link = a ?: b;
}

size_t backlog_push(struct backlog **root, const struct piece *piece)
{
	size_t size = sizeof(struct backlog) + piece->bytes.stored;
	struct backlog *node = malloc(size);

	if (!node)
		return 0;
	*node = (struct backlog){ .piece = *piece, .cost = size + MALLOC_OVERHEAD };
	node->piece.bytes.data = memcpy(node->copy, piece->bytes.data, piece->bytes.stored);
	merge(root, *root, node);
	return size + MALLOC_OVERHEAD;
}

struct backlog *backlog_pop(struct backlog **root)
{
	struct backlog *top = *root;

	merge(root, top->left, top->right);
	return top;
}
