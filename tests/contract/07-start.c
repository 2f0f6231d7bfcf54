/* SPDX-License-Identifier: MIT */
/* Point 7: the start of a connection. */
#include "harness.h"

TEST(p07_either_side_may_send_first)
{
	/* siw fails a handshake if a message arrives together with the answer. */
	bool may_overtake = !on_iwarp_device();

	for (int server_first = 0; server_first < 2; server_first++) {
		struct pair p = pair_begin(listen_with(NULL), NULL);
		struct op *in = ops_new(server_first ? p.client : p.server, 1, 8);
		struct op *out = ops_new(server_first ? p.server : p.client, 1, 8);

		assert_ok(post_recv(in));
		assert_ok(msk_finalize_accept(p.server->t));
		if (!server_first || !may_overtake)
			assert_ok(job_result(p.connecting));
		assert_ok(post_send(out));
		eventually(in->ok);
		assert_int_equal(in->state, MSK_CONNECTED);
	}
}

TEST(p07_a_server_that_speaks_and_leaves)
{
	struct end *listener = listen_with(NULL);

	skip_on_iwarp("siw fails a handshake if a message arrives together with the answer");
	for (int i = 0; i < 10; i++) {
		struct pair p = pair_begin(listener, NULL);
		struct op *in = ops_new(p.client, 1, 8), *out = ops_new(p.server, 1, 8);

		assert_ok(post_recv(in));
		assert_ok(msk_finalize_accept(p.server->t));
		assert_ok(post_send(out));
		destroy(p.server);
		assert_ok(job_result(p.connecting));
		eventually(p.client->disconnects);
		assert_true(in->ok && in->state == MSK_CONNECTED);
	}
}

TEST(p07_a_failed_finalize_fails_the_receives)
{
	struct pair p = pair_begin(listen_with(NULL), NULL);
	struct op *mine = ops_new(p.client, 3, 8), *theirs = ops_new(p.server, 3, 8);

	post_all(post_recv, mine, 3);
	post_all(post_recv, theirs, 3);
	destroy(p.server);
	assert_int_equal(count_failed(theirs, 3), 3);
	assert_int_equal(job_result(p.connecting), ECONNREFUSED);
	assert_int_equal(post_recv(mine), EINVAL);
	destroy(p.client);
	assert_int_equal(count_failed(mine, 3), 3);
	assert_false(pthread_equal(mine->thread, pthread_self()));
	assert_false(pthread_equal(theirs->thread, pthread_self()));
	destroy(p.listener);
	assert_int_equal(p.client->disconnects + p.server->disconnects + p.listener->disconnects,
			 0);
}

/* On verbs the refusal and the flush of the receives race to the library. */
TEST(p07_a_refusal_is_reported_as_one)
{
	struct end *listener = listen_with(NULL);

	destroy(listener);
	for (int i = 0; i < 12; i++) {
		struct end *client = dial(listener, NULL);

		assert_ok(post_recv(ops_new(client, 1, 8)));
		assert_int_equal(msk_finalize_connect(client->t), ECONNREFUSED);
	}
}

TEST(p07_the_client_leaves_before_the_answer)
{
	struct pair p =
		pair_begin(listen_with(&(msk_trans_attr_t){ .destroy_on_disconnect = 1 }), NULL);
	struct op *in = ops_new(p.server, 1, 8);

	assert_ok(post_recv(in));
	destroy(p.client);
	assert_int_equal(job_result(p.connecting), ECANCELED);
	/*
	 * iWARP's handshake ends with the answer, so one that beat the news would succeed. On verbs
	 * only the answer finds out, and there is nothing to wait for but the device.
	 */
	if (on_verbs())
		await_rest();
	else
		eventually(in->failed);
	assert_int_equal(msk_finalize_accept(p.server->t), ECONNRESET);
	destroy(p.server);
	assert_int_equal(in->failed, 1);
	assert_int_equal(p.client->disconnects + p.server->disconnects, 0);
}
