/* SPDX-License-Identifier: MIT */
/* Point 8: the end of a connection, whatever its cause. */
#include <signal.h>

#include "harness.h"

/* Of @count receives, the first @delivered had their message. */
static void assert_orderly_end(struct end *end, const struct op *in, int delivered, int count)
{
	eventually(end->disconnects);
	assert_int_equal(end->disconnect_state, MSK_CLOSED);
	assert_int_equal(count_ok(in, delivered), delivered);
	assert_int_equal(count_failed(in + delivered, count - delivered), count - delivered);
	for (int i = 0; i < count; i++) {
		assert_true(in[i].order <
			    (i + 1 < count ? in[i + 1].order : end->disconnect_order));
		if (i >= delivered)
			assert_int_not_equal(in[i].state, MSK_CONNECTED);
	}
}

TEST(p08_the_peer_closes)
{
	struct pair p = pair_new(NULL);
	struct gate *gate = block_worker(p.client, p.server);
	struct op *in = ops_new(p.server, 10, 8), *out = ops_new(p.client, 6, 8);

	/* The messages and the close all arrive before the server looks. */
	post_all(post_recv, in, 10);
	post_all(post_send, out, 6);
	destroy(p.client);
	open_gate(gate);
	assert_orderly_end(p.server, in, 6, 10);
	assert_int_equal(in[5].state, MSK_CONNECTED);
	assert_int_equal(state_of(p.server), MSK_CLOSED);
	assert_int_equal(msk_get_reason(p.server->t, NULL), ECONNRESET);
	assert_int_equal(p.server->t->stats.rx_err, 0);
}

TEST(p08_this_side_closes)
{
	struct pair p = pair_new(NULL);
	struct gate *gate = block_worker(p.client, p.server);
	struct op *in = ops_new(p.server, 5, 8), *out = ops_new(p.client, 2, 8);
	msk_trans_t *t = p.server->t;
	struct job *destroying;

	post_all(post_recv, in, 5);
	post_all(post_send, out, 2);
	eventually(count_ok(out, 2) == 2);
	/* On iWARP a send that has succeeded may still be on its way. */
	await_rest();
	destroying = destroy_in_background(p.server);
	eventually(__atomic_load_n(&t->state, __ATOMIC_ACQUIRE) == MSK_CLOSING);
	open_gate(gate);
	job_result(destroying);
	assert_int_equal(p.server->disconnects, 1);
	assert_orderly_end(p.server, in, 2, 5);
}

TEST(p08_the_peer_is_killed)
{
	struct end *listener = listen_with(NULL), *server;
	pid_t peer = spawn("idle", listener->port);
	struct job *waiting;
	struct op *in;

	server = accept_child(listener);
	in = ops_new(server, 4, 8);
	post_all(post_recv, in, 3);
	assert_ok(msk_finalize_accept(server->t));
	waiting = job_start(run_wait_recv, &in[3]);
	job_await_sleep(waiting);
	kill(peer, SIGKILL);
	assert_orderly_end(server, in, 0, 3);
	assert_int_equal(job_result(waiting), ECONNRESET);
}

TEST(p08_an_operation_fails)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.client, 3, 8), *theirs = ops_new(p.server, 3, 8);
	struct op *local = ops_new(p.client, 1, 8);

	post_all(post_recv, in, 3);
	post_all(post_recv, theirs, 3);
	assert_ok(post_read(local, ops_with_access(p.server, 1, 8, IBV_ACCESS_LOCAL_WRITE)));
	/* Nobody destroys anything, and both are told. */
	assert_orderly_end(p.client, in, 0, 3);
	assert_orderly_end(p.server, theirs, 0, 3);
	assert_true(local->failed && local->state != MSK_CONNECTED);
	skip_on_iwarp("siw ends the connection, but does not tell why the peer refused a read");
	assert_int_equal(local->d.status, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(msk_get_reason(p.client->t, NULL), EACCES);
	assert_int_equal(p.client->t->stats.tx_err, 1);
}

TEST(p08_destroy_on_disconnect)
{
	struct pair p =
		pair_on(listen_with(&(msk_trans_attr_t){ .destroy_on_disconnect = 1 }), NULL);
	struct op *in = ops_new(p.server, 2, 8);

	post_all(post_recv, in, 2);
	destroy(p.listener);
	destroy(p.client);
	/* That it is freed shows in p12_nothing_remains. */
	assert_orderly_end(p.server, in, 0, 2);
}

/* On verbs such messages never left the sender, whose sends have failed. */
TEST(p08_messages_that_wait_outlive_the_peer)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 5, 8), *in = ops_new(p.server, 1, 8);
	int delivered = 0;

	skip_on_iwarp(NO_WAITING);
	post_all(post_send, out, 5);
	/*
	 * On tcp the destroy does not wait, and a leap would cut short the time for the receives.
	 */
	if (on_verbs())
		job_result_after_linger(destroy_in_background(p.client));
	else
		destroy(p.client);
	while (delivered < 6 && !msk_wait_recv(p.server->t, &in->d))
		delivered++;
	assert_int_equal(delivered, count_ok(out, 5));
	eventually(p.server->disconnects);
}

TEST(p08_a_peer_that_posts_no_receive_is_told)
{
	struct pair p = pair_new(NULL);

	assert_ok(post_send(ops_new(p.client, 1, 8)));
	job_result_after_linger(destroy_in_background(p.client));
	/* On tcp the message has arrived, and it is the server that waits, for a receive. */
	pass_time_until_told(p.server);
}
