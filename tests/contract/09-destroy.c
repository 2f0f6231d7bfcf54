/* SPDX-License-Identifier: MIT */
/* Point 9: destroy. */
#include "harness.h"

TEST(p09_harmless_on_null)
{
	msk_trans_t *t = NULL;

	msk_destroy_trans(NULL);
	msk_destroy_trans(&t);
	assert_null(t);
}

static void post_garbage(struct op *op)
{
	msk_data_t *garbage = (msk_data_t *)8;

	op->result = msk_post_recv(op->via, garbage, NULL, NULL, NULL) == EINVAL &&
		     msk_wait_send(op->via, garbage) == EINVAL;
}

TEST(p09_posts_are_refused_unread)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, 8);

	in->hook = post_garbage;
	assert_ok(post_recv(in));
	destroy(p.server);
	assert_true(in->failed && in->state == MSK_CLOSING && in->result);
	assert_int_equal(p.server->disconnects, 1);
}

TEST(p09_sends_go_out_first)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 24, 512 * KIB), *in = ops_new(p.server, 24, 512 * KIB);

	op_fill(&out[23], 3);
	post_all(post_recv, in, 24);
	/* Unread input makes a careless close reset the connection. */
	if (!on_iwarp_device())
		assert_ok(post_send(ops_new(p.server, 1, 100 * KIB)));
	post_all(post_send, out, 24);
	destroy(p.client);
	assert_int_equal(count_ok(out, 24), 24);
	eventually(p.server->disconnects);
	assert_int_equal(count_ok(in, 24), 24);
	assert_true(op_holds(&in[23], 512 * KIB, 3));
}

/* It takes well over the limit in all, but never that long without progress. */
TEST(p09_a_slow_peer_gets_everything)
{
	struct pair p = pair_with_option(MSK_OPT_LINGER_MS, FAR_OFF_MS);
	struct op *out = ops_new(p.client, 16, MIB), *in = ops_new(p.server, 1, MIB);
	struct job *destroying;

	skip_on_iwarp(NO_WAITING);
	post_all(post_send, out, 16);
	destroying = destroy_in_background(p.client);
	job_await_sleep(destroying);
	for (int i = 0; i < 16; i++) {
		pass_time(FAR_OFF_MS / 5);
		assert_ok(msk_wait_recv(p.server->t, &in->d));
	}
	job_result(destroying);
	assert_int_equal(count_ok(out, 16), 16);
}

TEST(p09_a_stuck_peer_is_given_up)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, MIB);

	skip_on_iwarp(NO_WAITING);
	for (int i = 0; i < 50; i++)
		assert_ok(post_send(out));
	job_result_after_linger(destroy_in_background(p.client));
	assert_true(out->failed > 0 && out->ok + out->failed == 50);
	/* On tcp the server now waits for receives for what has arrived. */
	pass_time_until_told(p.server);
}

TEST(p09_returns_after_the_last_callback)
{
	struct pair p = pair_new(NULL);
	struct gate *gate = block_worker(p.client, p.server);
	struct job *destroying = destroy_in_background(p.server);

	job_await_sleep(destroying);
	assert_int_equal(p.server->disconnects, 0);
	open_gate(gate);
	job_result(destroying);
	assert_int_equal(p.server->disconnects, 1);
}

static void destroy_again(struct end *end)
{
	msk_trans_t *t = end->t;

	msk_destroy_trans(&t);
}

static void destroy_and_forget(struct end *end)
{
	destroy_again(end);
	destroy(end);
}

TEST(p09_during_another_destroy)
{
	const msk_trans_attr_t attr = { .destroy_on_disconnect = 1 };
	struct pair p = pair_begin(listen_with(&attr), &attr);

	p.client->on_disconnect = destroy_again;
	p.server->on_disconnect = destroy_and_forget;
	pair_finish(&p);
	destroy(p.client);
	eventually(p.server->disconnects);
}

static void destroy_on_another_thread(struct end *end)
{
	static struct end copy;

	copy.t = end->t;
	end->t = NULL;
	end->context = destroy_in_background(&copy);
}

/* As NFS-Ganesha does. */
TEST(p09_from_a_thread_that_the_disconnect_callback_starts)
{
	struct end *listener = listen_with(NULL);

	for (int i = 0; i < 10; i++) {
		struct pair p = pair_begin(listener, NULL);

		p.server->on_disconnect = destroy_on_another_thread;
		pair_finish(&p);
		destroy(p.client);
		eventually(p.server->disconnects);
		assert_ok(job_result(p.server->context));
	}
}

TEST(p09_both_sides_at_once)
{
	struct end *listener = listen_with(NULL);

	for (int i = 0; i < 10; i++) {
		struct pair p = pair_on(listener, NULL);
		struct job *other = destroy_in_background(p.server);

		destroy(p.client);
		job_result(other);
		assert_true(p.client->disconnects == 1 && p.server->disconnects == 1);
	}
}

static int run_wait(void *op)
{
	return msk_wait_recv(((struct op *)op)->via, &((struct op *)op)->d);
}

TEST(p09_wakes_blocked_threads)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 1, 8);
	struct job *jobs[3];

	in->via = p.server->t;
	jobs[0] = job_start(run_wait, in);
	jobs[1] = job_start(run_accept, p.listener->t);
	jobs[2] = job_start(run_accept, p.listener->t);
	for (int i = 0; i < 3; i++)
		job_await_sleep(jobs[i]);
	destroy(p.listener);
	destroy(p.server);
	for (int i = 0; i < 3; i++)
		assert_int_equal(job_result(jobs[i]), ECANCELED);
}

static int count_done(struct job **jobs, int count)
{
	int done = 0;

	for (int i = 0; i < count; i++)
		done += jobs[i]->done;
	return done;
}

TEST(p09_children_outlive_their_listener)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .server = 1 });
	struct pair connected = pair_on(listener, NULL), begun = pair_begin(listener, NULL);
	struct job *connecting[2];

	/* The backlog has one place. Once either request is refused, the other is waiting there. */
	for (int i = 0; i < 2; i++)
		connecting[i] = finalize_in_background(dial(listener, NULL));
	eventually(count_done(connecting, 2));
	await_rest();
	assert_int_equal(count_done(connecting, 2), 1);
	destroy(listener);
	for (int i = 0; i < 2; i++)
		assert_int_equal(job_result(connecting[i]), ECONNREFUSED);
	pair_finish(&begun);
	assert_works(connected.client, connected.server);
	assert_works(begun.server, begun.client);
}

TEST(p09_a_full_backlog_refuses)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .server = 2 });
	struct job *jobs[6];
	int refused = 0;

	for (int i = 0; i < 6; i++)
		jobs[i] = finalize_in_background(dial(listener, NULL));
	eventually(count_done(jobs, 6) == 4);
	for (int i = 0; i < 2; i++)
		assert_ok(msk_finalize_accept(accept_child(listener)->t));
	for (int i = 0; i < 6; i++) {
		refused += job_result(jobs[i]) == ECONNREFUSED;
		assert_true(!jobs[i]->result || jobs[i]->result == ECONNREFUSED);
	}
	assert_int_equal(refused, 4);
}
