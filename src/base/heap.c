/* SPDX-License-Identifier: MIT */
#include "heap.h"

static void set_place(struct heap_node **place, struct heap_node *node)
{
	*place = node;
	if (node)
		node->place = place;
}

/* Join two trees, either of which may be empty. The caller sets the result's place and sibling. */
static struct heap_node *meld(struct heap_node *a, struct heap_node *b)
{
	struct heap_node *parent, *child;

	if (!a || !b)
		return a ?: b;
	parent = b->key < a->key ? b : a;
	child = parent == a ? b : a;
	set_place(&child->sibling, parent->child);
	set_place(&parent->child, child);
	return parent;
}

/* Melding siblings in pairs first, and then from the last pair back, keeps the tree shallow. */
static struct heap_node *meld_siblings(struct heap_node *node)
{
	struct heap_node *pairs = NULL, *tree = NULL, *next;

	for (; node; node = next) {
		next = node->sibling ? node->sibling->sibling : NULL;
		node = meld(node, node->sibling);
		node->sibling = pairs;
		pairs = node;
	}
	for (; pairs; pairs = next) {
		next = pairs->sibling;
		tree = meld(pairs, tree);
	}
	return tree;
}

void heap_insert(struct heap_node **root, struct heap_node *node)
{
	node->child = NULL;
	node->sibling = NULL;
	set_place(root, meld(*root, node));
}

/* No child's key is smaller than that of @node, so together the children can take its place. */
void heap_remove(struct heap_node *node)
{
	struct heap_node *children = meld_siblings(node->child);

	if (children)
		set_place(&children->sibling, node->sibling);
	set_place(node->place, children ?: node->sibling);
	node->place = NULL;
}
