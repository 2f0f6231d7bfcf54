/* SPDX-License-Identifier: MIT */
/*
 * An intrusive pairing heap, with the smallest key at the root. Insertion takes constant time and
 * removal amortised logarithmic time. Nothing is allocated, so starting a timer cannot fail.
 */
#ifndef VAHANA_BASE_HEAP_H
#define VAHANA_BASE_HEAP_H

#include "util.h"

/* A zeroed node is in no heap. */
struct heap_node {
	uint64_t key;
	struct heap_node *child, *sibling;
	struct heap_node **place; /* the pointer that leads to this node, or NULL outside a heap */
};

void heap_insert(struct heap_node **root, struct heap_node *node);
void heap_remove(struct heap_node *node);

#endif
