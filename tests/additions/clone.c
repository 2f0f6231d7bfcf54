/* SPDX-License-Identifier: MIT */
/* New clients after the pattern of another. */
#include "notes.h"

static struct end *clone_of(msk_trans_t *t)
{
	msk_trans_t *clone = msk_clone(t);

	assert_non_null(clone);
	assert_ptr_equal(clone->private_data, t->private_data);
	return adopt(clone);
}

TEST(a_clone_has_the_attributes_and_options)
{
	msk_trans_attr_t attr = {
		.sq_depth = 3, .rq_depth = 5, .max_send_sge = 2, .timeout = 77777
	};
	struct end *client = end_new(&attr, 0, "1234"), *clone;
	struct note *gone = on_gone(client, NULL);
	long ours, theirs;

	assert_ok(msk_set_option(client->t, MSK_OPT_LINGER_MS, 99));
	assert_ok(msk_set_option(client->t, MSK_OPT_NONBLOCK, 1));
	assert_ok(msk_set_option(client->t, MSK_OPT_SEND_TIMEOUT_MS, 7));
	assert_ok(msk_set_providers(client->t, "tcp,verbs"));
	clone = clone_of(client->t);
	assert_true(clone->t->sq_depth == 3 && clone->t->rq_depth == 5);
	assert_true(clone->t->max_send_sge == 2 && clone->t->timeout == 77777);
	assert_string_equal(clone->t->port, "1234");
	assert_int_equal(state_of(clone), MSK_INIT);
	for (int i = MSK_OPT_PROVIDER; i <= MSK_OPT_SEND_TIMEOUT_MS; i++) {
		ours = theirs = 0;
		msk_get_option(client->t, (enum msk_option)i, &theirs);
		msk_get_option(clone->t, (enum msk_option)i, &ours);
		assert_int_equal(ours, theirs);
	}
	destroy(clone);
	assert_int_equal(gone->calls, 0);
}

TEST(a_clone_has_the_source_address)
{
	struct end *client = lone_client(), *clone;

	/* The server's address is of the other IP version, so nothing is sent. */
	assert_ok(msk_set_source(client->t, strchr(test_address(), ':') ? "127.0.0.1" : "::1"));
	clone = clone_of(client->t);
	assert_int_equal(msk_connect(clone->t), EAFNOSUPPORT);
}

TEST(a_clone_of_a_destroyed_client_connects_again_with_its_regions)
{
	struct pair p = pair_new(NULL), again;
	struct op *out = ops_new(p.client, 1, 8), *in;
	msk_trans_t *t = p.client->t;

	msk_ref(t);
	destroy(p.client);
	again = connect_to(p.listener, clone_of(t));
	msk_unref(t);
	in = ops_new(again.server, 1, 8);
	out->end = again.client;
	assert_ok(post_recv(in));
	assert_ok(post_send(out));
	eventually(in->ok && out->ok);
	destroy(again.client);
	assert_int_equal(again.client->disconnects, 1);
}

static void clone_here(struct note *note, msk_trans_t *t)
{
	note->context = msk_clone(t);
}

TEST(clones_have_the_worker_of_their_original)
{
	struct end *listener = listen_with(NULL);
	struct end *first = end_new(&(msk_trans_attr_t){ .worker_count = 3 }, 0, listener->port);
	struct end *second = end_new(&(msk_trans_attr_t){ .pd = first->t->pd }, 0, listener->port);
	struct end *early[] = { clone_of(first->t), clone_of(second->t) }, *late;

	assert_int_equal(each_thread(NULL, NULL), 2);
	connect_to(listener, early[1]);
	assert_true(pthread_equal(worker_of(early[1]), worker_of(second)));
	assert_true(pthread_equal(worker_of(early[0]), worker_of(first)));
	assert_false(pthread_equal(worker_of(first), worker_of(second)));
	late = adopt(in_callback(second, clone_here, NULL)->context);
	connect_to(listener, late);
	assert_true(pthread_equal(worker_of(late), worker_of(second)));
}

TEST(a_clone_belongs_to_the_loop)
{
	struct end *client = lone_client(), *early = clone_of(client->t), *late;
	msk_loop_t *loop = msk_loop_new(client->t);
	struct note *note = set_timer(early, 0, note_new(clone_here, NULL));

	run_until(loop, note->calls);
	late = adopt(note->context);
	destroy(client);
	destroy(early);
	assert_int_equal(msk_loop_destroy(&loop), EBUSY);
	note = set_timer(late, 0, NULL);
	destroy(late);
	assert_ok(msk_loop_destroy(&loop));
	assert_int_equal(note->calls, 1);
}
