/* SPDX-License-Identifier: MIT */
/* Mistakes that would have the library write to memory that is in use for something else. */
#include <sys/mman.h>

#include "contract/harness.h"

#define CAPACITY 4000

TEST(nothing_is_written_past_the_capacity_of_a_pools_buffer)
{
	struct pair p = pair_new(NULL);
	msk_trans_t *t = p.client->t;
	msk_pool_t *pool = msk_pool_new(t, 4, CAPACITY, ALL_ACCESS);
	msk_data_t *data = msk_pool_get(pool), copy = *data;
	msk_rloc_t rloc = op_rloc(ops_new(p.server, 1, 2 * (size_t)CAPACITY));

	data->size = 2 * CAPACITY;
	assert_int_equal(msk_wait_read(t, data, &rloc), EINVAL);
	assert_non_null(strstr(msk_last_error(), "capacity of 4000"));
	data->max_size = CAPACITY + 1;
	assert_int_equal(msk_post_recv(t, data, NULL, NULL, NULL), EINVAL);
	assert_int_equal(msk_post_n_recv(t, data, 1, NULL, NULL, NULL), EINVAL);

	copy.data += CAPACITY - 4;
	copy.size = 8;
	assert_int_equal(msk_post_recv(t, &copy, NULL, NULL, NULL), EINVAL);
	assert_int_equal(msk_post_fetch_add(t, &copy, &rloc, 1, NULL, NULL, NULL), EINVAL);
	copy.size = 4;
	assert_ok(msk_wait_read(t, &copy, &rloc));
	data->size = CAPACITY;
	assert_ok(msk_wait_read(t, data, &rloc));
	assert_ok(msk_pool_put(pool, data));
	assert_ok(msk_pool_destroy(&pool));
}

TEST(a_copy_of_a_pools_region_is_an_ordinary_region)
{
	struct pair p = pair_new(NULL);
	msk_pool_t *pool = msk_pool_new(p.client->t, 1, CAPACITY, ALL_ACCESS);
	msk_data_t *data = msk_pool_get(pool);
	msk_rloc_t rloc = op_rloc(ops_new(p.server, 1, CAPACITY));
	struct ibv_mr *copy = scratch(2 * sizeof(*copy));

	*copy = *data->mr;
	data->mr = copy;
	data->size = CAPACITY;
	assert_ok(msk_wait_read(p.client->t, data, &rloc));
	assert_ok(msk_pool_put(pool, data));
	assert_ok(msk_pool_destroy(&pool));
}

TEST(a_read_into_a_descriptor_of_the_programs_needs_no_max_size)
{
	struct pair p = pair_new(NULL);
	struct op *local = ops_new(p.client, 1, 100);
	msk_rloc_t rloc = op_rloc(ops_new(p.server, 1, 100));

	local->d.max_size = 0;
	assert_ok(msk_wait_read(p.client->t, &local->d, &rloc));
}

/* The program's state of a connection is a page, which holds the pointer to the transport. */
static msk_trans_t **state_page(struct end *end, void (*on_disconnect)(struct end *end))
{
	msk_trans_t **page =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_true(page != MAP_FAILED);
	*page = end->t;
	end->context = page;
	end->on_disconnect = on_disconnect;
	return page;
}

static void destroy_and_free(struct end *end)
{
	msk_destroy_trans(end->context);
	mprotect(end->context, 1, PROT_NONE);
}

static void only_free(struct end *end)
{
	mprotect(end->context, 1, PROT_NONE);
}

static void reuse(struct end *end)
{
	memset(end->context, 0x5a, sizeof(msk_trans_t *));
}

static void read_pointer(struct end *end)
{
	end->breaches += *(msk_trans_t **)end->context != end->t;
}

static msk_trans_t **destroy_through_state(void (*on_disconnect)(struct end *end))
{
	struct pair p = pair_new(NULL);
	msk_trans_t **place = state_page(p.client, on_disconnect);

	msk_destroy_trans(place);
	p.client->t = NULL;
	assert_int_equal(p.client->disconnects, 1);
	return place;
}

TEST(a_destroy_leaves_alone_a_pointer_that_its_callback_has_disposed_of)
{
	destroy_through_state(destroy_and_free);
	destroy_through_state(only_free);
	assert_int_equal(*(uint8_t *)destroy_through_state(reuse), 0x5a);
	assert_null(*destroy_through_state(read_pointer));
}
