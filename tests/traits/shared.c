/* SPDX-License-Identifier: MIT */
/* Shared receives on devices that lose them, and on devices that have none. */
#include "contract/harness.h"

#define DEPTH 4
/* The model card takes four packets for it. */
#define SIZE (128 * KIB)

struct server {
	struct end *listener;
	struct pair witness; /* it stays connected throughout */
	struct op *in;
};

static struct server server_new(long keepalive_ms)
{
	const msk_trans_attr_t attr = { .use_srq = 1, .rq_depth = DEPTH };
	struct server server = { .listener = listen_with(&attr) };

	assert_ok(msk_set_option(server.listener->t, MSK_OPT_KEEPALIVE_MS, keepalive_ms));
	server.witness = pair_begin(server.listener, NULL);
	server.in = ops_new(server.witness.server, DEPTH, SIZE);
	post_all(post_recv, server.in, DEPTH);
	pair_finish(&server.witness);
	return server;
}

/* Return a connection whose message has begun to arrive, and goes no further. */
static struct pair stuck_in_mid_message(struct server *server, int seed)
{
	struct pair p = pair_on(server->listener, NULL);
	struct op *out = ops_new(p.client, 1, SIZE);

	op_fill(out, seed);
	/* An iWARP client opens with an empty write, which must not use up the ration. */
	await_rest();
	card_ration(p.client->t->qp, 1);
	assert_ok(post_send(out));
	await_rest();
	return p;
}

static void leave(struct pair *p)
{
	destroy(p->server);
	eventually(p->client->disconnects);
	/* On iWARP the buffer comes back after that, and a message must not get there first. */
	await_rest();
}

static void need_model(void)
{
	if (!on_model_card())
		skip_because("only the model card can stop a message halfway");
}

static struct server server_on_model(void)
{
	need_model();
	return server_new(0);
}

static void assert_takes(struct server *server, int count)
{
	int before = count_ok(server->in, DEPTH);

	post_all(post_send, ops_new(server->witness.client, count, 8), count);
	pass_time_until(count_ok(server->in, DEPTH) == before + count);
	assert_int_equal(count_failed(server->in, DEPTH), 0);
}

/* No buffer is left, so no later completion can show that the others have been taken. */
TEST(an_idle_client_does_not_keep_swallowed_buffers_lost)
{
	struct server server = server_on_model();
	struct pair leavers[DEPTH];

	for (int i = 0; i < DEPTH; i++)
		leavers[i] = stuck_in_mid_message(&server, i);
	for (int i = 0; i < DEPTH; i++)
		leave(&leavers[i]);
	assert_takes(&server, DEPTH);
}

/* On iWARP the close takes a minute then, and the buffer comes back only at its end. */
TEST(nor_does_a_close_towards_a_dead_client)
{
	struct server server = server_on_model();
	struct pair leaver = stuck_in_mid_message(&server, 0);
	const msk_trans_attr_t beside = { .pd = msk_getpd(leaver.server->t) };
	struct pair other = pair_on(listen_with(&beside), NULL);
	struct gate *gate;

	card_cut(leaver.server->t->qp);
	destroy(leaver.server);
	/* With the worker blocked, only the thread that destroys the queue pair can poll. */
	gate = block_worker(other.client, other.server);
	await_rest();
	clock_skip(60000);
	await_rest();
	open_gate(gate);
	/* On iWARP the buffer has to be back before the messages come. */
	await_rest();
	assert_takes(&server, DEPTH);
}

TEST(nor_does_a_closed_connection_that_is_never_destroyed)
{
	struct server server = server_on_model();
	struct pair leaver = stuck_in_mid_message(&server, 0);

	assert_ok(msk_disconnect(leaver.server->t));
	eventually(leaver.server->disconnects && leaver.client->disconnects);
	await_rest();
	assert_takes(&server, DEPTH);
}

/* The witness's peer posts no receive, so nothing on that send queue ever completes. */
TEST(a_send_that_waits_neither_keeps_buffers_lost_nor_trips_keepalive)
{
	struct pair leavers[DEPTH];
	struct server server;

	need_model();
	skip_on_iwarp(NO_WAITING);
	server = server_new(8000);
	assert_ok(post_send(ops_new(server.witness.server, 1, 8)));
	for (int i = 0; i < DEPTH; i++)
		leavers[i] = stuck_in_mid_message(&server, i);
	for (int i = 0; i < DEPTH; i++)
		leave(&leavers[i]);
	assert_takes(&server, DEPTH);
	assert_int_equal(server.witness.server->disconnects, 0);
}

/* The rest of the message comes after 8 s. */
static void assert_keeps_its_buffer(struct server *server, struct pair *slow)
{
	for (int i = 0; i < 16; i++) {
		await_rest();
		pass_time(500);
	}
	card_ration(slow->client->t->qp, -1);
	eventually(count_ok(server->in, DEPTH) == 1);
}

/* Keepalive lowers the server's timeout, but the client sends a lost packet again after 4.3 s. */
TEST(a_client_with_a_long_ack_timeout_keeps_its_buffer)
{
	struct pair slow, leaver;
	struct server server;

	need_model();
	skip_on_iwarp("an iWARP device has no ACK timeout");
	server = server_new(8000);
	card_set_path_ack_timeout(20);
	slow = stuck_in_mid_message(&server, 5);
	leaver = stuck_in_mid_message(&server, 6);
	leave(&leaver);
	assert_keeps_its_buffer(&server, &slow);
}

/* The first send completes before the roll is called, and is called back only after that. */
TEST(an_earlier_send_is_not_taken_for_an_answer)
{
	struct pair slow, leaver, other;
	struct server server;
	struct gate *gate;
	struct op *out;

	skip_on_iwarp("an iWARP device loses no shared receives");
	server = server_on_model();
	if (!server.witness.server->t->qp->srq)
		skip_because("without a shared queue the device loses no receives");
	other = pair_on(
		listen_with(&(msk_trans_attr_t){ .pd = msk_getpd(server.witness.server->t) }),
		NULL);
	slow = stuck_in_mid_message(&server, 5);
	leaver = stuck_in_mid_message(&server, 6);
	card_hold(CARD_QUERY_QP);
	leave(&leaver);
	pass_time_until(card_commands_held());
	gate = block_worker(other.client, other.server);
	out = ops_new(slow.server, 2, 8);
	assert_ok(post_recv(ops_new(slow.client, 1, 8)));
	assert_ok(post_send(&out[0]));
	await_rest();
	card_ration(slow.server->t->qp, 0);
	assert_ok(post_send(&out[1]));
	card_hold(0);
	await_rest();
	open_gate(gate);
	assert_keeps_its_buffer(&server, &slow);
}

/* Its buffer looks just like a swallowed one, but must not be given to anybody else. */
TEST(a_slow_message_keeps_its_buffer)
{
	struct server server = server_on_model();
	struct pair slow = stuck_in_mid_message(&server, 5);
	struct pair leaver = stuck_in_mid_message(&server, 6);
	struct op *in = server.in;

	leave(&leaver);
	for (int packet = 2; packet <= 4; packet++) {
		await_rest();
		pass_time(1500);
		await_rest();
		card_ration(slow.client->t->qp, 1);
	}
	eventually(count_ok(in, DEPTH) == 1);
	while (!in->ok)
		in++;
	assert_true(in->via == slow.server->t && op_holds(in, SIZE, 5));
	assert_takes(&server, DEPTH - 1);
	assert_int_equal(slow.server->disconnects, 0);
}

/* A real card sends again by itself, so only a peer that means harm can pause for this long. */
TEST(a_message_that_outstays_its_buffer_ends_its_connection)
{
	struct server server = server_on_model();
	struct pair slow = stuck_in_mid_message(&server, 5);
	struct pair leaver = stuck_in_mid_message(&server, 6);

	if (on_iwarp_device() || !slow.server->t->qp->srq)
		skip_because("this device loses no shared receive, so none is taken back");
	leave(&leaver);
	assert_takes(&server, DEPTH);
	card_ration(slow.client->t->qp, -1);
	eventually(slow.server->disconnects);
	assert_int_equal(msk_get_reason(slow.server->t, NULL), EPROTO);
	assert_int_equal(count_ok(server.in, DEPTH), DEPTH);
	post_all(post_recv, server.in, DEPTH);
	assert_takes(&server, DEPTH);
}

/* Without a shared queue in the device, the sends succeed before the program has a buffer. */
TEST(sends_that_succeeded_outlast_their_sender)
{
	struct server server = server_new(0);
	struct pair p = pair_on(server.listener, NULL);
	struct op *out = ops_new(p.client, 1, 8), *late = ops_new(server.witness.server, 1, 8);

	skip_on_iwarp(NO_WAITING);
	assert_takes(&server, DEPTH);
	assert_ok(post_send(out));
	await_rest();
	if (!out->ok)
		skip_because("on this device a send waits for its receive");
	destroy(p.client);
	await_rest();
	pass_time(10L * RECEIVE_PATIENCE_MS);
	assert_ok(post_recv(late));
	eventually(late->ok && p.server->disconnects);
	assert_ptr_equal(late->via, p.server->t);
}

TEST(a_shared_buffer_that_may_not_be_written_fails)
{
	struct pair p = pair_on(listen_with(&(msk_trans_attr_t){ .use_srq = 1 }), NULL);
	struct op *in = ops_with_access(p.server, 1, 100, 0), *out = ops_new(p.client, 1, 100);

	if (on_verbs() && !on_model_card())
		skip_because("Soft-RoCE and siw do not say that a region lacks write access");
	op_fill(out, 1);
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	eventually(in->failed && p.server->disconnects);
	assert_false(op_holds(in, 100, 1));
}
