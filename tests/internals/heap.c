/* SPDX-License-Identifier: MIT */
/* The heap that orders the timers, against a search of all its nodes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <cmocka.h>

#include "base/heap.h"

#define FEW 200
#define MANY 200000

static void assert_root_is_least(const struct heap_node *root, const struct heap_node *nodes,
				 const bool *inserted)
{
	const struct heap_node *least = NULL;

	for (int i = 0; i < FEW; i++) {
		assert_int_equal(nodes[i].place != NULL, inserted[i]);
		if (inserted[i] && (!least || nodes[i].key < least->key))
			least = &nodes[i];
	}
	if (least && root)
		assert_int_equal(root->key, least->key);
	else
		assert_ptr_equal(root, least);
}

/* There are few different keys, so that many nodes have equal ones. */
static void the_root_is_the_least_after_any_insertion_or_removal(void **state)
{
	struct heap_node nodes[FEW] = { 0 }, *root = NULL;
	bool inserted[FEW] = { false };
	unsigned int seed = 1;

	for (int round = 0; round < 50000; round++) {
		long i = root && rand_r(&seed) % 4 == 0 ? root - nodes : rand_r(&seed) % FEW;

		if (inserted[i]) {
			heap_remove(&nodes[i]);
		} else {
			nodes[i].key = (uint64_t)rand_r(&seed) % 100;
			heap_insert(&root, &nodes[i]);
		}
		inserted[i] = !inserted[i];
		assert_root_is_least(root, nodes, inserted);
	}
}

static int count_children(const struct heap_node *node)
{
	int count = 0;

	for (node = node->child; node; node = node->sibling)
		count++;
	return count;
}

/* A removal's work is the number of the node's children, which must stay near log2(MANY). */
static void emptying_a_large_heap_takes_logarithmic_work(void **state)
{
	struct heap_node *nodes = test_calloc(MANY, sizeof(*nodes)), *root = NULL;
	uint64_t work = 0, key = 0;

	/* 7919 is a prime, so this inserts each key below MANY once. */
	for (uint64_t i = 0; i < MANY; i++) {
		nodes[i].key = i * 7919 % MANY;
		heap_insert(&root, &nodes[i]);
	}
	while (root) {
		assert_int_equal(root->key, key++);
		work += (uint64_t)count_children(root);
		heap_remove(root);
	}
	assert_int_equal(key, MANY);
	assert_in_range(work, MANY - 1, 2 * 18 * MANY);
	test_free(nodes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_root_is_the_least_after_any_insertion_or_removal),
		cmocka_unit_test(emptying_a_large_heap_takes_logarithmic_work),
	};

	return cmocka_run_group_tests_name("heap", tests, NULL, NULL) != 0;
}
