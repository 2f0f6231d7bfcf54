/* SPDX-License-Identifier: MIT */
/*
 * An intrusive hash table with keys of 32 bits, of which several nodes may have the same. A zeroed
 * table is an empty one. Adding cannot fail: without memory for more buckets, the chains grow.
 */
#ifndef VAHANA_BASE_TABLE_H
#define VAHANA_BASE_TABLE_H

#include "util.h"

struct table_node {
	struct table_node *next, **place;
	uint32_t key;
};

struct table {
	struct table_node **buckets; /* NULL while the table is small enough for one chain */
	struct table_node *chain;
	uint32_t mask;
	uint32_t count;
};

void table_add(struct table *table, struct table_node *node, uint32_t key);
void table_remove(struct table *table, struct table_node *node);
/* Call @visit for each node, which it may remove. */
void table_walk(struct table *table, void (*visit)(struct table_node *node, void *arg), void *arg);
/* Free the buckets and forget the nodes, which leaves an empty table. */
void table_reset(struct table *table);

/* Devices count their keys up in steps of 256, so a multiplication has to spread them. */
static inline struct table_node **table_bucket(struct table *table, uint32_t key)
{
	if (!table->buckets)
		return &table->chain;
	return &table->buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> 32 & table->mask];
}

static inline struct table_node *table_match(struct table_node *node, uint32_t key)
{
	while (node && node->key != key)
		node = node->next;
	return node;
}

/* Return the first node with @key, or NULL. */
static inline struct table_node *table_find(struct table *table, uint32_t key)
{
	return table_match(*table_bucket(table, key), key);
}

/* Return the next node with the key of @node, or NULL. */
static inline struct table_node *table_next(const struct table_node *node)
{
	return table_match(node->next, node->key);
}

#endif
