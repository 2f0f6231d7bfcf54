/* SPDX-License-Identifier: MIT */
/* Point 11: registered memory. */
#include "harness.h"

TEST(p11_registration)
{
	struct pair p = pair_new(NULL);
	char bytes[100];
	struct ibv_mr *mr = msk_reg_mr(p.client->t, bytes, sizeof(bytes), ALL_ACCESS);

	assert_true(mr && mr->addr == bytes && mr->length == sizeof(bytes));
	assert_ok(msk_dereg_mr(mr));
	assert_fails(msk_reg_mr(p.client->t, NULL, 1, 0), EINVAL);
	assert_fails(msk_reg_mr(p.client->t, bytes, 1, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_int_equal(msk_dereg_mr(NULL), EINVAL);
	assert_fails(msk_make_rloc(NULL, 0, 0), EINVAL);
}

TEST(p11_many_regions)
{
	struct pair p = pair_new(NULL);
	struct op *local = ops_new(p.client, 1, 8), *remote[100];

	for (int i = 0; i < 100; i++) {
		remote[i] = ops_new(p.server, 1, 8);
		op_fill(remote[i], i);
	}
	for (int i = 0; i < 100; i++) {
		msk_rloc_t rloc = op_rloc(remote[i]);

		assert_ok(msk_wait_read(p.client->t, &local->d, &rloc));
		assert_true(op_holds(local, 8, i));
		assert_ok(ops_dereg(remote[i]));
	}
}

TEST(p11_a_region_serves_its_whole_domain)
{
	struct end *listener = listen_with(NULL);
	struct pair a = pair_on(listener, NULL), far = pair_new(NULL);
	struct pair b = pair_on(listener, NULL);
	struct pair onward = pair_on(far.listener, &(msk_trans_attr_t){ .pd = listener->t->pd });
	struct op *ops = ops_new(a.server, 2, 8);

	assert_ptr_equal(msk_getpd(a.server->t), msk_getpd(b.server->t));
	assert_ptr_equal(msk_getpd(a.server->t), msk_getpd(onward.client->t));
	destroy(a.server);
	ops[0].end = b.server;
	ops[1].end = onward.client;
	post_all(post_recv, ops, 2);
	assert_ok(post_send(ops_new(b.client, 1, 8)));
	assert_ok(post_send(ops_new(onward.server, 1, 8)));
	eventually(count_ok(ops, 2) == 2);
	assert_true(pthread_equal(ops[0].thread, ops[1].thread));
}

TEST(p11_a_region_from_ibv_reg_mr)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, 8);
	msk_data_t data = { .size = 8, .data = scratch(8) };
	struct ibv_mr *second;

	if (!on_verbs()) {
		assert_null(msk_getpd(p.client->t)->pd);
		return;
	}
	data.mr = ibv_reg_mr(msk_getpd(p.client->t)->pd, data.data, 8, 0);
	second = ibv_reg_mr(msk_getpd(p.client->t)->pd, data.data, 8, 0);
	assert_ok(post_recv(in));
	assert_ok(msk_wait_send(p.client->t, &data));
	eventually(in->ok);
	assert_ok(msk_dereg_mr(data.mr));
	assert_works(p.client, p.server);
	assert_ok(ibv_dereg_mr(second));
}

TEST(p11_deregistered_memory_is_left_alone)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 2, 64), *out = ops_new(p.client, 1, 64);

	post_all(post_recv, in, 2);
	assert_ok(ops_dereg(in));
	op_fill(out, 1);
	op_fill(in, 2);
	assert_ok(post_send(out));
	eventually(p.server->disconnects);
	assert_true(count_failed(in, 2) == 2 && op_holds(in, 64, 2));
}

static void assert_arrived(struct op *out, struct op *in, int count, size_t size)
{
	for (int i = 0; i < count; i++)
		memset(out[i].d.data, 0, size);
	eventually(count_ok(in, count) == count);
	assert_true(op_holds(&in[count - 1], size, 4));
}

/* The worker that would finish them is in a callback that is waiting for this thread. */
TEST(p11_sends_drain_without_the_worker)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 12, MIB), *in = ops_new(p.server, 12, MIB);

	op_fill(&out[11], 4);
	block_worker(p.server, p.client);
	post_all(post_recv, in, 12);
	post_all(post_send, out, 12);
	assert_ok(ops_dereg(out));
	assert_int_equal(p.client->inside, 1);
	assert_arrived(out, in, 12, MIB);
}

static void send_and_deregister(struct op *op)
{
	struct op *out = op->context;

	for (int i = 0; i < 10; i++)
		op->result |= post_send(&out[i]);
	op->result |= ops_dereg(out);
}

TEST(p11_sends_drain_inside_a_callback)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 10, 100), *in = ops_new(p.server, 10, 100);
	struct op *trigger = ops_new(p.client, 1, 8);

	op_fill(&out[9], 4);
	trigger->hook = send_and_deregister;
	trigger->context = out;
	post_all(post_recv, in, 10);
	assert_ok(post_recv(trigger));
	assert_ok(post_send(ops_new(p.server, 1, 8)));
	eventually(trigger->ok);
	assert_ok(trigger->result);
	assert_arrived(out, in, 10, 100);
}

static int run_dereg(void *ops)
{
	return ops_dereg(ops);
}

TEST(p11_stuck_sends_cost_their_connection)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, MIB);

	skip_on_iwarp(NO_WAITING);
	for (int i = 0; i < 50; i++)
		assert_ok(post_send(out));
	assert_ok(job_result_after_linger(job_start(run_dereg, out)));
	eventually(p.client->disconnects);
	/* On tcp the server now waits for receives for what has arrived. */
	pass_time_until_told(p.server);
	assert_true(out->failed > 0);
}

enum trespass {
	WRONG_KEY,
	BEFORE_THE_START,
	PAST_THE_END,
	WRAPPING,
	NO_ACCESS,
	DEREGISTERED,
	OTHER_DOMAIN,
	TRESPASSES
};

static msk_rloc_t forbidden(enum trespass how, struct end *owner, bool write, struct op **victim)
{
	int access = ALL_ACCESS;
	msk_rloc_t rloc;

	if (how == NO_ACCESS)
		access &= write ? ~IBV_ACCESS_REMOTE_WRITE : ~IBV_ACCESS_REMOTE_READ;
	*victim =
		ops_with_access(how == OTHER_DOMAIN ? pair_new(NULL).server : owner, 1, 64, access);
	op_fill(*victim, 6);
	rloc = op_rloc(*victim);
	if (how == WRONG_KEY)
		rloc.rkey ^= 0x55;
	else if (how == BEFORE_THE_START)
		rloc.raddr--;
	else if (how == PAST_THE_END)
		rloc.raddr += 2;
	else if (how == WRAPPING)
		rloc.raddr = UINT64_MAX - 10;
	else if (how == DEREGISTERED)
		assert_ok(ops_dereg(*victim));
	return rloc;
}

TEST(p11_a_peer_reaches_only_what_it_was_given)
{
	struct end *listener = listen_with(NULL);
	struct pair bystander = pair_on(listener, NULL);
	/* siw does not tell why the peer refused a read. */
	int refusal = on_iwarp_device() ? ECONNRESET : EACCES;

	for (int i = 0; i < 2 * TRESPASSES; i++) {
		struct pair p = pair_on(listener, NULL);
		struct op *local = ops_new(p.client, 1, 64), *victim;
		msk_rloc_t rloc;

		/* On verbs that would test the guest's kernel, with a crash as the way to fail. */
		if (i / 2 == WRAPPING && on_verbs())
			continue;
		rloc = forbidden(i / 2, p.server, i % 2, &victim);
		if (i % 2)
			assert_ok(msk_post_write(p.client->t, &local->d, &rloc, NULL, NULL, NULL));
		else
			assert_int_equal(msk_wait_read(p.client->t, &local->d, &rloc), refusal);
		eventually(p.client->disconnects && p.server->disconnects);
		assert_true(op_holds(victim, 64, 6) && !local->d.data[0]);
	}
	assert_works(bystander.client, bystander.server);
}
