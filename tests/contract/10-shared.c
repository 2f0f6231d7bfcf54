/* SPDX-License-Identifier: MIT */
/* Point 10: shared receives. */
#include <signal.h>

#include "harness.h"

#define DEPTH 4

static struct end *listen_shared(int workers)
{
	return listen_with(
		&(msk_trans_attr_t){ .use_srq = 1, .rq_depth = DEPTH, .worker_count = workers });
}

/* Each of the buffers takes one message from @p's client. */
static void assert_all_serve(struct pair *p, struct op *in)
{
	int before = count_ok(in, DEPTH);

	post_all(post_send, ops_new(p->client, DEPTH, 8), DEPTH);
	pass_time_until(count_ok(in, DEPTH) == before + DEPTH);
	for (int i = 0; i < DEPTH; i++)
		assert_true(in[i].via == p->server->t && in[i].d.size == 8 && !in[i].failed);
}

TEST(p10_buffers_belong_to_the_domain)
{
	struct end *listener = listen_shared(2);
	struct pair first = pair_begin(listener, NULL), second;
	struct op *in = ops_new(first.server, DEPTH, 64);

	assert_true(listener->t->srq && first.server->t->srq && !first.client->t->srq);
	post_all(post_recv, in, DEPTH);
	msk_getpd(first.server->t)->private = in;
	pair_finish(&first);
	destroy(first.server);
	assert_int_equal(count_failed(in, DEPTH), 0);

	second = pair_on(listener, NULL);
	assert_ptr_equal(msk_getpd(second.server->t)->private, in);
	assert_non_null(msk_getpd(second.server->t)->srq);
	assert_all_serve(&second, in);
}

static void count_and_repost(struct op *op)
{
	struct end *end = op->via->private_data;
	int *next = end->context;

	if (op->d.status)
		return;
	if (!op_holds(op, 16, (*next)++))
		end->breaches++;
	op_posted(op, msk_post_recv(op->via, &op->d, op_succeeded, op_failed, op));
}

TEST(p10_more_senders_than_buffers)
{
	struct end *listener = listen_shared(3);
	struct op *in = NULL, *out[6];

	skip_on_iwarp(NO_WAITING);
	for (int i = 0; i < 6; i++) {
		struct pair p = pair_on(listener, NULL);

		p.server->context = scratch(sizeof(int));
		in = in ?: ops_new(p.server, DEPTH, 16);
		out[i] = ops_new(p.client, 50, 16);
		for (int j = 0; j < 50; j++)
			op_fill(&out[i][j], j);
		post_all(post_send, out[i], 50);
	}
	for (int i = 0; i < DEPTH; i++)
		in[i].hook = count_and_repost;
	post_all(post_recv, in, DEPTH);
	eventually(count_ok(in, DEPTH) == 300);
}

TEST(p10_an_empty_buffer_takes_an_empty_message)
{
	struct pair p = pair_on(listen_shared(1), NULL);
	struct op *in = ops_new(p.server, 1, 0);

	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(p.client, 1, 0)));
	eventually(in->ok);
}

TEST(p10_an_oversized_message_takes_no_buffer)
{
	struct end *listener = listen_shared(1);
	struct pair bystander = pair_on(listener, NULL);
	struct op *in = ops_new(bystander.server, DEPTH, 64);

	post_all(post_recv, in, DEPTH);
	for (int i = 0; i < 2 * DEPTH; i++) {
		struct pair p = pair_on(listener, NULL);

		assert_ok(post_send(ops_new(p.client, 1, 65)));
		eventually(p.server->disconnects && p.client->disconnects);
	}
	assert_all_serve(&bystander, in);
}

/* Another thread, or a device, is writing it. */
static __attribute__((no_sanitize("thread"))) bool any_begun(const struct op *in)
{
	for (int i = 0; i < DEPTH; i++)
		if (*(volatile uint8_t *)in[i].d.data)
			return true;
	return false;
}

static __attribute__((no_sanitize("thread"))) void forget_begun(struct op *in)
{
	for (int i = 0; i < DEPTH; i++)
		*(volatile uint8_t *)in[i].d.data = 0;
}

static void repost_quietly(struct op *op)
{
	if (op->d.size > 8 && !op->d.status)
		op_posted(op, msk_post_recv(op->via, &op->d, op_succeeded, op_failed, op));
}

TEST(p10_a_sender_killed_in_mid_message_takes_no_buffer)
{
	struct end *listener = listen_shared(1);
	struct pair p = pair_on(listener, NULL);
	struct op *in = ops_new(p.server, DEPTH, 16 * MIB);

	for (int i = 0; i < DEPTH; i++)
		in[i].hook = repost_quietly;
	post_all(post_recv, in, DEPTH);
	for (int i = 0; i < DEPTH - 1; i++) {
		pid_t peer = spawn("flood", listener->port);
		struct end *child = accept_child(listener);

		assert_ok(msk_finalize_accept(child->t));
		eventually(any_begun(in));
		kill(peer, SIGKILL);
		eventually(child->disconnects);
		destroy(child);
		forget_begun(in);
	}
	assert_all_serve(&p, in);
}

TEST(p10_posting_through_a_closed_child)
{
	struct end *listener = listen_shared(1);
	struct pair closed = pair_on(listener, NULL), p = pair_on(listener, NULL);
	struct op *in = ops_new(closed.server, DEPTH + 1, 64);

	destroy(closed.client);
	eventually(closed.server->disconnects);
	post_all(post_recv, in, DEPTH + 1);
	/* On iWARP the last message must not come before its buffer has left the backlog. */
	for (int i = 1; i <= DEPTH + 1; i++) {
		assert_ok(post_send(ops_new(p.client, 1, 8)));
		eventually(count_ok(in, DEPTH + 1) == i);
	}
	for (int i = 0; i <= DEPTH; i++)
		assert_true(in[i].ok == 1 && in[i].via == p.server->t && in[i].d.size == 8);
	assert_int_equal(count_failed(in, DEPTH + 1), 0);
}

TEST(p10_the_last_destroy_fails_what_is_left)
{
	for (int listener_last = 0; listener_last < 2; listener_last++) {
		struct pair p = pair_on(listen_shared(1), NULL);
		struct end *last = listener_last ? p.listener : p.server;
		struct op *in = ops_new(p.server, DEPTH, 64);
		msk_trans_t *t = last->t;

		post_all(post_recv, in, DEPTH);
		destroy(listener_last ? p.server : p.listener);
		assert_int_equal(count_failed(in, DEPTH), 0);
		destroy(last);
		for (int i = 0; i < DEPTH; i++)
			assert_true(in[i].failed == 1 && in[i].via == t);
	}
}

static void wait_twice(struct op *op)
{
	op[1].result = msk_wait_recv(op->via, &op[1].d);
	op->result = msk_wait_send(op->via, &op->d);
}

/* It would outlast the client, and keep the child from ever being destroyed. */
TEST(p10_a_callback_may_not_wait_for_one)
{
	struct pair p = pair_on(listen_shared(1), NULL);
	struct op *in = ops_new(p.server, 2, 8), *echo = ops_new(p.client, 1, 8);

	in->hook = wait_twice;
	assert_ok(post_recv(echo));
	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(p.client, 1, 8)));
	eventually(in->ok && echo->ok);
	assert_int_equal(in[1].result, EDEADLK);
	assert_ok(in->result);
}

TEST(p10_a_thread_may_wait_for_one)
{
	struct pair p = pair_on(listen_shared(1), NULL);
	struct op *in = ops_new(p.server, 1, 8), *out = ops_new(p.client, 1, 8);
	struct job *job = job_start(run_wait_recv, in);

	job_await_sleep(job);
	op_fill(out, 3);
	assert_ok(post_send(out));
	assert_ok(job_result(job));
	assert_true(op_holds(in, 8, 3));
}

/* The receive belongs to the domain, so the reason of the connection must not become its result. */
TEST(p10_a_thread_that_waits_for_one_outlasts_its_connection)
{
	struct pair p = pair_on(listen_shared(1), NULL);
	struct job *job = job_start(run_wait_recv, ops_new(p.server, 1, 8));

	job_await_sleep(job);
	destroy(p.client);
	eventually(p.server->disconnects);
	assert_int_equal(msk_get_reason(p.server->t, NULL), ECONNRESET);
	destroy(p.listener);
	job_await_sleep(job);
	destroy(p.server);
	assert_int_equal(job_result(job), ECANCELED);
}

TEST(p10_a_deregistered_buffer_fails)
{
	struct end *listener = listen_shared(1);
	struct pair unlucky = pair_on(listener, NULL), p = pair_on(listener, NULL);
	struct op *gone = ops_new(p.server, 1, 64), *in = ops_new(p.server, DEPTH, 64);
	struct op *out = ops_new(unlucky.client, 1, 8);

	assert_ok(post_recv(gone));
	assert_ok(ops_dereg(gone));
	op_fill(out, 1);
	assert_ok(post_send(out));
	eventually(gone->failed && unlucky.server->disconnects);
	assert_int_equal(gone->d.data[0], 0);
	post_all(post_recv, in, DEPTH);
	assert_all_serve(&p, in);
}
