/* SPDX-License-Identifier: MIT */
/* Point 1: exactly once. The ledger checks the counts after every test of the suite. */
#include <poll.h>

#include "harness.h"

static __thread bool posting;

static void note_nesting(struct op *op)
{
	op->result = posting;
}

static void post_from_callback(struct op *op)
{
	posting = true;
	op->result = post_send(op->context);
	posting = false;
}

TEST(p01_never_from_inside_the_post)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 2, 8), *in = ops_new(p.server, 2, 8);

	out[0].hook = post_from_callback;
	out[0].context = &out[1];
	out[1].hook = note_nesting;
	post_all(post_recv, in, 2);
	assert_ok(post_send(&out[0]));
	eventually(out[1].ok);
	assert_false(pthread_equal(out[0].thread, pthread_self()));
	assert_true(out[0].result == 0 && out[1].result == 0);
}

TEST(p01_failed_posts_use_nothing_up)
{
	struct pair p =
		pair_new(&(msk_trans_attr_t){ .sq_depth = 1, .rq_depth = 1, .max_send_sge = 2 });
	struct op *op = ops_new(p.client, 1, 16), *remote = ops_new(p.server, 1, 16);
	msk_data_t outside = op->d, unregistered = op->d, foreign = remote->d, cut = op->d;
	msk_rloc_t small = op_rloc(remote);
	msk_trans_t *t = p.client->t;

	outside.size = outside.max_size = 100;
	unregistered.mr = NULL;
	cut.next = NULL;
	small.size = 15;
	for (int i = 0; i < 3; i++) {
		assert_int_equal(msk_post_send(NULL, &op->d, op_succeeded, op_failed, op), EINVAL);
		assert_int_equal(msk_post_send(t, NULL, op_succeeded, op_failed, op), EINVAL);
		assert_int_equal(msk_post_n_send(t, &op->d, 0, op_succeeded, op_failed, op),
				 EINVAL);
		assert_int_equal(msk_post_n_send(t, &op->d, 3, op_succeeded, op_failed, op),
				 EINVAL);
		assert_int_equal(msk_post_n_recv(t, &op->d, 2, op_succeeded, op_failed, op),
				 EINVAL);
		assert_int_equal(msk_wait_n_send(t, &cut, 2), EINVAL);
		assert_int_equal(msk_wait_send(t, &outside), EINVAL);
		assert_int_equal(msk_wait_recv(t, &outside), EINVAL);
		assert_int_equal(msk_wait_send(t, &unregistered), EINVAL);
		assert_int_equal(msk_wait_send(t, &foreign), EINVAL);
		assert_int_equal(msk_wait_read(t, &op->d, NULL), EINVAL);
		assert_int_equal(msk_post_read(t, &op->d, &small, op_succeeded, op_failed, op),
				 EMSGSIZE);
		assert_int_equal(msk_wait_write(t, &op->d, &small), EMSGSIZE);
	}
	assert_works(p.client, p.server);
	assert_works(p.server, p.client);
}

TEST(p01_wrong_state)
{
	struct pair p = pair_begin(listen_with(NULL), NULL);
	struct op *early = ops_new(p.client, 1, 8), *child = ops_new(p.server, 1, 8);

	assert_int_equal(post_send(early), EINVAL);
	assert_int_equal(post_send(child), EINVAL);
	assert_int_equal(msk_post_recv(p.listener->t, &child->d, NULL, NULL, NULL), EINVAL);
	pair_finish(&p);
	destroy(p.server);
	eventually(p.client->disconnects);
	assert_int_equal(post_send(early), EINVAL);
	assert_int_equal(post_recv(early), EINVAL);
}

/*
 * End the client, and wait until the news has reached the server, whose worker is held up.
 * @fd is the server's socket, or -1 on verbs.
 */
static void lose_client(struct pair *p, int fd, bool by_reset)
{
	if (fd >= 0 && by_reset)
		socket_reset(socket_of(p->client));
	destroy(p->client);
	if (fd >= 0)
		eventually(socket_shows(fd, by_reset ? POLLERR : POLLRDHUP));
	else
		eventually(msk_get_reason(p->server->t, NULL));
}

static void post_to_a_lost_client(bool by_reset)
{
	struct pair p = pair_new(NULL);
	struct op *ops = ops_new(p.server, 3, 8);
	struct gate *gate = block_worker(p.client, p.server);
	int fd = on_verbs() ? -1 : socket_of(p.server);
	/* A send into shared memory cannot run into the socket's error. */
	bool dead = by_reset && path_of(p.server) != MSK_PATH_SHM;

	lose_client(&p, fd, by_reset);
	assert_ok(post_send(&ops[0]));
	/* The socket reports its error once, so that post has run into it. */
	if (fd >= 0 && dead)
		assert_false(socket_shows(fd, POLLERR));
	assert_int_equal(state_of(p.server), MSK_CONNECTED);
	assert_ok(post_send(&ops[1]));
	assert_ok(post_recv(&ops[2]));
	open_gate(gate);
	eventually(p.server->disconnects);
	assert_int_equal(count_ok(ops, 3) + count_failed(ops, 3), 3);
	assert_int_equal(ops[2].failed, 1);
	if (dead)
		assert_int_equal(count_failed(ops, 3), 3);
}

/* A socket whose peer has merely closed still takes a send. Only after a reset is it truly dead. */
TEST(p01_posts_succeed_on_a_dead_link)
{
	post_to_a_lost_client(false);
	post_to_a_lost_client(true);
}

TEST(p01_a_post_copies_its_arguments)
{
	struct pair p = pair_new(NULL);
	struct op *big = ops_new(p.client, 1, 8 * MIB), *out = ops_new(p.client, 2, 1000);
	struct op *big_in = ops_new(p.server, 1, 8 * MIB), *in = ops_new(p.server, 2, 1000);
	msk_rloc_t rloc = op_rloc(&in[1]);

	post_recvs_early(big_in, 1);
	post_recvs_early(in, 1);
	/* These two wait behind one that has no receive yet. */
	op_fill(&out[0], 1);
	op_fill(&out[1], 2);
	assert_ok(post_send(big));
	assert_ok(post_send(&out[0]));
	assert_ok(msk_post_write(p.client->t, &out[1].d, &rloc, NULL, NULL, NULL));
	rloc = (msk_rloc_t){ 0 };
	for (int i = 0; i < 2; i++) {
		out[i].d.data = NULL;
		out[i].d.mr = NULL;
		out[i].d.size = 1;
	}
	post_recvs_late(big_in, 1);
	post_recvs_late(in, 1);
	assert_works(p.client, p.server);
	assert_true(in[0].d.size == 1000 && op_holds(&in[0], 1000, 1) && op_holds(&in[1], 1000, 2));
}

TEST(p01_one_descriptor_many_sends)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 300), *in = ops_new(p.server, 20, 300);

	op_fill(out, 5);
	post_all(post_recv, in, 20);
	for (int i = 0; i < 20; i++)
		assert_ok(post_send(out));
	eventually(out->ok == 20 && count_ok(in, 20) == 20);
	assert_true(op_holds(&in[19], 300, 5));
}

static void free_descriptor(msk_trans_t *t, msk_data_t *data, void *count)
{
	free(data);
	++*(atomic_int *)count;
}

/* The sanitizers are what would catch a later touch. */
TEST(p01_a_callback_may_free_its_descriptor)
{
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 1, 8), *in = ops_new(p.server, 1, 8);
	atomic_int *freed = scratch(sizeof(*freed));
	msk_data_t *copies[3];

	for (int i = 0; i < 3; i++) {
		copies[i] = malloc(sizeof(msk_data_t));
		assert_non_null(copies[i]);
		*copies[i] = i ? in->d : out->d;
	}
	assert_ok(msk_post_recv(p.server->t, copies[1], free_descriptor, NULL, freed));
	assert_ok(msk_post_recv(p.server->t, copies[2], NULL, free_descriptor, freed));
	assert_ok(msk_post_send(p.client->t, copies[0], free_descriptor, NULL, freed));
	eventually(*freed == 2);
	destroy(p.server);
	assert_int_equal(*freed, 3);
}
