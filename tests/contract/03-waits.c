/* SPDX-License-Identifier: MIT */
/* Point 3, where the worker calls back in batches and a thread polls for its own wait. */
#include <stdlib.h>

#include "harness.h"

#define THREADS 4
#define ROUNDS 150

/* With a long spin, a waiting thread is likely to find its completion before it sleeps. */
static struct pair spinning_pair(void)
{
	return pair_with_option(MSK_OPT_SPIN_US, 1000);
}

static int run_wait_send(void *arg)
{
	struct op *op = arg;

	return msk_wait_send(op->end->t, &op->d);
}

static void stay_until_let_go(struct op *op)
{
	atomic_int *stage = op->context;

	*stage = 1;
	if (!wait_for(*stage == 2))
		op->result = ETIMEDOUT;
}

/* Post @op, and hold the worker in its callback until the result is set to 2. */
static atomic_int *send_and_hold(struct op *op)
{
	atomic_int *stage = scratch(sizeof(*stage));

	op->hook = stay_until_let_go;
	op->context = stage;
	assert_ok(post_send(op));
	eventually(*stage == 1);
	return stage;
}

TEST(p03_a_wait_follows_a_send_callback_that_is_running)
{
	struct pair p = spinning_pair();
	struct op *out = ops_new(p.client, 2, 8), *in = ops_new(p.server, 2, 8);
	atomic_int *stage;
	struct job *job;

	post_all(post_recv, in, 2);
	stage = send_and_hold(&out[0]);
	job = job_start(run_wait_send, &out[1]);
	eventually(in[1].ok);
	job_await_sleep(job);
	*stage = 2;
	assert_ok(job_result(job));
	assert_int_equal(out[0].ok, 1);
}

TEST(p03_a_wait_follows_a_send_callback_that_is_held_up)
{
	struct pair p = spinning_pair();
	struct op *out = ops_new(p.client, 2, 8), *in = ops_new(p.server, 2, 8);
	struct gate *gate = block_worker(p.server, p.client);
	struct job *job;

	post_all(post_recv, in, 2);
	assert_ok(post_send(&out[0]));
	job = job_start(run_wait_send, &out[1]);
	job_await_sleep(job);
	open_gate(gate);
	assert_ok(job_result(job));
	assert_int_equal(out[0].ok, 1);
}

struct stale {
	struct op *out;
	size_t size;
};

/* malloc() hands a block that has just been freed to the next caller, who may be the wait. */
static int wait_behind_a_stale_argument(void *arg)
{
	struct stale *stale = arg;
	void *block = malloc(stale->size);
	int err = msk_post_send(stale->out->end->t, &stale->out[0].d, NULL, NULL, block);

	free(block);
	return err ?: run_wait_send(&stale->out[1]);
}

TEST(p03_a_wait_is_not_mistaken_for_a_send_with_the_same_argument)
{
	struct pair p = spinning_pair();
	struct stale *stale = scratch(sizeof(*stale));

	stale->out = ops_new(p.client, 2, 8);
	for (stale->size = 64; stale->size <= 192; stale->size += 16) {
		struct gate *gate = block_worker(p.server, p.client);
		struct op *in = ops_new(p.server, 2, 8);
		struct job *job;

		post_all(post_recv, in, 2);
		job = job_start(wait_behind_a_stale_argument, stale);
		job_await_sleep(job);
		open_gate(gate);
		assert_ok(job_result(job));
		eventually(in[1].ok);
	}
}

/* A device may report an answer before the acknowledgement of its question, so this waits. */
static void answer(struct op *op)
{
	struct op *reply = op->context;
	atomic_int *stage = reply->context;

	op->result = wait_for(*stage == 1) ? post_send(reply) : ETIMEDOUT;
}

static int ask_and_wait(void *arg)
{
	struct op *ops = arg;

	return post_send(&ops[0]) ?: msk_wait_recv(ops[1].end->t, &ops[1].d);
}

TEST(p03_a_wait_for_an_answer_follows_the_callback_of_its_question)
{
	struct pair p = spinning_pair();
	struct op *near = ops_new(p.client, 2, 8), *far = ops_new(p.server, 2, 8);
	atomic_int *stage = scratch(sizeof(*stage));
	struct job *job;

	skip_on_iwarp(NO_WAITING);
	far[0].hook = answer;
	far[0].context = &far[1];
	far[1].context = stage;
	assert_ok(post_recv(&far[0]));
	near[0].hook = stay_until_let_go;
	near[0].context = stage;
	job = job_start(ask_and_wait, near);
	eventually(*stage == 1 && far[1].ok);
	job_await_sleep(job);
	*stage = 2;
	assert_ok(job_result(job));
}

/* Each wait must return after the callback of the send before it. */
static int post_and_wait_in_turn(void *arg)
{
	struct op *ops = arg;
	int err = 0;

	for (int i = 0; !err && i < 2 * ROUNDS; i += 2)
		err = post_send(&ops[i]) ?: run_wait_send(&ops[i + 1]) ?: ops[i].ok != 1;
	return err;
}

TEST(p03_threads_post_and_wait_on_one_connection)
{
	const int count = THREADS * 2 * ROUNDS;
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = THREADS, .rq_depth = count });
	struct op *out = ops_new(p.client, count, 8), *in = ops_new(p.server, count, 8);
	struct job *jobs[THREADS];
	struct msk_counters counters;

	post_all(post_recv, in, count);
	for (int i = 0; i < THREADS; i++)
		jobs[i] = job_start(post_and_wait_in_turn, &out[i * count / THREADS]);
	for (int i = 0; i < THREADS; i++)
		assert_ok(job_result(jobs[i]));
	eventually(count_ok(in, count) == count);
	assert_ok(msk_get_counters(p.client->t, &counters, sizeof(counters)));
	assert_int_equal(counters.stats.tx_pkt, count);
	assert_int_equal(counters.stats.tx_bytes, 8 * count);
}

static void wait_elsewhere(struct op *op)
{
	op->result = run_wait_recv(op->context);
}

/* The messages have left the done list together, and the close goes on while the first waits. */
TEST(p08_the_rest_of_a_batch_comes_before_the_end)
{
	struct pair p = pair_new(NULL), other = pair_on(p.listener, NULL);
	struct op *out = ops_new(p.client, 3, 8), *in = ops_new(p.server, 3, 8);
	struct gate *gate;

	in[0].hook = wait_elsewhere;
	in[0].context = ops_new(other.server, 1, 8);
	post_all(post_recv, in, 3);
	gate = block_worker(other.client, other.server);
	post_all(post_send, out, 3);
	eventually(count_ok(out, 3) == 3);
	open_gate(gate);
	await_rest();
	destroy(p.client);
	eventually(msk_get_reason(p.server->t, NULL));
	await_rest();
	assert_ok(post_send(ops_new(other.client, 1, 8)));
	eventually(p.server->disconnects);
	assert_int_equal(count_ok(in, 3), 3);
	assert_int_equal(in[2].state, MSK_CONNECTED);
}
