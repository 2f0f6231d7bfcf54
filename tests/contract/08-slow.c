/* SPDX-License-Identifier: MIT */
/* Points 4 and 8: no message is lost, and no connection ended, because one side takes its time. */
#include "harness.h"

/* No machine is so slow that this passes unless the fake clock is moved. */
#define LINGER_MS 60000
#define LONG_AFTER_MS (20 * LINGER_MS)
#define SIZE 1000
/* On tcp this is more than the reader's socket holds, and less than the sender's does. */
#define BURST (on_verbs() ? 16 : 600)
#define SLOW_TAKES 8

static struct pair patient_pair_on(struct end *listener)
{
	struct pair p = { .listener = listener };

	p.client = dial(listener, &(msk_trans_attr_t){ .sq_depth = BURST, .rq_depth = BURST });
	assert_ok(msk_set_option(p.client->t, MSK_OPT_LINGER_MS, LINGER_MS));
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(listener);
	assert_ok(msk_set_option(p.server->t, MSK_OPT_LINGER_MS, LINGER_MS));
	pair_finish(&p);
	return p;
}

/* On tcp the sends have all succeeded when this returns. On verbs they wait for their receives. */
static struct op *send_numbered(struct end *from, int count)
{
	struct op *out = ops_new(from, count, SIZE);

	for (int i = 0; i < count; i++)
		op_fill(&out[i], i);
	post_all(post_send, out, count);
	if (!on_verbs())
		eventually(count_ok(out, count) == count);
	return out;
}

static void take(struct op *in, int number)
{
	assert_ok(msk_wait_recv(in->end->t, &in->d));
	assert_true(in->d.size == SIZE && op_holds(in, SIZE, number));
}

static void assert_slow_reader_gets_all(bool answers)
{
	/* On verbs a send is still pending, and fails if it makes no progress for the linger. */
	long pause = on_verbs() ? LINGER_MS / 5 : 2 * LINGER_MS;
	int count = BURST, descriptors;
	struct pair p = patient_pair_on(listen_with(NULL));
	struct op *in = ops_new(p.server, 1, SIZE), *answer = ops_new(p.server, 1, 8), *out;
	struct job *destroying;

	post_all(post_recv, ops_new(p.client, count, 8), count);
	out = send_numbered(p.client, count);
	descriptors = count_descriptors();
	destroying = destroy_in_background(p.client);
	for (int i = 0; i < count; i++) {
		if (i < SLOW_TAKES) {
			await_rest();
			pass_time(pause);
		} else if (!on_verbs()) {
			eventually(destroying->done);
		}
		take(in, i);
		/* The last answer may find that the connection has ended. */
		if (answers && i < count / 2)
			assert_ok(msk_wait_send(p.server->t, &answer->d));
	}
	job_result(destroying);
	assert_int_equal(count_ok(out, count), count);
	eventually(p.server->disconnects);
	eventually(count_descriptors() <= descriptors);
}

TEST(p08_a_slow_reader_gets_all_and_holds_up_no_destroy)
{
	int descriptors;

	skip_on_iwarp(NO_WAITING);
	descriptors = descriptors_at_rest();
	assert_slow_reader_gets_all(false);
	assert_ok(ledger_close(NULL));
	eventually(!each_thread(NULL, NULL));
	if (!on_verbs())
		eventually(count_descriptors() == descriptors);
}

/* Data that reaches a closed socket draws a reset, which would destroy the rest. */
TEST(p08_a_slow_reader_may_answer_each_message)
{
	skip_on_iwarp(NO_WAITING);
	assert_slow_reader_gets_all(true);
}

TEST(p08_a_message_may_have_more_answers_than_the_queue_holds)
{
	struct pair p = patient_pair_on(listen_with(&(msk_trans_attr_t){ .sq_depth = 2 }));
	struct op *in = ops_new(p.server, 1, SIZE), *answers = ops_new(p.server, 8, 8);
	struct job *destroying;

	skip_on_iwarp(NO_WAITING);
	post_all(post_recv, ops_new(p.client, 16, 8), 16);
	send_numbered(p.client, 3);
	destroying = destroy_in_background(p.client);
	await_rest();
	for (int i = 0; i < 2; i++) {
		take(in, i);
		post_all(post_send, answers, 2);
		for (int j = 2; j < 8; j++) {
			eventually(answers[j - 2].ok == i + 1);
			assert_ok(post_send(&answers[j]));
		}
		eventually(answers[7].ok == i + 1);
	}
	take(in, 2);
	job_result(destroying);
}

/* Only tcp has this deadline. On verbs the message waits at the sender, which is still there. */
TEST(p08_a_long_pause_earns_patience_for_the_next)
{
	struct pair p = patient_pair_on(listen_with(NULL));
	struct op *in = ops_new(p.server, 1, SIZE);

	skip_on_iwarp(NO_WAITING);
	send_numbered(p.client, 3);
	for (int i = 0; i < 2; i++) {
		for (int tick = 0; tick < 6 * (i + 1); tick++) {
			await_rest();
			pass_time(LINGER_MS);
		}
		take(in, i);
		if (i == 0 && !on_verbs())
			destroy(p.client);
	}
}

/* The sender is closing, and much time passes. On verbs, the sends that are left fail meanwhile. */
static void pass_ages(struct job *destroying, void (*pass)(long ms))
{
	await_rest();
	for (int i = 0; i < 8; i++) {
		pass(LONG_AFTER_MS / 8);
		await_rest();
	}
	job_result(destroying);
}

/* On tcp the sender's FIN is stuck behind its messages, and its socket ignores the read. */
TEST(p08_a_read_from_a_sender_that_has_gone_ends)
{
	struct pair p = patient_pair_on(listen_with(&(msk_trans_attr_t){ .use_srq = 1 }));
	struct op *in = ops_new(p.server, 1, SIZE), *out;
	struct job *destroying;

	skip_on_iwarp(NO_WAITING);
	out = send_numbered(p.client, BURST);
	take(in, 0);
	destroying = destroy_in_background(p.client);
	pass_ages(destroying, pass_time);
	/* A device has told of the end by now. */
	if (post_read(in, out))
		assert_true(on_verbs());
	for (int i = 0; i < 20 && !p.server->disconnects; i++) {
		await_rest();
		pass_time(LINGER_MS);
	}
	eventually(p.server->disconnects);
}

ROLE(send_and_leave, port)
{
	msk_trans_attr_t attr = { .node = test_address(), .port = (char *)port };
	static uint8_t bytes[SIZE];
	struct op out = { .d = { .data = bytes, .size = SIZE, .max_size = SIZE } };
	int count = BURST, err;
	msk_trans_t *t;

	err = msk_init(&t, &attr) ?: msk_set_option(t, MSK_OPT_LINGER_MS, 50) ?: msk_connect(t);
	if (err || msk_finalize_connect(t))
		return 2;
	out.d.mr = msk_reg_mr(t, bytes, SIZE, 0);
	for (int i = 0; i < count && !err; i++) {
		op_fill(&out, i);
		err = msk_wait_send(t, &out.d);
	}
	msk_destroy_trans(&t);
	return err ?: msk_dereg_mr(out.d.mr);
}

TEST(p08_messages_outlive_the_process_that_sent_them)
{
	struct end *listener = listen_with(NULL), *server;
	int count = BURST;
	struct op *in;
	pid_t sender;

	skip_on_iwarp(NO_WAITING);
	sender = spawn("send_and_leave", listener->port);
	server = accept_child(listener);
	in = ops_new(server, 1, SIZE);
	assert_ok(msk_set_option(server->t, MSK_OPT_LINGER_MS, LINGER_MS));
	assert_ok(msk_finalize_accept(server->t));
	if (!on_verbs())
		assert_ok(reap(sender));
	for (int i = 0; i < count; i++)
		take(in, i);
	if (on_verbs())
		assert_ok(reap(sender));
}

static void post_again(struct op *op)
{
	if (!op->d.status)
		post_recv(op);
}

/* The post may fail, since on verbs a connection ends as soon as its peer has closed. */
static void keep_taking(struct op *in)
{
	in->hook = post_again;
	post_recv(in);
}

static void assert_all_arrive(struct pair *p, struct op *out, int count, struct op *in)
{
	eventually(p->server->disconnects);
	assert_int_equal(in->ok, count_ok(out, count));
	assert_true(in->ok > 0);
}

TEST(p08_a_blocked_worker_costs_no_message)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .worker_count = 1 });
	struct pair other = pair_on(listener, NULL), p = patient_pair_on(listener);
	struct op *in = ops_new(p.server, 1, SIZE), *out;
	struct job *destroying;
	struct gate *gate;

	skip_on_iwarp(NO_WAITING);
	assert_ok(post_recv(in));
	out = send_numbered(p.client, 4);
	eventually(in->ok);
	destroying = destroy_in_background(p.client);
	await_rest();
	gate = block_worker(other.client, other.server);
	pass_ages(destroying, clock_skip);
	open_gate(gate);
	await_rest();
	keep_taking(in);
	assert_all_arrive(&p, out, 4, in);
}

static void wait_for_another(struct op *op)
{
	op->result = run_wait_recv(op->context);
}

/* Such a worker runs its timers, but puts off the callbacks that would post more receives. */
TEST(p08_a_worker_that_waits_in_a_callback_costs_no_message)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .worker_count = 1 });
	struct pair other = pair_on(listener, NULL), p = patient_pair_on(listener);
	struct op *in = ops_new(p.server, 1, SIZE), *waiter = ops_new(other.server, 2, 8), *out;
	struct op *nudge = ops_new(other.client, 1, 8);

	skip_on_iwarp(NO_WAITING);
	waiter->hook = wait_for_another;
	waiter->context = &waiter[1];
	assert_ok(post_recv(waiter));
	assert_ok(msk_wait_send(other.client->t, &nudge->d));
	eventually(other.server->inside);
	keep_taking(in);
	out = send_numbered(p.client, 4);
	eventually(out->ok);
	pass_ages(destroy_in_background(p.client), pass_time);
	assert_ok(post_send(nudge));
	assert_all_arrive(&p, out, 4, in);
}

TEST(p08_others_that_take_the_shared_receives_cost_no_message)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .use_srq = 1, .rq_depth = 1 });
	struct pair other = pair_on(listener, NULL), p = patient_pair_on(listener);
	struct op *in = ops_new(p.server, 1, SIZE), *out;

	skip_on_iwarp(NO_WAITING);
	assert_works(other.client, other.server);
	assert_ok(post_recv(in));
	out = send_numbered(p.client, 4);
	eventually(in->ok);
	pass_ages(destroy_in_background(p.client), pass_time);
	keep_taking(in);
	assert_all_arrive(&p, out, 4, in);
}

TEST(p08_reads_and_atomics_that_came_before_a_close_are_answered)
{
	struct pair p = pair_with_option(MSK_OPT_LINGER_MS, LINGER_MS);
	size_t size = on_verbs() ? 64 * KIB : 8 * MIB;
	struct op *far = ops_with_access(p.server, 1, size, ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC);
	struct op *near = ops_new(p.client, 2, size), *word = ops_new(p.client, 1, 8);
	msk_rloc_t rloc = op_rloc(far);
	struct gate *gate;

	skip_on_iwarp("an iWARP device has no atomics");
	op_fill(far, 3);
	gate = block_worker(p.client, p.server);
	assert_ok(post_read(&near[0], far));
	assert_ok(post_read(&near[1], far));
	assert_ok(op_posted(word, msk_post_fetch_add(p.client->t, &word->d, &rloc, 0, op_succeeded,
						     op_failed, word)));
	/* A device answers at once, so there is no other way to know that they have come. */
	eventually(on_verbs() ? word->ok : has_arrived(p.server));
	await_rest();
	assert_ok(msk_disconnect(p.server->t));
	open_gate(gate);
	eventually(p.client->disconnects);
	assert_true(count_ok(near, 2) == 2 && op_holds(&near[1], size, 3));
	assert_true(word->ok && op_holds(word, 8, 3));
}

/* The receiver gives a message that has begun only so long, and the rest must not wait. */
TEST(p04_a_message_goes_on_while_its_senders_worker_is_blocked)
{
	struct pair p = pair_new(NULL);
	size_t size = on_verbs() ? MIB : 16 * MIB;
	struct op *in = ops_new(p.server, 1, size), *out = ops_new(p.client, 1, size);

	op_fill(out, 5);
	assert_works(p.client, p.server);
	block_worker(p.server, p.client);
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	eventually(in->ok);
	assert_true(op_holds(in, size, 5));
}

/* The peer refuses the write, which on tcp has succeeded by then. The read is innocent. */
TEST(p08_a_refusal_is_not_blamed_on_a_later_read)
{
	struct pair p = pair_new(NULL);
	struct op *far = ops_with_access(p.server, 1, 8, IBV_ACCESS_REMOTE_READ);
	struct op *near = ops_new(p.client, 2, 8);
	struct gate *gate = block_worker(p.client, p.server);

	assert_ok(post_write(&near[0], far));
	/* A device may have ended the connection already. */
	if (post_read(&near[1], far))
		assert_true(on_verbs());
	await_rest();
	open_gate(gate);
	eventually(p.client->disconnects);
	assert_false(near[1].ok);
	if (near[1].posts)
		assert_int_equal(near[1].d.status, IBV_WC_WR_FLUSH_ERR);
}
