/* SPDX-License-Identifier: MIT */
/* Waits, and posts to a full queue, that have a deadline. */
#include "notes.h"

static void set_timeout(struct end *end, enum msk_option option, long ms)
{
	assert_ok(msk_set_option(end->t, option, ms));
}

/* Nothing has been sent, so the shortest timeout is sure to pass. */
static void leave_receive(struct op *in)
{
	set_timeout(in->end, MSK_OPT_RECV_TIMEOUT_MS, 1);
	assert_int_equal(run_wait_recv(in), ETIMEDOUT);
	set_timeout(in->end, MSK_OPT_RECV_TIMEOUT_MS, 0);
}

static void send_filled(struct end *from, size_t size, int seed)
{
	struct op *out = ops_new(from, 1, size);

	op_fill(out, seed);
	assert_ok(msk_wait_send(from->t, &out->d));
}

TEST(timeouts_are_checked_and_inherited)
{
	static const enum msk_option options[] = { MSK_OPT_RECV_TIMEOUT_MS,
						   MSK_OPT_SEND_TIMEOUT_MS };

	for (int i = 0; i < 2; i++) {
		struct pair p = pair_with_option(options[i], FAR_OFF_MS);
		long value;

		assert_ok(msk_get_option(p.server->t, options[i], &value));
		assert_int_equal(value, FAR_OFF_MS);
		assert_ok(msk_get_option(p.server->t, options[!i], &value));
		assert_int_equal(value, 0);
		assert_int_equal(msk_set_option(p.server->t, options[i], -1), EINVAL);
	}
}

TEST(a_receive_that_times_out_costs_neither_the_connection_nor_a_message)
{
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 1, .use_srq = shared });
		struct op *in = ops_new(p.server, 1, 100);
		struct job *job;

		set_timeout(p.server, MSK_OPT_RECV_TIMEOUT_MS, FAR_OFF_MS);
		assert_times_out(job_start(run_wait_recv, in));
		assert_times_out(job_start(run_wait_recv, in));
		job = job_start(run_wait_recv, in);
		job_await_sleep(job);
		send_filled(p.client, 60, 1);
		assert_ok(job_result(job));
		assert_true(in->d.size == 60 && op_holds(in, 60, 1));
		assert_works(p.client, p.server);
	}
}

TEST(a_message_that_comes_between_two_waits_is_kept_even_past_the_end)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .max_recv_sge = 2 });
	struct op *in = ops_new(p.server, 2, 40);
	msk_data_t again[] = { in[0].d, in[1].d };

	ops_chain(in, 2);
	again[0].next = &again[1];
	set_timeout(p.server, MSK_OPT_RECV_TIMEOUT_MS, 1);
	assert_int_equal(msk_wait_n_recv(p.server->t, &in->d, 2), ETIMEDOUT);
	send_filled(p.client, 50, 2);
	destroy(p.client);
	eventually(p.server->disconnects);
	assert_ok(msk_wait_n_recv(p.server->t, again, 2));
	assert_true(again[0].size == 40 && again[1].size == 10 && op_holds(in, 40, 2));
	assert_int_equal(in[1].d.size, 40);
	assert_int_equal(msk_wait_n_recv(p.server->t, again, 2), EINVAL);
}

TEST(receives_that_have_timed_out_keep_their_order)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 3, 8);

	for (int i = 0; i < 3; i++)
		leave_receive(&in[i]);
	send_filled(p.client, 8, 0);
	send_filled(p.client, 8, 1);
	for (int i = 1; i >= 0; i--)
		assert_true(!run_wait_recv(&in[i]) && op_holds(&in[i], 8, i));
	destroy(p.client);
	assert_int_equal(run_wait_recv(&in[2]), ECONNRESET);
}

TEST(a_shared_receive_that_has_timed_out_outlives_its_child)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .use_srq = 1 });
	struct pair first = pair_on(listener, NULL), second = pair_on(listener, NULL);
	struct op *in = ops_new(first.server, 2, 8);

	leave_receive(&in[0]);
	leave_receive(&in[1]);
	destroy(first.server);
	/* After a close, a device's shared receives are counted, which may change their order. */
	send_filled(second.client, 8, 3);
	send_filled(second.client, 8, 3);
	for (int i = 0; i < 2; i++) {
		assert_ok(msk_wait_recv(second.server->t, &in[i].d));
		assert_true(op_holds(&in[i], 8, 3));
	}
}

TEST(a_receive_that_is_never_taken_up_leaves_nothing_behind)
{
	leave_receive(ops_new(pair_new(NULL).server, 1, 8));
	assert_ok(ledger_close(NULL));
	eventually(each_thread(NULL, NULL) == 0);
}

static int run_wait_send(void *arg)
{
	struct op *op = arg;

	return msk_wait_send(op->end->t, &op->d);
}

static struct op *stuck_send(struct end *end)
{
	return ops_new(end, 1, on_verbs() ? 8 : STUCK_SIZE);
}

static void assert_aborted(struct end *end)
{
	assert_reason(end->t, ETIMEDOUT, "MSK_OPT_SEND_TIMEOUT_MS");
	eventually(end->disconnects);
}

TEST(a_send_that_times_out_aborts_the_connection)
{
	struct op *out;
	struct pair p;

	skip_on_iwarp(NO_WAITING);
	p = pair_with_option(MSK_OPT_LINGER_MS, FAR_OFF_MS);
	out = stuck_send(p.client);
	set_timeout(p.client, MSK_OPT_SEND_TIMEOUT_MS, 1);
	assert_int_equal(run_wait_send(out), ETIMEDOUT);
	assert_int_equal(out->d.status, IBV_WC_WR_FLUSH_ERR);
	assert_aborted(p.client);
}

/* The first transfer is in time. The second is behind a send for which there is no receive. */
static void assert_transfer_times_out(int (*wait)(msk_trans_t *, msk_data_t *, msk_rloc_t *),
				      const char *words)
{
	struct pair p = pair_with_option(MSK_OPT_LINGER_MS, FAR_OFF_MS);
	struct op *local = ops_new(p.client, 1, 8), *remote = ops_new(p.server, 1, 8);
	struct op *ahead = stuck_send(p.client);
	msk_rloc_t rloc = op_rloc(remote);

	set_timeout(p.client, MSK_OPT_SEND_TIMEOUT_MS, FAR_OFF_MS);
	assert_ok(wait(p.client->t, &local->d, &rloc));
	/* On tcp a write succeeds before it has been placed. A message comes after it. */
	assert_works(p.client, p.server);

	op_fill(local, 1);
	op_fill(remote, 2);
	assert_ok(post_send(ahead));
	set_timeout(p.client, MSK_OPT_SEND_TIMEOUT_MS, 1);
	assert_int_equal(wait(p.client->t, &local->d, &rloc), ETIMEDOUT);
	assert_non_null(strstr(msk_last_error(), words));
	assert_int_equal(local->d.status, IBV_WC_WR_FLUSH_ERR);
	assert_aborted(p.client);
	assert_int_equal(ahead->failed, 1);
	assert_true(op_holds(local, 8, 1) && op_holds(remote, 8, 2));
}

TEST(a_read_that_times_out_aborts_the_connection)
{
	skip_on_iwarp(NO_WAITING);
	assert_transfer_times_out(msk_wait_read, "cannot finish the read");
}

TEST(a_write_that_times_out_aborts_the_connection)
{
	skip_on_iwarp(NO_WAITING);
	assert_transfer_times_out(msk_wait_write, "cannot finish the write");
}

static int run_post_recv(void *op)
{
	return post_recv(op);
}

TEST(a_receive_times_out_on_a_full_queue_with_nothing_posted)
{
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 1, .use_srq = shared });
		struct op *in = ops_new(p.server, 2, 8);

		set_timeout(p.server, MSK_OPT_RECV_TIMEOUT_MS, FAR_OFF_MS);
		assert_ok(post_recv(&in[0]));
		assert_times_out(job_start(run_post_recv, &in[1]));
		assert_times_out(job_start(run_wait_recv, &in[1]));
		send_filled(p.client, 8, 0);
		eventually(in[0].ok);
		assert_works(p.client, p.server);
	}
}

TEST(a_send_times_out_on_a_full_queue_and_only_a_wait_aborts)
{
	struct op *out;
	struct pair p;

	skip_on_iwarp(NO_WAITING);
	p = pair_new(&(msk_trans_attr_t){ .sq_depth = 1 });
	out = ops_new(p.client, 1, 8);
	set_timeout(p.client, MSK_OPT_SEND_TIMEOUT_MS, 1);
	assert_ok(post_send(stuck_send(p.client)));
	assert_int_equal(post_send(out), ETIMEDOUT);
	assert_ok(msk_get_reason(p.client->t, NULL));
	assert_int_equal(run_wait_send(out), ETIMEDOUT);
	assert_aborted(p.client);
}

static void wait_recv_here(struct note *note, msk_trans_t *t)
{
	note->result = run_wait_recv(note->context);
}

static void wait_send_here(struct note *note, msk_trans_t *t)
{
	note->result = run_wait_send(note->context);
}

TEST(a_receive_times_out_in_a_callback_and_any_thread_takes_it_up)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 2, 8);
	struct note *note;

	set_timeout(p.server, MSK_OPT_RECV_TIMEOUT_MS, 1);
	assert_int_equal(in_callback(p.server, wait_recv_here, &in[0])->result, ETIMEDOUT);
	leave_receive(&in[1]);
	send_filled(p.client, 8, 4);
	assert_true(!run_wait_recv(&in[0]) && op_holds(&in[0], 8, 4));

	set_timeout(p.server, MSK_OPT_RECV_TIMEOUT_MS, FAR_OFF_MS);
	note = set_timer(p.server, 0, note_new(wait_recv_here, &in[1]));
	await_rest();
	send_filled(p.client, 8, 5);
	eventually(note->calls);
	assert_true(!note->result && op_holds(&in[1], 8, 5));
	pass_time(FAR_OFF_MS);
}

TEST(a_send_times_out_in_a_callback)
{
	struct pair p;

	skip_on_iwarp(NO_WAITING);
	p = pair_with_option(MSK_OPT_LINGER_MS, FAR_OFF_MS);
	set_timeout(p.client, MSK_OPT_SEND_TIMEOUT_MS, 1);
	assert_int_equal(in_callback(p.client, wait_send_here, stuck_send(p.client))->result,
			 ETIMEDOUT);
	assert_aborted(p.client);
}

TEST(a_receive_that_has_timed_out_is_not_taken_up_from_a_later_region)
{
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .use_srq = shared });
		struct op *in = ops_new(p.server, 1, 8), *behind = ops_new(p.server, 1, 8);
		int err;

		leave_receive(in);
		assert_ok(post_recv(behind));
		send_filled(p.client, 8, 6);
		send_filled(p.client, 8, 7);
		eventually(behind->ok);

		/* The memory is the caller's again, and comes back as a new buffer. */
		assert_ok(ops_dereg(in));
		memset(in->d.data, 0, 8);
		in->d.mr = msk_reg_mr(p.server->t, in->d.data, 8, ALL_ACCESS);
		set_timeout(p.server, MSK_OPT_RECV_TIMEOUT_MS, 1);
		err = run_wait_recv(in);
		assert_ok(msk_dereg_mr(in->d.mr));
		assert_int_equal(err, ETIMEDOUT);
	}
}
