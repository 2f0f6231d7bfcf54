/* SPDX-License-Identifier: MIT */
/* Points 2, 3 and 11 again, with regions in such constant use that tcp takes its fast paths. */
#include "harness.h"

#define DEPTH 16
#define ROOM 9000
#define WARM_UP 80

static void pass_one(struct op *out, struct op *in)
{
	int before = in->ok;

	assert_ok(post_recv(in));
	assert_ok(msk_wait_send(out->end->t, &out->d));
	eventually(in->ok > before);
}

/* A device has no such paths, and the guest is slow. */
static void warm_up(struct op *out, struct op *in)
{
	for (int i = 0; i < (on_verbs() ? 1 : WARM_UP); i++)
		pass_one(out, in);
}

/* The sizes lie on both sides of each limit, and in time end at every place in a ring's block. */
static uint32_t size_of_message(int number)
{
	static const uint32_t sizes[] = { 0, 1, 30, 62, 254, 1000, 2046, 8190 };

	return sizes[number * 7 / 3 % 8] + (uint32_t)number % 5;
}

static void assert_bursts_arrive(const msk_trans_attr_t *attr)
{
	struct pair p = pair_new(attr);
	struct op *out = ops_new(p.client, DEPTH, ROOM), *in = ops_new(p.server, DEPTH, ROOM);

	for (int round = 0; round < (on_verbs() ? 2 : 2 * WARM_UP); round++) {
		for (int i = 0; i < DEPTH; i++) {
			op_fill(&out[i], round + i);
			out[i].d.size = size_of_message(round + i);
			memset(in[i].d.data, 0xee, ROOM);
		}
		if (round % 2 || on_verbs())
			post_all(post_recv, in, DEPTH);
		post_all(post_send, out, DEPTH);
		if (in->posts == round)
			post_all(post_recv, in, DEPTH);
		eventually(in[DEPTH - 1].ok > round && out[DEPTH - 1].ok > round);
		for (int i = 0; i < DEPTH; i++) {
			assert_int_equal(in[i].d.size, out[i].d.size);
			assert_true(op_holds(&in[i], in[i].d.size, round + i));
			assert_int_equal(in[i].d.data[in[i].d.size], 0xee);
		}
	}
}

TEST(p02_bursts_of_all_short_sizes_arrive_whole)
{
	assert_bursts_arrive(NULL);
}

TEST(p02_bursts_of_all_short_sizes_arrive_whole_in_shared_receives)
{
	assert_bursts_arrive(&(msk_trans_attr_t){ .use_srq = 1 });
}

TEST(p02_a_message_too_large_for_a_warm_receive_fails_it)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 100), *in = ops_new(p.server, 1, 100);

	warm_up(out, in);
	in->d.max_size = 99;
	assert_ok(post_recv(in) || post_send(out));
	eventually(in->failed);
	assert_int_equal(in->d.status, IBV_WC_LOC_LEN_ERR);
}

TEST(p03_a_warm_send_does_not_overtake_a_write)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 2, 100), *in = ops_new(p.server, 1, 100);
	struct gate *gate;

	warm_up(out, in);
	op_fill(&out[0], 2);
	op_fill(&out[1], 3);
	gate = block_worker(p.client, p.server);
	assert_ok(post_recv(in) || post_write(&out[1], in) || post_send(out));
	await_rest();
	open_gate(gate);
	eventually(in->ok == in->posts);
	assert_true(op_holds(in, 100, 2));
}

TEST(p11_a_warm_region_is_left_alone_once_it_is_deregistered)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 100), *in = ops_new(p.server, 1, 100);

	warm_up(out, in);
	op_fill(out, 1);
	assert_ok(post_recv(in));
	assert_ok(ops_dereg(in));
	assert_ok(post_send(out));
	eventually(p.server->disconnects);
	assert_true(in->failed);
	assert_int_equal(in->d.data[0], 0);
}

TEST(p11_a_region_that_is_warm_from_sending_is_not_writable_for_that)
{
	struct pair p = pair_new(NULL);
	struct op *near = ops_with_access(p.client, 1, 100, 0), *far = ops_new(p.server, 1, 100);

	assert_works(p.server, p.client);
	warm_up(near, far);
	op_fill(far, 1);
	assert_ok(post_recv(near) || post_send(far));
	eventually(near->failed);
	assert_int_equal(near->d.data[0], 0);
}
