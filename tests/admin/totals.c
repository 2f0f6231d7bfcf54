/* SPDX-License-Identifier: MIT */
/* msk_get_totals(), which needs no socket. */
#include "reader.h"

#define assert_traffic(traffic, count, size)                   \
	do {                                                   \
		assert_int_equal((traffic).operations, count); \
		assert_int_equal((traffic).bytes, size);       \
	} while (0)

static void send_messages(struct pair p, int count, size_t size)
{
	struct op *in = ops_new(p.server, count, size), *out = ops_new(p.client, count, size);

	post_all(post_recv, in, count);
	post_all(post_send, out, count);
	eventually(count_ok(in, count) == count && count_ok(out, count) == count);
}

TEST(totals_tell_the_kinds_apart)
{
	struct pair p = pair_new(NULL);
	struct op *local = ops_new(p.client, 4, 100), *remote = ops_new(p.server, 1, 100);
	bool sees_peer = !on_verbs();
	struct msk_totals client, server;
	msk_rloc_t rloc = op_rloc(remote);

	send_messages(p, 3, 10);
	local[1].d.size = 70;
	assert_ok(post_write(&local[0], remote) ?: post_read(&local[1], remote));
	assert_ok(msk_wait_write(p.client->t, &local[2].d, &rloc));
	assert_ok(op_posted(&local[3], msk_post_flush(p.client->t, &local[3].d, &rloc, op_succeeded,
						      op_failed, &local[3])));
	eventually(local[3].ok);
	client = totals_of(p.client->t);
	server = totals_of(p.server->t);
	assert_traffic(client.sends, 3, 30);
	assert_traffic(client.writes, 2, 200);
	assert_traffic(client.reads, 2, 70);
	assert_traffic(client.receives, 0, 0);
	assert_traffic(client.peer_writes, 0, 0);
	assert_traffic(server.receives, 3, 30);
	assert_traffic(server.sends, 0, 0);
	assert_traffic(server.peer_writes, sees_peer ? 2 : 0, sees_peer ? 200 : 0);
	assert_traffic(server.peer_reads, sees_peer ? 2 : 0, sees_peer ? 71 : 0);
	assert_true(server.established == 1 && !server.ended && !server.errors);
}

TEST(totals_count_atomics)
{
	struct pair p = pair_new(NULL);
	struct op *op, *word;
	msk_rloc_t rloc;

	if (!(msk_get_capabilities(p.client->t) & MSK_CAP_ATOMIC))
		skip_because("the device has no atomics");
	op = ops_new(p.client, 1, 8);
	word = ops_with_access(p.server, 1, 8, ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC);
	rloc = op_rloc(word);
	assert_ok(op_posted(op, msk_post_fetch_add(p.client->t, &op->d, &rloc, 1, op_succeeded,
						   op_failed, op)));
	eventually(op->ok);
	assert_traffic(totals_of(p.client->t).atomics, 1, 8);
	assert_traffic(totals_of(p.client->t).sends, 0, 0);
	assert_int_equal(totals_of(p.server->t).peer_atomics.operations, !on_verbs());
}

TEST(totals_outlive_connections_and_their_listener)
{
	struct msk_totals before = totals_of(NULL), now;
	struct pair first = pair_new(NULL), second = pair_on(first.listener, NULL);
	struct pair stranger = pair_new(NULL);
	msk_trans_t *listener = first.listener->t;

	send_messages(first, 2, 10);
	send_messages(second, 1, 5);
	send_messages(stranger, 1, 1000);
	destroy(first.server);
	destroy(first.client);
	now = totals_of(listener);
	assert_traffic(now.receives, 3, 25);
	assert_true(now.established == 2 && now.ended == 1 && !now.sends.operations);

	msk_ref(listener);
	destroy(first.listener);
	send_messages(second, 1, 5);
	destroy(second.server);
	assert_traffic(totals_of(listener).receives, 4, 30);
	msk_unref(listener);
	now = totals_of(NULL);
	assert_int_equal(now.receives.bytes - before.receives.bytes, 1030);
	assert_int_equal(now.sends.bytes - before.sends.bytes, 1030);
	assert_int_equal(now.established - before.established, 6);
}

TEST(totals_count_failed_and_refused_attempts)
{
	struct end *listener = bind_listener(end_new(NULL, 1, "0"));
	struct end *waiting = dial(listener, NULL), *late = dial(listener, NULL);
	char *directory = admin_start();
	struct job *job = finalize_in_background(waiting);
	uint64_t failed = totals_of(NULL).failed;
	struct end *child;

	eventually(row_of(directory, serial_of(listener))->is.backlog_used == 1);
	assert_int_equal(msk_finalize_connect(late->t), ECONNREFUSED);
	assert_true(totals_of(listener->t).refused == 1 && totals_of(late->t).failed == 1);
	child = accept_child(listener);
	assert_ok(msk_reject(child->t, NULL, 0));
	assert_int_equal(job_result(job), ECONNREFUSED);
	assert_true(totals_of(listener->t).failed == 1 && !totals_of(listener->t).established);
	destroy(end_new(NULL, 0, listener->port));
	assert_int_equal(totals_of(NULL).failed - failed, 3);
}

TEST(totals_have_the_bytes_that_are_registered_now)
{
	static char memory[5000];
	struct pair p = pair_new(NULL);
	uint64_t before = totals_of(NULL).registered_bytes;
	struct ibv_mr *mr = msk_reg_mr(p.server->t, memory, sizeof(memory), 0);

	assert_int_equal(totals_of(NULL).registered_bytes - before, sizeof(memory));
	assert_int_equal(totals_of(p.server->t).registered_bytes, sizeof(memory));
	assert_int_equal(totals_of(p.client->t).registered_bytes, 0);
	assert_ok(msk_dereg_mr(mr));
	assert_int_equal(totals_of(NULL).registered_bytes, before);
	assert_int_equal(totals_of(p.server->t).registered_bytes, 0);
}

TEST(a_stall_on_a_shared_queue_counts_once)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .rq_depth = 1, .use_srq = 1 });
	struct end *sibling = pair_on(p.listener, NULL).server;
	struct op *in = ops_new(p.server, 2, 8);

	assert_ok(msk_set_option(p.server->t, MSK_OPT_NONBLOCK, 1) ?: post_recv(&in[0]));
	assert_int_equal(post_recv(&in[1]), EAGAIN);
	assert_int_equal(totals_of(p.server->t).rq_stalls, 1);
	assert_int_equal(totals_of(sibling->t).rq_stalls, 0);
	assert_int_equal(totals_of(p.listener->t).rq_stalls, 1);
}

TEST(totals_are_of_any_size)
{
	struct pair p = pair_new(NULL);
	uint64_t words[sizeof(struct msk_totals) / 8 + 1];

	send_messages(p, 1, 9);
	memset(words, 0xff, sizeof(words));
	assert_ok(msk_get_totals(p.client->t, (void *)words, 8));
	assert_true(words[0] == 1 && words[1] == UINT64_MAX);
	assert_ok(msk_get_totals(p.client->t, (void *)words, sizeof(words)));
	assert_true(words[1] == 9 && !words[sizeof(words) / 8 - 1]);
	assert_int_equal(msk_get_totals(NULL, NULL, 0), EINVAL);
	assert_int_equal(totals_of(end_new(NULL, 0, "1")->t).sends.operations, 0);
}

#define CHURN 24

static int destroy_all(void *ends)
{
	for (int i = 0; i < CHURN; i++)
		msk_destroy_trans(&((struct end **)ends)[i * 7 % CHURN]->t);
	return 0;
}

/* No traffic passes meanwhile, so a connection that is missed or counted twice would show. */
TEST(totals_are_exact_while_connections_leave)
{
	struct end *listener = listen_with(NULL), *servers[CHURN];
	char *directory = admin_start();
	uint64_t received;
	struct job *job;

	for (int i = 0; i < CHURN; i++) {
		struct pair p = pair_on(listener, NULL);

		send_messages(p, 1, 8);
		servers[i] = p.server;
	}
	received = totals_of(NULL).receives.operations;
	job = job_start(destroy_all, servers);
	for (unsigned int i = 0; !job->done; i++) {
		assert_int_equal(totals_of(NULL).receives.operations, received);
		assert_int_equal(totals_of(listener->t).receives.operations, CHURN);
		if (i % 1024 == 0)
			assert_int_equal(report_of(directory, 0)->totals.receives.operations,
					 received);
	}
	assert_ok(job_result(job));
}

static void block_in_log(int bit, const char *line, void *gate)
{
	wait_at_gate(gate);
}

/* The refusal is logged under the link lock. */
static int post_nothing(void *trans)
{
	return msk_post_send(trans, NULL, NULL, NULL, NULL);
}

static int sum_up(void *totals)
{
	return msk_get_totals(NULL, totals, sizeof(struct msk_totals));
}

static void stop_logging(void *arg)
{
	msk_set_log_callback(NULL, NULL);
}

/* The second pair leaves while the sum waits, and so before it is reached. */
TEST(a_sum_that_waits_for_a_stuck_connection_holds_up_no_other_and_misses_none)
{
	struct pair stuck = pair_new(NULL), other = pair_new(NULL);
	struct msk_totals *totals = scratch(sizeof(*totals));
	struct job *poster, *summer;
	uint64_t received;
	struct gate *gate;

	send_messages(other, 3, 8);
	await_rest();
	received = totals_of(NULL).receives.operations;
	defer(stop_logging, NULL);
	gate = gate_new();
	msk_set_log_callback(block_in_log, gate);
	stuck.client->t->debug = MSK_DEBUG_EVENT;
	poster = job_start(post_nothing, stuck.client->t);
	eventually(gate->entered);
	stuck.client->t->debug = 0;
	summer = job_start(sum_up, totals);
	job_await_sleep(summer);
	job_result(destroy_in_background(other.server));
	assert_false(summer->done);
	open_gate(gate);
	assert_true(job_result(poster) == EINVAL && !job_result(summer));
	assert_int_equal(totals->receives.operations, received);
}
