/* SPDX-License-Identifier: MIT */
/* Point 4: any call from any thread, callbacks included. */
#include "harness.h"

#define POSTERS 4
#define EACH 200

static int send_many(void *ops)
{
	int err = 0;

	for (int i = 0; i < EACH; i++)
		err |= post_send((struct op *)ops + i);
	return err;
}

TEST(p04_many_threads_post)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 8, .rq_depth = POSTERS * EACH });
	struct op *in = ops_new(p.server, POSTERS * EACH, 2);
	struct job *jobs[POSTERS];
	int next[POSTERS] = { 0 };

	post_all(post_recv, in, POSTERS * EACH);
	for (int j = 0; j < POSTERS; j++) {
		struct op *out = ops_new(p.client, EACH, 2);

		for (int i = 0; i < EACH; i++)
			memcpy(out[i].d.data, (uint8_t[]){ (uint8_t)j, (uint8_t)i }, 2);
		jobs[j] = job_start(send_many, out);
	}
	for (int j = 0; j < POSTERS; j++)
		assert_ok(job_result(jobs[j]));
	eventually(count_ok(in, POSTERS * EACH) == POSTERS * EACH);
	for (int i = 0; i < POSTERS * EACH; i++)
		assert_int_equal(in[i].d.data[1], next[in[i].d.data[0]]++);
}

/* The waits are more than the depth, and a receive that is done meanwhile stays undelivered. */
static void wait_in_callback(struct op *op)
{
	struct op *spare = op->context;
	msk_trans_t *t = op->via;

	op->result = msk_wait_recv(t, &spare[0].d);
	for (int i = 0; i < 5; i++)
		op->result |= msk_wait_send(t, &spare[0].d);
	op->result |= op[1].ok;
}

TEST(p04_a_callback_waits)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 2, .rq_depth = 5 });
	struct op *in = ops_new(p.server, 2, 8), *spare = ops_new(p.server, 1, 8);
	struct op *out = ops_new(p.client, 3, 8), *echo = ops_new(p.client, 5, 8);

	skip_on_iwarp(NO_WAITING);
	in[0].hook = wait_in_callback;
	in[0].context = spare;
	op_fill(&out[2], 9);
	post_all(post_recv, echo, 5);
	post_all(post_recv, in, 2);
	post_all(post_send, out, 3);
	eventually(count_ok(in, 2) == 2 && count_ok(echo, 5) == 5);
	assert_ok(in[0].result);
	assert_true(op_holds(&echo[4], 8, 9));
}

static void wait_for_a_message(struct op *op)
{
	struct op *other = op->context;

	op->result = msk_wait_recv(other->end->t, &other->d);
}

static void send_and_wait(struct op *op)
{
	struct op *other = op->context;

	op[1].ok = op[1].posts = 1; /* tells the other callback that this one runs */
	op->result = wait_for(other[-1].ok) ? msk_wait_send(other->end->t, &other->d) : ETIMEDOUT;
}

/* Each of two workers waits for an operation that only the other can finish. */
TEST(p04_two_callbacks_wait_on_each_other)
{
	struct pair a = pair_new(NULL), b = pair_new(NULL);
	struct op *ops[] = { ops_new(a.server, 3, 8), ops_new(b.server, 3, 8) };
	struct op *peer[] = { ops_new(a.client, 2, 8), ops_new(b.client, 2, 8) };

	for (int i = 0; i < 2; i++) {
		ops[i]->hook = send_and_wait;
		ops[i]->context = &ops[!i][2];
		assert_ok(post_recv(ops[i]));
		assert_ok(post_recv(&peer[i][1]));
	}
	for (int i = 0; i < 2; i++)
		assert_ok(post_send(peer[i]));
	eventually(ops[0]->ok && ops[1]->ok && peer[0][1].ok && peer[1][1].ok);
	assert_true(!ops[0]->result && !ops[1]->result);
}

TEST(p04_a_waiting_callback_sees_the_end)
{
	struct pair p = pair_new(NULL);
	struct op *in = ops_new(p.server, 3, 8), *out = ops_new(p.client, 2, 8);

	in[0].hook = wait_for_a_message;
	in[0].context = &in[2];
	post_all(post_recv, in, 2);
	post_all(post_send, out, 2);
	destroy(p.client);
	eventually(p.server->disconnects);
	assert_int_equal(in[0].result, ECONNRESET);
	/* A loop on the state would never end if the deferred message kept it connected. */
	assert_true(in[1].ok && in[1].state == MSK_CLOSING);
}

static void destroy_in_callback(struct op *op)
{
	struct end *victim = op->context;
	msk_trans_t *t = victim->t;

	msk_destroy_trans(&t);
	op->result = t != NULL;
	victim->t = NULL;
}

TEST(p04_a_callback_destroys)
{
	struct pair p = pair_new(NULL), other = pair_new(NULL);
	struct op *in = ops_new(p.server, 4, 8), *out = ops_new(p.client, 3, 8);
	struct end *victims[] = { p.listener, other.client, p.server };

	for (int i = 0; i < 3; i++) {
		in[i].hook = destroy_in_callback;
		in[i].context = victims[i];
	}
	post_all(post_recv, in, 4);
	post_all(post_send, out, 3);
	eventually(p.server->disconnects && p.client->disconnects && other.server->disconnects);
	eventually(other.client->disconnects);
	assert_true(count_ok(in, 3) == 3 && in[3].failed == 1 && !in[2].result);
}

static void connect_in_callback(struct op *op)
{
	msk_trans_t *t = op->context;

	op->result = msk_connect(t) ?: msk_finalize_connect(t);
}

TEST(p04_a_callback_connects)
{
	struct pair p = pair_new(NULL);
	struct end *onward =
		end_new(&(msk_trans_attr_t){ .pd = p.server->t->pd }, 0, p.listener->port);
	struct op *in = ops_new(p.server, 1, 8);
	struct end *child;

	in->hook = connect_in_callback;
	in->context = onward->t;
	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(p.client, 1, 8)));
	child = accept_child(p.listener);
	assert_ok(msk_finalize_accept(child->t));
	eventually(in->ok);
	assert_ok(in->result);
	assert_works(onward, child);
}

TEST(p04_a_blocked_callback_delays_its_worker_only)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .worker_count = 2 });
	struct pair blocked = pair_on(listener, NULL), other = pair_on(listener, NULL), refused;

	block_worker(blocked.client, blocked.server);
	assert_works(other.client, other.server);

	/* With both blocked, setting up still goes on. */
	block_worker(other.client, other.server);
	pair_on(listener, &(msk_trans_attr_t){ .pd = listener->t->pd });
	refused = pair_begin(listener, NULL);
	destroy(refused.server);
	assert_int_equal(job_result(refused.connecting), ECONNREFUSED);
	destroy(listener);
	assert_true(blocked.server->inside && other.server->inside);
}
