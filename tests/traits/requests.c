/* SPDX-License-Identifier: MIT */
/* How cards treat requests and their completions. */
#include "additions/steps.h"

/* mlx5 would copy it while polling, which here comes after the memory has been given back. */
static void deregister_under_a_short_message(const msk_trans_attr_t *attr)
{
	struct end *listener = listen_with(attr);
	struct pair p = pair_on(listener, NULL);
	struct gate *gate = block_worker(p.client, p.server);
	struct op *in = ops_new(p.server, 1, 32), *out = ops_new(p.client, 1, 32);

	op_fill(out, 1);
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	await_rest();
	assert_ok(ops_dereg(in));
	op_fill(in, 2);
	open_gate(gate);
	eventually(in->ok + in->failed);
	assert_true(op_holds(in, 32, 2));
}

TEST(a_message_that_is_polled_late_leaves_deregistered_memory_alone)
{
	deregister_under_a_short_message(NULL);
}

TEST(so_does_one_for_a_shared_receive)
{
	deregister_under_a_short_message(&(msk_trans_attr_t){ .use_srq = 1 });
}

/* With one slot, each empty request follows one that had a buffer. */
TEST(an_empty_request_carries_no_earlier_buffer)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 1, .rq_depth = 1 });
	struct op *remote = ops_new(p.server, 1, 1000), *full = ops_new(p.client, 1, 1000);
	struct op *empty = ops_new(p.client, 1, 0), *in = ops_new(p.server, 1, 0);
	msk_rloc_t rloc = op_rloc(remote);

	assert_ok(msk_wait_read(p.client->t, &full->d, &rloc));
	assert_ok(msk_wait_read(p.client->t, &empty->d, &rloc));
	assert_ok(msk_wait_write(p.client->t, &full->d, &rloc));
	assert_ok(msk_wait_write(p.client->t, &empty->d, &rloc));
	assert_works(p.client, p.server);
	assert_ok(post_recv(in));
	assert_ok(msk_wait_send(p.client->t, &empty->d));
	eventually(in->ok);
}

/* The card flushes the receives as the queue pair goes, into a queue that others still poll. */
TEST(a_failed_handshake_leaves_no_completion_behind)
{
	struct pair bystander = pair_new(NULL);
	struct pair p = pair_begin(bystander.listener, NULL);
	struct op *in = ops_new(p.server, 4, 64);

	post_all(post_recv, in, 4);
	destroy(p.server);
	assert_int_equal(count_failed(in, 4), 4);
	await_rest();
	assert_works(bystander.client, bystander.server);
}

/* The client has the last reference to its engine, so its destroy waits for the queue pair's. */
TEST(nor_does_one_whose_flush_is_overdue)
{
	struct end *client = dial(listen_with(NULL), NULL);
	struct op *in = ops_new(client, 4, 64);

	if (!on_model_card())
		skip_because("only the model card's flushes can be held up");
	post_all(post_recv, in, 4);
	card_hold_flushes();
	assert_ok(ops_dereg(in));
	destroy(client);
	assert_int_equal(count_failed(in, 4), 4);
}

/* The worker is held up, so the posts are the first to meet the closing queue pair. */
TEST(posts_that_meet_an_orderly_close_report_it_as_one)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, 8);
	struct gate *gate = block_worker(p.client, p.server);

	/* The CM thread would hear of the close first, so it is held up too, in a command. */
	if (on_model_card()) {
		card_hold(CARD_CREATE_QP);
		start_connect(end_new(&(msk_trans_attr_t){ .pd = msk_getpd(p.server->t) }, 0,
				      p.listener->port));
		eventually(card_commands_held());
	}
	assert_ok(msk_disconnect(p.client->t));
	eventually(p.client->disconnects);
	await_rest();
	assert_ok(post_recv(in));
	if (on_model_card())
		card_hold(0);
	open_gate(gate);
	eventually(p.server->disconnects);
	assert_int_equal(msk_get_reason(p.server->t, NULL), ECONNRESET);
}

/* irdma ends a poll at the flush of an empty queue, whatever lies behind that. */
TEST(a_message_behind_a_flush_is_found_before_its_worker_sleeps)
{
	struct pair p = pair_new(NULL), others[6];
	struct op *in = ops_new(p.server, 1, 8);
	struct gate *gate;

	if (!on_model_card())
		skip_because("only the model card can be made to flush unnoticed");
	assert_ok(msk_set_option(p.server->t, MSK_OPT_SPIN_US, 0));
	for (int i = 0; i < 6; i++)
		others[i] = pair_on(p.listener, NULL);
	assert_ok(post_recv(in));
	gate = block_worker(others[0].client, others[0].server);
	for (int i = 0; i < 6 && !on_iwarp_device(); i++)
		assert_ok(ibv_modify_qp(others[i].server->t->qp,
					&(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
					IBV_QP_STATE));
	await_rest();
	assert_ok(msk_wait_send(p.client->t, &ops_new(p.client, 1, 8)->d));
	await_rest();
	open_gate(gate);
	eventually(in->ok);
}
