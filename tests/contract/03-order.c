/* SPDX-License-Identifier: MIT */
/* Point 3: order. The ledger checks that one connection's callbacks never overlap. */
#include "harness.h"

#define COUNT 600

static void assert_in_order(const struct op *ops, int count)
{
	eventually(count_ok(ops, count) == count);
	for (int i = 1; i < count; i++)
		assert_true(ops[i - 1].order < ops[i].order);
}

TEST(p03_receives_and_sends)
{
	const msk_trans_attr_t attr = { .worker_count = 4, .rq_depth = COUNT };
	struct pair p = pair_new(&attr);
	struct op *out = ops_new(p.client, COUNT, 64), *in = ops_new(p.server, COUNT, 64);

	for (int i = 0; i < COUNT; i++)
		op_fill(&out[i], i);
	post_all(post_recv, in, COUNT);
	post_all(post_send, out, COUNT);
	assert_in_order(out, COUNT);
	assert_in_order(in, COUNT);
	for (int i = 0; i < COUNT; i++)
		assert_true(op_holds(&in[i], 64, i));
}

TEST(p03_sends_reads_and_writes_mixed)
{
	struct pair p = pair_new(NULL);
	struct op *ops = ops_new(p.client, 90, 20000), *in = ops_new(p.server, 30, 20000);
	struct op *remote = ops_new(p.server, 2, 20000);

	post_all(post_recv, in, 30);
	for (int i = 0; i < 90; i += 3) {
		assert_ok(post_read(&ops[i], &remote[0]));
		assert_ok(post_send(&ops[i + 1]));
		assert_ok(post_write(&ops[i + 2], &remote[1]));
	}
	assert_in_order(ops, 90);
}

TEST(p03_a_wait_returns_after_earlier_callbacks)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 21, 8), *in = ops_new(p.server, 21, 8);

	post_all(post_recv, in, 21);
	post_all(post_send, out, 20);
	assert_ok(msk_wait_send(p.client->t, &out[20].d));
	assert_int_equal(count_ok(out, 20), 20);
}

static void post_then_block(struct op *op)
{
	struct op *next = op->context;

	op->result = post_recv(next);
	/* The send below is acknowledged only if that receive has reached the device by now. */
	if (!wait_for(((struct op *)next->context)->ok))
		op->result = ETIMEDOUT;
}

TEST(p03_a_receive_is_never_held)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 2, 8), *in = ops_new(p.server, 2, 8);

	in[0].hook = post_then_block;
	in[0].context = &in[1];
	in[1].context = &out[1];
	assert_ok(post_recv(&in[0]));
	assert_ok(post_send(&out[0]));
	/* There a receive that was held would end the connection instead. */
	if (on_iwarp_device())
		eventually(in[1].posts);
	assert_ok(post_send(&out[1]));
	eventually(in[1].ok);
	assert_true(in[0].result == 0 && out[1].order < in[1].order);
}

static void send_three(struct op *op)
{
	for (int i = 0; i < 3; i++)
		op->result |= post_send((struct op *)op->context + i);
}

/* However they are batched, a later send that waits must not hide that an earlier one is done. */
TEST(p03_a_stalled_send_hides_no_completion)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 4, 8), *in = ops_new(p.server, 3, 8);

	skip_on_iwarp(NO_WAITING);
	out[0].hook = send_three;
	out[0].context = &out[1];
	post_all(post_recv, in, 3);
	assert_ok(post_send(&out[0]));
	eventually(count_ok(out, 3) == 3);
	assert_ok(post_recv(&in[0]));
	eventually(out[3].ok);
}
