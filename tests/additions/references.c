/* SPDX-License-Identifier: MIT */
/* References, and the gone callback. */
#include "notes.h"

static msk_trans_t *destroy_but_keep(struct end *end)
{
	msk_trans_t *t = end->t;

	msk_ref(t);
	destroy(end);
	return t;
}

TEST(the_gone_callback_is_the_last_and_a_destroy_waits_for_it)
{
	struct pair p = pair_new(NULL);
	struct note *gone = on_gone(p.client, NULL);
	struct op *in = ops_new(p.client, 1, 8);

	assert_ok(post_recv(in));
	destroy(p.client);
	assert_int_equal(gone->calls, 1);
	assert_true(in->failed && p.client->disconnects);
	assert_true(gone->order > p.client->disconnect_order);
}

TEST(the_gone_callback_runs_for_every_kind_of_transport_and_is_not_inherited)
{
	struct end *listener = listen_with(NULL);
	struct note *listener_gone = on_gone(listener, NULL);
	struct pair p = pair_begin(listener, NULL);
	struct end *ends[] = { lone_client(), end_new(NULL, 1, "0"), dial(listener, NULL),
			       p.server };

	destroy(pair_on(listener, NULL).server);
	for (size_t i = 0; i < sizeof(ends) / sizeof(ends[0]); i++) {
		struct note *gone = on_gone(ends[i], NULL);

		destroy(ends[i]);
		assert_int_equal(gone->calls, 1);
	}
	assert_int_not_equal(job_result(p.connecting), 0);
	assert_int_equal(listener_gone->calls, 0);
	destroy(listener);
	assert_int_equal(listener_gone->calls, 1);
}

TEST(the_gone_callback_follows_destroy_on_disconnect)
{
	struct pair p =
		pair_on(listen_with(&(msk_trans_attr_t){ .destroy_on_disconnect = 1 }), NULL);
	struct note *gone = on_gone(p.server, NULL);

	destroy(p.client);
	eventually(gone->calls);
	assert_true(gone->order > p.server->disconnect_order);
}

TEST(the_gone_callback_waits_for_the_last_reference)
{
	struct pair p = pair_new(NULL);
	struct note *gone = on_gone(p.client, NULL);
	msk_trans_t *t = destroy_but_keep(p.client);

	eventually(p.server->disconnects);
	msk_ref(t);
	msk_unref(t);
	assert_int_equal(gone->calls, 0);
	msk_unref(t);
	assert_int_equal(gone->calls, 1);
	assert_true(pthread_equal(gone->thread, pthread_self()));
	msk_ref(NULL);
	msk_unref(NULL);
}

struct owner {
	msk_trans_t *t;
	msk_pool_t *pool;
	struct end *other;
};

static void free_owner(struct note *note, msk_trans_t *t)
{
	struct owner *owner = note->context;

	note->result = msk_pool_destroy(&owner->pool);
	destroy(owner->other);
	msk_ref(t);
	msk_unref(t);
	msk_destroy_trans(&t);
	free(owner);
}

TEST(the_gone_callback_may_free_all_that_belongs_to_the_transport)
{
	for (int on_worker = 0; on_worker < 2; on_worker++) {
		struct pair p = pair_new(NULL);
		struct note *other_gone = on_gone(p.server, NULL), *gone;
		struct owner *owner = malloc(sizeof(*owner));

		*owner =
			(struct owner){ p.client->t, msk_pool_new(p.client->t, 1, 8, 0), p.server };
		gone = on_gone(p.client, note_new(free_owner, owner));
		p.client->t->destroy_on_disconnect = on_worker;
		p.client->t = NULL;
		if (on_worker)
			assert_ok(msk_disconnect(owner->t));
		else
			msk_destroy_trans(&owner->t);
		eventually(gone->calls && other_gone->calls);
		await_rest();
		assert_int_equal(gone->calls, 1);
		assert_ok(gone->result);
	}
}

static void assert_refuses_work(msk_trans_t *t, struct op *op)
{
	msk_rloc_t rloc = op_rloc(op);
	struct step step = { 0 };

	assert_int_equal(msk_post_recv(t, &op->d, NULL, NULL, NULL), EINVAL);
	assert_int_equal(msk_post_send(t, &op->d, NULL, NULL, NULL), EINVAL);
	assert_int_equal(msk_post_read(t, &op->d, &rloc, NULL, NULL, NULL), EINVAL);
	assert_int_equal(msk_wait_recv(t, &op->d), EINVAL);
	assert_int_equal(msk_wait_write(t, &op->d, &rloc), EINVAL);
	assert_fails(msk_reg_mr(t, op, 1, 0), EINVAL);
	assert_fails(msk_pool_new(t, 1, 8, 0), EINVAL);
	assert_fails(msk_loop_new(t), EINVAL);
	assert_null(msk_accept_one(t));
	assert_int_equal(msk_bind_server(t), EINVAL);
	assert_int_equal(msk_connect(t), EINVAL);
	assert_int_equal(msk_start_finalize(t, step_ended, &step), EINVAL);
	assert_int_not_equal(msk_reject(t, NULL, 0), 0);
	assert_int_equal(msk_set_timer(t, 0, noted, NULL), EINVAL);
}

static void assert_refuses_settings(msk_trans_t *t)
{
	assert_int_equal(msk_set_option(t, MSK_OPT_NONBLOCK, 1), EBUSY);
	assert_non_null(strstr(msk_last_error(), "destroyed"));
	assert_int_equal(msk_set_providers(t, NULL), EINVAL);
	assert_int_equal(msk_set_worker_cpus(t, &(int){ 0 }, 1), EINVAL);
	assert_int_equal(msk_set_gone_callback(t, noted, NULL), EINVAL);
	assert_int_equal(msk_watch_device(t, NULL, NULL), EBUSY);
	assert_int_not_equal(msk_set_source(t, NULL), 0);
	assert_int_not_equal(msk_set_private_data(t, NULL, 0), 0);
	assert_int_not_equal(msk_set_request_callback(t, NULL, NULL), 0);
}

static void assert_answers(msk_trans_t *t)
{
	struct msk_counters counters;
	msk_trans_t *again = t;
	size_t size;
	long value;

	assert_ok(msk_disconnect(t));
	assert_ok(msk_abort(t, EIO, NULL));
	msk_destroy_trans(&again);
	assert_null(again);
	assert_true(msk_get_reason(t, NULL) == ECANCELED || msk_get_reason(t, NULL) == ECONNRESET);
	assert_ok(msk_get_counters(t, &counters, sizeof(counters)));
	for (int option = MSK_OPT_PROVIDER; option <= MSK_OPT_SEND_TIMEOUT_MS; option++)
		if (option != MSK_OPT_READ_ACCESS)
			assert_ok(msk_get_option(t, (enum msk_option)option, &value));
	assert_true(msk_get_src_addr(t) && msk_get_dst_addr(t) && msk_getpd(t));
	assert_true(!t->cm_id && !t->qp);
	msk_get_private_data(t, &size);
	msk_get_capabilities(t);
}

TEST(with_a_reference_every_call_on_a_destroyed_transport_is_safe)
{
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .use_srq = shared });
		struct end *ends[] = { p.server, p.client, p.listener, lone_client() };
		struct op *op = ops_new(p.server, 1, 8);

		for (size_t i = 0; i < sizeof(ends) / sizeof(ends[0]); i++) {
			msk_trans_t *t = destroy_but_keep(ends[i]);

			assert_refuses_work(t, op);
			assert_refuses_settings(t);
			assert_answers(t);
			msk_unref(t);
		}
	}
}

static void drop_reference(struct note *note, msk_trans_t *t)
{
	msk_unref(t);
}

TEST(references_do_not_keep_a_loop_and_may_outlive_it)
{
	struct end *kept = lone_client();
	struct end *other = end_new(&(msk_trans_attr_t){ .pd = kept->t->pd }, 0, "1");
	struct note *kept_gone = on_gone(kept, NULL), *other_gone = on_gone(other, NULL);
	msk_loop_t *loop = msk_loop_new(kept->t);
	msk_trans_t *t;

	msk_ref(other->t);
	set_timer(other, 0, note_new(drop_reference, NULL));
	destroy(other);
	t = destroy_but_keep(kept);
	assert_ok(msk_loop_destroy(&loop));
	assert_true(other_gone->calls == 1 && !kept_gone->calls);
	assert_answers(t);
	assert_fails(msk_clone(t), EINVAL);
	msk_unref(t);
	assert_int_equal(kept_gone->calls, 1);
}
