/* SPDX-License-Identifier: MIT */
/* The application's timer, and msk_check_wait(). */
#include "notes.h"

TEST(a_timer_runs_once_on_the_worker_and_never_early)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.client, 1, 8);
	int64_t start = clock_ms();
	struct note *note = set_timer(p.client, FAR_OFF_MS, NULL);

	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(p.server, 1, 8)));
	eventually(in->ok);
	pass_time(FAR_OFF_MS / 2);
	await_rest();
	assert_int_equal(note->calls, 0);
	pass_time(FAR_OFF_MS / 2);
	eventually(note->calls);
	assert_true(note->at_ms >= start + FAR_OFF_MS && pthread_equal(note->thread, in->thread));
	pass_time(FAR_OFF_MS);
	await_rest();
	assert_int_equal(note->calls, 1);
}

TEST(a_timer_is_replaced_or_cancelled)
{
	struct pair p = pair_new(NULL);
	struct gate *gate = block_worker(p.server, p.client);
	struct note *dropped = set_timer(p.client, 0, NULL), *note;

	set_timer(p.client, FAR_OFF_MS, dropped);
	open_gate(gate);
	await_rest();
	note = in_callback(p.client, NULL, NULL);
	pass_time(FAR_OFF_MS);
	set_timer(p.client, FAR_OFF_MS, dropped);
	assert_ok(msk_set_timer(p.client->t, -1, NULL, NULL));
	pass_time(FAR_OFF_MS);
	await_rest();
	assert_true(!dropped->calls && note->calls == 1);
}

TEST(a_timer_without_delay_runs_before_the_last_callback)
{
	struct pair p = pair_new(NULL);
	struct gate *gate = block_worker(p.server, p.client);
	struct note *note = set_timer(p.client, 0, NULL);
	struct job *job = destroy_in_background(p.client);

	job_await_sleep(job);
	assert_int_equal(note->calls, 0);
	open_gate(gate);
	job_result(job);
	assert_true(note->calls == 1 && note->order < p.client->disconnect_order);
}

static void set_again(struct note *note, msk_trans_t *t)
{
	note->result = msk_set_timer(t, 0, noted, note);
}

TEST(a_timer_that_sets_itself_again_is_never_lost_and_does_not_hold_up_the_end)
{
	struct pair p = pair_new(NULL);
	struct end *ends[] = { lone_client(), dial(p.listener, NULL), p.client, p.listener };

	for (size_t i = 0; i < sizeof(ends) / sizeof(ends[0]); i++) {
		struct note *note = set_timer(ends[i], 0, note_new(set_again, NULL));

		eventually(note->calls > 2);
		destroy(ends[i]);
		assert_int_equal(note->result, EINVAL);
	}
}

TEST(a_timer_that_is_not_due_is_dropped_at_the_end)
{
	struct pair p = pair_new(NULL);
	struct note *note = set_timer(p.server, FAR_OFF_MS, NULL);

	set_timer(p.listener, FAR_OFF_MS, note);
	set_timer(p.client, FAR_OFF_MS, note);
	destroy(p.listener);
	assert_ok(msk_disconnect(p.client->t));
	eventually(p.client->disconnects && p.server->disconnects);
	assert_int_equal(msk_set_timer(p.client->t, 0, noted, note), EINVAL);
	assert_int_equal(msk_set_timer(p.client->t, 1, noted, note), EINVAL);
	assert_ok(msk_set_timer(p.client->t, -1, NULL, NULL));
	pass_time(FAR_OFF_MS);
	await_rest();
	assert_int_equal(note->calls, 0);
}

TEST(a_timer_works_on_a_listener_and_during_setup)
{
	struct requests *requests = listen_by_callback(end_new(NULL, 4, "0"));
	struct end *client = dial(requests->listener, NULL);
	struct step *step = start_finalize(client);
	struct note *note;

	eventually(requests->count);
	in_callback(requests->listener, NULL, NULL);
	in_callback(adopt(requests->children[0]), NULL, NULL);
	note = set_timer(client, 1, NULL);
	eventually(note->calls);
	set_timer(client, 0, note);
	destroy(client);
	assert_true(note->calls == 2 && step->calls && note->order < step->order);
}

TEST(a_timer_before_connecting_fixes_the_worker_but_not_the_provider)
{
	struct end *listener = listen_with(NULL);
	struct end *client = end_new(&(msk_trans_attr_t){ .worker_count = 2 }, 0, listener->port);
	pthread_t worker = worker_of(client);

	assert_ok(msk_set_providers(client->t, "tcp,verbs"));
	assert_ok(msk_set_providers(client->t, on_verbs() ? "verbs" : "tcp"));
	assert_works(client, connect_to(listener, client).server);
	assert_true(pthread_equal(worker, worker_of(client)));
}

static void wait_with_timer_due(struct note *note, msk_trans_t *t)
{
	struct op *in = note->context;

	note->result = msk_set_timer(t, 0, noted, in->context) ?: msk_wait_recv(t, &in->d);
}

TEST(a_timer_is_put_off_while_a_callback_waits)
{
	struct pair p = pair_new(NULL);
	struct note *later = note_new(NULL, NULL), *first;
	struct op *in = ops_new(p.client, 1, 8);

	in->context = later;
	first = set_timer(p.client, 0, note_new(wait_with_timer_due, in));
	await_rest();
	assert_int_equal(later->calls, 0);
	assert_ok(post_send(ops_new(p.server, 1, 8)));
	eventually(later->calls);
	assert_true(first->calls && !first->result);
}

TEST(a_timer_works_in_a_loop)
{
	struct end *client = lone_client();
	msk_loop_t *loop = msk_loop_new(client->t);

	for (int ms = 0; ms < 2; ms++) {
		struct note *note = set_timer(client, ms, NULL);

		assert_int_equal(note->calls, 0);
		run_until(loop, note->calls);
	}
	assert_int_equal(each_thread(NULL, NULL), 0);
	assert_int_equal(msk_check_wait(client->t), ENOTSUP);
	destroy(client);
	assert_ok(msk_loop_destroy(&loop));
}

static void check_wait(struct note *note, msk_trans_t *t)
{
	note->result = msk_check_wait(note->context);
}

TEST(only_the_workers_of_a_transport_may_not_wait_for_it)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .worker_count = 2 });
	struct end *sibling = pair_on(p.listener, NULL).server;

	assert_ok(msk_check_wait(p.server->t));
	assert_int_equal(in_callback(p.server, check_wait, p.server->t)->result, EDEADLK);
	assert_int_equal(in_callback(sibling, check_wait, p.server->t)->result, EDEADLK);
	assert_ok(in_callback(p.client, check_wait, p.server->t)->result);
}

/* The second send is held back for a batch. */
static void send_two_and_block(struct note *note, msk_trans_t *t)
{
	struct op *out = note->context, *in = out->context;

	note->result = post_send(&out[0]) ?: post_send(&out[1]) ?: msk_check_wait(in->end->t);
	note->result = note->result ?: !wait_for(in[1].ok);
}

TEST(a_callback_that_may_wait_has_let_its_sends_go)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 2, 8), *in = ops_new(p.server, 2, 8);

	out->context = in;
	post_all(post_recv, in, 2);
	assert_ok(in_callback(p.client, send_two_and_block, out)->result);
}
