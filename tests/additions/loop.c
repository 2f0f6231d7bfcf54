/* SPDX-License-Identifier: MIT */
/* The mode without threads. */
#include "steps.h"

/* A listener and a client on one loop. */
struct world {
	msk_loop_t *loop;
	struct end *listener, *client, *server;
};

static struct world world_new(const msk_trans_attr_t *attr)
{
	struct world w = { .listener = end_new(attr, 4, "0") };
	struct step *resolved, *connected, *accepted;
	struct requests *requests;

	w.loop = msk_loop_new(w.listener->t);
	assert_non_null(w.loop);
	requests = listen_by_callback(w.listener);
	w.client = end_new(&(msk_trans_attr_t){ .pd = w.listener->t->pd, .sq_depth = 4 }, 0,
			   w.listener->port);
	resolved = start_connect(w.client);
	run_until(w.loop, resolved->calls);
	connected = start_finalize(w.client);
	run_until(w.loop, requests->count);
	w.server = adopt(requests->children[0]);
	accepted = start_finalize(w.server);
	run_until(w.loop, connected->calls && accepted->calls);
	assert_true(!connected->err && !accepted->err);
	return w;
}

static void world_end(struct world *w)
{
	destroy(w->client);
	destroy(w->server);
	assert_int_equal(msk_loop_destroy(&w->loop), EBUSY);
	destroy(w->listener);
	assert_ok(msk_loop_destroy(&w->loop));
	assert_null(w->loop);
	assert_true(w->client->disconnects && w->server->disconnects);
}

static void exchange(struct world *w, size_t size)
{
	struct op *in = ops_new(w->server, 4, size), *out = ops_new(w->client, 4, size);

	op_fill(&out[3], 3);
	post_recvs_early(in, 4);
	post_all(post_send, out, 4);
	assert_int_equal(post_send(out), EAGAIN);
	post_recvs_late(in, 4);
	run_until(w->loop, in[3].ok && out[3].ok);
	assert_true(op_holds(&in[3], size, 3));
	assert_true(pthread_equal(in[3].thread, pthread_self()));
}

TEST(a_loop_does_it_all_without_threads)
{
	struct world w;

	eventually(each_thread(NULL, NULL) == 0);
	w = world_new(&(msk_trans_attr_t){ .worker_count = 3 });
	for (int i = 0; i < 30; i++)
		exchange(&w, 8);
	exchange(&w, 2 * MIB);
	assert_int_equal(each_thread(NULL, NULL), 0);
	world_end(&w);
}

TEST(a_loop_serves_shared_receives)
{
	struct world w = world_new(&(msk_trans_attr_t){ .use_srq = 1, .rq_depth = 4 });
	struct op *left = ops_new(w.server, 1, 8);

	exchange(&w, 100);
	assert_ok(post_recv(left));
	world_end(&w);
	assert_true(left->failed);
}

/* Run it until it has stayed unreadable for @ms, which must come about. */
static void run_until_idle(msk_loop_t *loop, int ms)
{
	int runs = 0;

	while (readable(loop, ms) && ++runs < 100)
		assert_ok(msk_loop_run(loop));
	assert_true(runs < 100);
}

TEST(an_idle_loop_is_not_readable)
{
	struct world w = world_new(NULL);

	exchange(&w, 8);
	run_until_idle(w.loop, 200);
	world_end(&w);
}

static void run_inside(struct op *op)
{
	op->result = msk_loop_run(op->context);
}

TEST(calls_that_wait_are_refused_on_a_loop)
{
	struct world w = world_new(NULL);
	struct end *late = end_new(&(msk_trans_attr_t){ .pd = w.listener->t->pd }, 0, "1");
	struct op *op = ops_new(w.client, 1, 8);
	msk_rloc_t nowhere = { 0 };

	assert_int_equal(msk_wait_send(w.client->t, &op->d), ENOTSUP);
	assert_int_equal(msk_connect(late->t), ENOTSUP);
	assert_int_equal(msk_finalize_connect(late->t), ENOTSUP);
	assert_fails(msk_accept_one(w.listener->t), ENOTSUP);
	assert_fails(msk_loop_new(late->t), EBUSY);
	assert_fails(msk_loop_new(listen_with(NULL)->t), EBUSY);
	destroy(late);

	op->hook = run_inside;
	op->context = w.loop;
	op->d.size = 0;
	assert_ok(op_posted(
		op, msk_post_write(w.client->t, &op->d, &nowhere, op_succeeded, op_failed, op)));
	run_until(w.loop, op->ok);
	assert_int_equal(op->result, EBUSY);
	world_end(&w);
}

static int run_send(void *op)
{
	return post_send(op);
}

TEST(another_threads_post_wakes_the_loop)
{
	struct world w = world_new(NULL);
	struct op *in = ops_new(w.server, 1, 8), *out = ops_new(w.client, 1, 8);

	assert_ok(post_recv(in));
	/* From here on, only the post can make the descriptor readable. */
	run_until_idle(w.loop, 0);
	assert_ok(job_result(job_start(run_send, out)));
	run_until(w.loop, in->ok && out->ok);
	world_end(&w);
}

TEST(a_step_cancelled_before_its_callback_has_failed)
{
	struct world w = world_new(NULL);
	struct end *late = end_new(&(msk_trans_attr_t){ .pd = w.listener->t->pd }, 0, "1");
	struct step *resolved = start_connect(late);

	destroy(late);
	run_until(w.loop, resolved->calls);
	assert_int_equal(resolved->err, ECANCELED);
	world_end(&w);
}
