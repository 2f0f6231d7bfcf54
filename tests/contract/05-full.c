/* SPDX-License-Identifier: MIT */
/* Points 5 and 6: a full queue, and no receive at the peer. */
#include "harness.h"

#define BACKLOG 65536

static void repost(struct op *op)
{
	if (op->ok < 99 && op->state == MSK_CONNECTED)
		op->result |= op->context ? post_send(op) : post_recv(op);
}

TEST(p05_a_slot_is_free_for_its_callback)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 1, .rq_depth = 1 });
	struct op *out = ops_new(p.client, 1, 8), *in = ops_new(p.server, 1, 8);

	skip_on_iwarp(NO_WAITING);
	out->hook = in->hook = repost;
	out->context = out;
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	eventually(out->ok == 100 && in->ok == 100);
	assert_true(!out->result && !in->result);
}

static int run_post_recv(void *op)
{
	return post_recv(op);
}

TEST(p05_a_post_sleeps_until_there_is_room)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 2 });
	struct op *in = ops_new(p.server, 4, 8);
	struct job *third, *fourth;

	post_all(post_recv, in, 2);
	third = job_start(run_post_recv, &in[2]);
	job_await_sleep(third);
	assert_ok(post_send(ops_new(p.client, 1, 8)));
	assert_ok(job_result(third));

	fourth = job_start(run_post_recv, &in[3]);
	job_await_sleep(fourth);
	destroy(p.client);
	assert_int_equal(job_result(fourth), EINVAL);
}

static void chain_for_ever(struct op *op)
{
	if (!((struct op *)op->context)->ok)
		post_write(op, op[1].context);
}

TEST(p05_callbacks_do_not_starve_a_sleeper)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 1 });
	struct op *ops = ops_new(p.client, 2, 8), *remote = ops_new(p.server, 1, 8);

	ops[0].hook = chain_for_ever;
	ops[0].context = &ops[1];
	ops[1].context = remote;
	assert_ok(post_write(&ops[0], remote));
	assert_ok(post_write(&ops[1], remote));
	eventually(ops[1].ok);
}

static void post_200_sends(struct op *op)
{
	for (int i = 0; i < 200; i++)
		op->result |= post_send((struct op *)op->context + i);
}

static void post_200_receives(struct op *op)
{
	for (int i = 0; i < 200; i++)
		op->result |= post_recv((struct op *)op->context + i);
}

TEST(p05_the_backlog_keeps_order)
{
	/* A message cannot wait for a receive in the backlog there, so only the sends have one. */
	bool iwarp = on_iwarp_device();
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 3, .rq_depth = iwarp ? 201 : 3 });
	struct op *out = ops_new(p.client, 201, 32), *in = ops_new(p.server, 201, 32);

	for (int i = 0; i <= 200; i++)
		op_fill(&out[i], i);
	out->hook = post_200_sends;
	out->context = out + 1;
	in->hook = iwarp ? NULL : post_200_receives;
	in->context = in + 1;
	post_all(post_recv, in, iwarp ? 201 : 1);
	assert_ok(post_send(out));
	eventually(count_ok(in, 201) == 201 && count_ok(out, 201) == 201);
	for (int i = 1; i <= 200; i++)
		assert_true(op_holds(&in[i], 32, i) && out[i - 1].order < out[i].order);
}

static void post_until_refused(struct op *op)
{
	for (int i = 0; i < 2 * BACKLOG && !op->result; i++)
		op->result = post_recv(op->context);
}

TEST(p05_the_backlog_has_a_limit)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 4 });
	struct op *in = ops_new(p.server, 2, 8);

	in->hook = post_until_refused;
	in->context = &in[1];
	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(p.client, 1, 8)));
	eventually(in->ok);
	assert_int_equal(in->result, ENOBUFS);
	assert_int_equal(in[1].posts, 4 + BACKLOG);
}

TEST(p06_messages_wait_for_their_receives)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 40, 300 * KIB), *in = ops_new(p.server, 1, 300 * KIB);

	skip_on_iwarp(NO_WAITING);
	for (int i = 0; i < 40; i++) {
		op_fill(&out[i], i);
		out[i].d.size = i % 3 ? 300 * KIB : (uint32_t)i;
	}
	post_all(post_send, out, 40);
	await_rest();
	pass_time(FAR_OFF_MS);
	/* A device's own retries, were they limited, would run out in a few milliseconds. */
	if (on_verbs())
		pass_real_time(200);
	await_rest();
	assert_true(!p.client->disconnects && !p.server->disconnects);
	/* The other direction is not held up. */
	assert_works(p.server, p.client);

	for (int i = 0; i < 40; i++) {
		assert_ok(msk_wait_recv(p.server->t, &in->d));
		assert_int_equal(in->d.size, out[i].d.size);
		assert_true(op_holds(in, in->d.size, i));
	}
}
