/* SPDX-License-Identifier: MIT */
/* The hash table that finds regions and their users, against a search of all its nodes. */
#include "base/table.h"
#include "contract/harness.h"

#define NODES 3000
/* Several nodes share each key. The keys are 256 apart, as a device's are. */
#define KEYS 1000

static uint32_t key_of(int node)
{
	return (uint32_t)(node % KEYS) << 8;
}

static void assert_finds(struct table *table, const struct table_node *nodes, const bool *added,
			 int node)
{
	int expected = 0, found = 0;

	for (int i = node % KEYS; i < NODES; i += KEYS)
		expected += added[i];
	for (struct table_node *at = table_find(table, key_of(node)); at; at = table_next(at)) {
		assert_true(added[at - nodes] && at->key == key_of(node));
		found++;
	}
	assert_int_equal(found, expected);
}

static void remove_node(struct table_node *node, void *table)
{
	table_remove(table, node);
}

TEST(a_table_finds_what_was_added_and_not_removed)
{
	struct table_node *nodes = scratch(NODES * sizeof(*nodes));
	bool *added = scratch(NODES * sizeof(*added));
	struct table table = { 0 };
	unsigned int seed = 1;

	for (int step = 0; step < 20 * NODES; step++) {
		int i = rand_r(&seed) % NODES;

		if (added[i])
			table_remove(&table, &nodes[i]);
		else
			table_add(&table, &nodes[i], key_of(i));
		added[i] = !added[i];
		assert_finds(&table, nodes, added, i);
		assert_finds(&table, nodes, added, rand_r(&seed) % NODES);
	}
	/* It has grown with its contents, so its chains are short. */
	assert_true(table.count > KEYS && table.mask >= table.count / 4);
	table_walk(&table, remove_node, &table);
	assert_int_equal(table.count, 0);
	table_reset(&table);
}
