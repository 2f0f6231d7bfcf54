/* SPDX-License-Identifier: MIT */
/* Ending without a drain. */
#include "notes.h"

TEST(an_abort_gives_its_reason_and_the_usual_callbacks)
{
	static const int errors[] = { EPROTO, ECANCELED };

	for (int i = 0; i < 2; i++) {
		struct pair p = pair_new(NULL);
		struct op *in = ops_new(p.client, 1, 8);
		char sentence[] = "bad\nframe %s";

		assert_ok(post_recv(in));
		assert_ok(msk_abort(p.client->t, errors[i], sentence));
		sentence[0] = '\0';
		assert_int_equal(post_send(in), EINVAL);
		assert_ok(msk_abort(p.client->t, EIO, "too late"));
		eventually(p.client->disconnects && p.server->disconnects);
		assert_true(in->failed && in->order < p.client->disconnect_order);
		assert_reason(p.client->t, errors[i], "bad\\x0aframe %s");
	}
}

TEST(an_abort_does_not_wait_for_a_stuck_peer_and_cuts_a_drain_short)
{
	skip_on_iwarp(NO_WAITING);
	for (int draining = 0; draining < 2; draining++) {
		struct pair p = pair_with_option(MSK_OPT_LINGER_MS, FAR_OFF_MS);
		struct op *out = ops_new(p.client, 1, on_verbs() ? 8 : STUCK_SIZE);

		assert_ok(post_send(out));
		if (draining) {
			assert_ok(msk_disconnect(p.client->t));
			pass_time(DEFAULT_LINGER_MS);
		}
		assert_int_equal(out->ok + out->failed, 0);
		assert_ok(msk_abort(p.client->t, ETIME, "no answer"));
		eventually(p.client->disconnects);
		assert_true(out->failed);
		assert_reason(p.client->t, draining ? ECANCELED : ETIME,
			      draining ? "closed by this side" : "no answer");
	}
}

TEST(an_abort_ends_an_attempt_and_listening)
{
	struct end *listener = listen_with(NULL), *fresh = lone_client();
	struct pair p = pair_begin(listener, NULL);
	struct job *accepting = job_start(run_accept, listener->t);

	assert_ok(msk_abort(p.client->t, ETIME, "too slow"));
	assert_int_equal(job_result(p.connecting), ETIME);
	assert_reason(p.client->t, ETIME, "too slow");
	assert_ok(msk_abort(listener->t, ESHUTDOWN, "going down"));
	assert_int_equal(job_result(accepting), ESHUTDOWN);
	assert_ok(msk_abort(fresh->t, EIO, NULL));
	assert_reason(fresh->t, EIO, "aborted");
	assert_int_equal(msk_connect(fresh->t), EINVAL);
}

TEST(an_abort_does_not_wait_for_a_callback)
{
	struct pair p = pair_new(NULL);
	struct gate *gate = block_worker(p.server, p.client);

	assert_ok(msk_abort(p.client->t, EIO, "now"));
	assert_reason(p.client->t, EIO, "now");
	open_gate(gate);
	eventually(p.client->disconnects);
}
