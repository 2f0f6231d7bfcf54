/* SPDX-License-Identifier: MIT */
/* Setting up and ending by callback. */
#include "steps.h"

TEST(both_sides_set_up_by_callback)
{
	struct requests *requests = listen_by_callback(end_new(NULL, 4, "0"));
	struct end *client = end_new(NULL, 0, requests->listener->port), *server;
	struct step *resolved = start_connect(client), *connected, *accepted;
	size_t size;

	eventually(resolved->calls);
	assert_true(!resolved->err && resolved->state == MSK_ROUTE_RESOLVED);
	assert_false(pthread_equal(resolved->thread, pthread_self()));
	assert_ok(msk_set_private_data(client->t, "hello", 5));
	connected = start_finalize(client);

	eventually(requests->count);
	server = adopt(requests->children[0]);
	assert_int_equal(state_of(server), MSK_CONNECT_REQUEST);
	assert_memory_equal(msk_get_private_data(server->t, &size), "hello", 5);
	accepted = start_finalize(server);
	eventually(connected->calls && accepted->calls);
	assert_true(!connected->err && !accepted->err && connected->state == MSK_CONNECTED);
	assert_works(client, server);
	assert_true(resolved->calls == 1 && connected->calls == 1 && accepted->calls == 1);
	destroy(requests->listener);
	assert_int_equal(requests->ends, 1);
}

TEST(the_setup_callback_comes_before_messages_and_the_end)
{
	struct end *listener = listen_with(NULL);
	struct pair first = pair_on(listener, NULL), p = pair_begin(listener, NULL);
	struct op *in = ops_new(p.server, 1, 8), *out = ops_new(p.client, 1, 8);
	struct gate *gate = block_worker(first.client, first.server);
	struct step *accepted;

	assert_ok(post_recv(in));
	accepted = start_finalize(p.server);
	assert_ok(job_result(p.connecting));
	assert_ok(msk_wait_send(p.client->t, &out->d));
	destroy(p.client);
	open_gate(gate);
	eventually(p.server->disconnects);
	assert_true(accepted->calls == 1 && !accepted->err && in->ok);
	assert_true(accepted->order < in->order);
}

TEST(a_refusal_comes_after_the_receives_with_its_data)
{
	static const uint8_t too_much[MSK_MAX_REJECT_DATA + 1];
	struct end *listener = listen_with(NULL), *client = dial(listener, NULL), *server;
	struct op *in = ops_new(client, 1, 8);
	struct step *connected;
	size_t size;

	assert_ok(post_recv(in));
	connected = start_finalize(client);
	server = accept_child(listener);
	assert_int_equal(msk_reject(client->t, NULL, 0), EINVAL);
	assert_int_equal(msk_reject(server->t, too_much, sizeof(too_much)), EMSGSIZE);
	assert_ok(msk_reject(server->t, "no", 2));
	assert_int_equal(msk_reject(server->t, NULL, 0), EBUSY);
	assert_int_equal(msk_finalize_accept(server->t), ECANCELED);

	eventually(connected->calls);
	assert_int_equal(connected->err, ECONNREFUSED);
	assert_true(in->failed && in->order < connected->order);
	assert_memory_equal(msk_get_private_data(client->t, &size), "no", 2);
	destroy(client);
	assert_true(connected->calls == 1 && !client->disconnects);
}

TEST(a_destroy_ends_the_step_under_way)
{
	struct end *listener = listen_with(NULL);
	struct end *client = dial(listener, NULL), *early = end_new(NULL, 0, listener->port);
	struct step *connected = start_finalize(client), *resolved = start_connect(early);

	destroy(early);
	assert_true(resolved->calls == 1 && (!resolved->err || resolved->err == ECANCELED));
	accept_child(listener);
	destroy(client);
	assert_true(connected->calls == 1 && connected->err == ECANCELED);
}

TEST(a_start_that_fails_gets_no_callback)
{
	struct end *listener = listen_with(NULL), *client = end_new(NULL, 0, "99999");
	struct step *step = scratch(sizeof(*step));

	assert_int_equal(msk_start_finalize(client->t, step_ended, step), EINVAL);
	assert_int_equal(msk_start_connect(listener->t, step_ended, step), EINVAL);
	assert_int_equal(msk_start_connect(client->t, NULL, NULL), EINVAL);
	assert_int_equal(msk_start_connect(client->t, step_ended, step), EINVAL);
	assert_int_equal(msk_set_request_callback(listener->t, NULL, NULL), EBUSY);
	assert_int_equal(msk_set_request_callback(client->t, NULL, NULL), EINVAL);
	destroy(client);
	assert_int_equal(step->calls, 0);
}

static void accept_at_once(msk_trans_t *listener, msk_trans_t *child, void *accepted)
{
	if (!child)
		return;
	adopt(child);
	if (!msk_finalize_accept(child))
		++*(atomic_int *)accepted;
}

static void finalize_next(msk_trans_t *t, int err, void *step)
{
	if (err || (err = msk_start_finalize(t, step_ended, step)))
		step_ended(t, err, step);
}

TEST(many_at_once_with_callbacks_that_block_or_chain)
{
	enum {
		CLIENTS = 12
	};
	struct end *listener = end_new(NULL, CLIENTS, "0");
	struct step *steps = scratch(CLIENTS * sizeof(*steps));
	atomic_int *accepted = scratch(sizeof(*accepted));

	assert_ok(msk_set_request_callback(listener->t, accept_at_once, accepted));
	bind_listener(listener);
	assert_fails(msk_accept_one(listener->t), EINVAL);
	for (int i = 0; i < CLIENTS; i++)
		assert_ok(msk_start_connect(end_new(NULL, 0, listener->port)->t, finalize_next,
					    &steps[i]));
	eventually(*accepted == CLIENTS);
	for (int i = 0; i < CLIENTS; i++) {
		eventually(steps[i].calls);
		assert_ok(steps[i].err);
	}
}

TEST(disconnect_sends_the_rest_and_keeps_the_transport)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 8, 64 * KIB), *in = ops_new(p.server, 8, 64 * KIB);
	struct op *idle = ops_new(p.client, 1, 8);

	assert_ok(post_recv(idle));
	post_recvs_early(in, 8);
	post_all(post_send, out, 8);
	assert_ok(msk_disconnect(p.client->t));
	assert_int_equal(post_send(idle), EINVAL);
	post_recvs_late(in, 8);
	eventually(p.client->disconnects && p.server->disconnects);
	assert_true(count_ok(out, 8) == 8 && count_ok(in, 8) == 8 && idle->failed);
	assert_ok(msk_disconnect(p.client->t));
	assert_int_equal(state_of(p.client), MSK_CLOSED);
	assert_int_equal(msk_get_reason(p.client->t, NULL), ECANCELED);
	assert_int_equal(msk_get_reason(p.server->t, NULL), ECONNRESET);
}

TEST(disconnect_stops_a_listener_and_spares_its_children)
{
	struct pair p = pair_new(NULL);

	assert_ok(msk_disconnect(p.listener->t));
	assert_fails(msk_accept_one(p.listener->t), ECANCELED);
	assert_int_equal(msk_finalize_connect(dial(p.listener, NULL)->t), ECONNREFUSED);
	assert_works(p.client, p.server);
}

static struct pair lingering_pair(long ms, struct op **out)
{
	struct pair p = pair_with_option(MSK_OPT_LINGER_MS, ms);
	struct end *client = p.client;

	/* More than the sockets hold. */
	*out = ops_new(client, 1, on_verbs() ? 8 : 64 * MIB);
	assert_ok(post_send(*out));
	assert_ok(msk_disconnect(client->t));
	return p;
}

TEST(a_peer_that_takes_nothing_is_reported_after_the_linger)
{
	struct op *out;
	const char *why;
	struct pair p;

	skip_on_iwarp(NO_WAITING);
	p = lingering_pair(100, &out);
	eventually(p.client->disconnects);
	assert_true(out->failed);
	assert_int_equal(msk_get_reason(p.client->t, &why), ETIMEDOUT);
	assert_non_null(strstr(why, "before the peer had taken all"));
}

TEST(a_longer_linger_outlasts_a_slow_peer)
{
	struct op *out, *in;
	struct pair p;

	skip_on_iwarp(NO_WAITING);
	p = lingering_pair(FAR_OFF_MS, &out);
	await_rest();
	pass_time(FAR_OFF_MS / 2);
	in = ops_new(p.server, 1, out->d.size);
	assert_ok(post_recv(in));
	eventually(p.client->disconnects && in->ok);
	assert_int_equal(msk_get_reason(p.client->t, NULL), ECANCELED);
}

TEST(a_client_that_has_left_is_reported_by_callback_after_the_receives)
{
	struct pair p = pair_begin(listen_with(NULL), NULL);
	struct op *in = ops_new(p.server, 1, 8);
	struct step *accepted;

	assert_ok(post_recv(in));
	destroy(p.client);
	/* On verbs only the answer finds out. */
	if (on_verbs())
		await_rest();
	else
		eventually(state_of(p.server) == MSK_ERROR);
	accepted = start_finalize(p.server);
	eventually(accepted->calls);
	assert_true(accepted->err == ECONNRESET && in->failed && in->order < accepted->order);
	assert_int_equal(msk_start_finalize(p.server->t, step_ended, accepted), ECONNRESET);
}
