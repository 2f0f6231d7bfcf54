/* SPDX-License-Identifier: MIT */
/* The worker calls back many requests for one hold of its lock. A program must not see that. */
#include "harness.h"

#define DEPTH 4
#define SIZE 8

/* DEPTH requests fill a queue and complete together. Each callback stays until it is let go. */
struct batch {
	struct op *ops; /* those, and DEPTH more */
	int (*post)(struct op *op);
	int posted;
	atomic_int begun, let_go;
	struct msk_stats seen[DEPTH];
};

static void stay_until_let_go(struct op *op)
{
	struct batch *batch = op->context;
	int index = batch->begun;

	batch->seen[index] = op->via->stats;
	batch->begun++;
	if (!wait_for(batch->let_go > index))
		op->result = ETIMEDOUT;
}

static struct batch *batch_new(struct end *end, int (*post)(struct op *op))
{
	struct batch *batch = scratch(sizeof(*batch));

	batch->ops = ops_new(end, 2 * DEPTH, SIZE);
	batch->post = post;
	for (int i = 0; i < DEPTH; i++) {
		batch->ops[i].hook = stay_until_let_go;
		batch->ops[i].context = batch;
	}
	return batch;
}

static struct batch *batch_of_sends(void)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = DEPTH });
	struct batch *batch = batch_new(p.client, post_send);
	struct gate *gate = block_worker(p.server, p.client);

	post_all(post_recv, ops_new(p.server, 2 * DEPTH, SIZE), 2 * DEPTH);
	post_all(post_send, batch->ops, DEPTH);
	await_rest();
	open_gate(gate);
	return batch;
}

static struct batch *batch_of_receives(bool shared)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = DEPTH, .use_srq = shared });
	struct batch *batch = batch_new(p.server, post_recv);
	struct gate *gate = block_worker(p.client, p.server);
	struct op *out = ops_new(p.client, DEPTH, SIZE);

	post_all(post_recv, batch->ops, DEPTH);
	post_all(post_send, out, DEPTH);
	await_rest();
	open_gate(gate);
	return batch;
}

static int post_next(void *arg)
{
	struct batch *batch = arg;

	return batch->post(&batch->ops[DEPTH + batch->posted++]);
}

/* A thread that is paced by a full queue may rely on this, with a ring of one buffer more. */
static void assert_each_callback_frees_one_slot(struct batch *batch)
{
	eventually(batch->begun == 1);
	assert_ok(post_next(batch));
	for (int i = 1; i < DEPTH; i++) {
		struct job *job = job_start(post_next, batch);

		job_await_sleep(job);
		batch->let_go++;
		assert_ok(job_result(job));
		eventually(batch->begun == i + 1);
	}
	batch->let_go++;
	eventually(count_ok(batch->ops, DEPTH) == DEPTH);
}

TEST(p05_each_callback_frees_one_slot_for_a_send)
{
	assert_each_callback_frees_one_slot(batch_of_sends());
}

TEST(p05_each_callback_frees_one_slot_for_a_receive)
{
	assert_each_callback_frees_one_slot(batch_of_receives(false));
}

TEST(p05_each_callback_frees_one_slot_for_a_shared_receive)
{
	assert_each_callback_frees_one_slot(batch_of_receives(true));
}

static void assert_counted(const struct msk_stats *stats, bool sends, int count)
{
	/* The message that blocked the worker is among those received. */
	assert_int_equal(sends ? stats->tx_pkt : stats->rx_pkt - 1, count);
	if (sends)
		assert_int_equal(stats->tx_bytes, count * SIZE);
}

static void assert_counters_follow_the_callbacks(struct batch *batch, bool sends)
{
	struct msk_counters counters;

	for (int i = 1; i <= DEPTH; i++) {
		eventually(batch->begun == i);
		assert_ok(msk_get_counters(batch->ops->end->t, &counters, sizeof(counters)));
		assert_counted(&counters.stats, sends, i);
		assert_counted(&batch->seen[i - 1], sends, i);
		batch->let_go++;
	}
	eventually(count_ok(batch->ops, DEPTH) == DEPTH);
}

TEST(p03_the_counters_follow_the_callbacks_of_sends)
{
	assert_counters_follow_the_callbacks(batch_of_sends(), true);
}

TEST(p03_the_counters_follow_the_callbacks_of_receives)
{
	assert_counters_follow_the_callbacks(batch_of_receives(false), false);
}
