/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "table.h"

/* Up to this many nodes, searching one chain costs less than allocating buckets. */
#define SHORT_CHAIN 4

static void link_node(struct table_node *node, void *table)
{
	node->place = table_bucket(table, node->key);
	node->next = *node->place;
	if (node->next)
		node->next->place = &node->next;
	*node->place = node;
}

static void grow(struct table *table)
{
	uint32_t size = table->buckets ? 2 * (table->mask + 1) : 4 * SHORT_CHAIN;
	struct table larger = { .mask = size - 1, .count = table->count };

	larger.buckets = calloc(size, sizeof(struct table_node *));
	if (!larger.buckets)
		return;
	table_walk(table, link_node, &larger);
	free(table->buckets);
	*table = larger;
}

void table_add(struct table *table, struct table_node *node, uint32_t key)
{
	if (++table->count > max(table->mask, SHORT_CHAIN))
		grow(table);
	node->key = key;
	link_node(node, table);
}

void table_remove(struct table *table, struct table_node *node)
{
	table->count--;
	*node->place = node->next;
	if (node->next)
		node->next->place = node->place;
}

void table_walk(struct table *table, void (*visit)(struct table_node *node, void *arg), void *arg)
{
	struct table_node **buckets = table->buckets ?: &table->chain, *next;

	for (uint32_t i = 0; i <= table->mask; i++) {
		for (struct table_node *node = buckets[i]; node; node = next) {
			next = node->next;
			visit(node, arg);
		}
	}
}

void table_reset(struct table *table)
{
	free(table->buckets);
	*table = (struct table){ 0 };
}
