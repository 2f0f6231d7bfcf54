/* SPDX-License-Identifier: MIT */
/* A deregistration does not search the domain, and must still find all that uses its region. */
#include "contract/harness.h"

/* This is more regions than a connection remembers having sent from. */
#define MANY_REGIONS 600
#define LARGE (on_verbs() ? 64 * KIB : 16 * MIB)

static int run_dereg(void *ops)
{
	return ops_dereg(ops);
}

static struct job *assert_dereg_waits(struct op *ops)
{
	struct job *deregistering = job_start(run_dereg, ops);

	job_await_sleep(deregistering);
	return deregistering;
}

static struct pair patient_pair(struct end *listener)
{
	struct pair p = pair_begin(listener, NULL);

	assert_ok(msk_set_option(p.server->t, MSK_OPT_LINGER_MS, FAR_OFF_MS));
	pair_finish(&p);
	return p;
}

static void assert_dereg_waits_for_both(int first)
{
	struct end *listener = listen_with(NULL);
	struct pair p[] = { patient_pair(listener), patient_pair(listener) };
	struct op *out = ops_new(p[0].server, 2, LARGE);
	struct job *deregistering;

	out[1].end = p[1].server;
	post_all(post_send, out, 2);
	deregistering = assert_dereg_waits(out);
	assert_ok(run_wait_recv(ops_new(p[first].client, 1, LARGE)));
	job_await_sleep(deregistering);
	assert_ok(run_wait_recv(ops_new(p[!first].client, 1, LARGE)));
	assert_ok(job_result(deregistering));
	eventually(count_ok(out, 2) == 2);
}

TEST(a_deregistration_waits_for_every_connection_that_sends_from_the_region)
{
	skip_on_iwarp(NO_WAITING);
	assert_dereg_waits_for_both(0);
	assert_dereg_waits_for_both(1);
}

TEST(a_deregistration_does_not_wait_for_sends_from_other_regions)
{
	struct pair p = patient_pair(listen_with(NULL));
	struct op *earlier = ops_new(p.server, 1, 8), *stuck = ops_new(p.server, 1, LARGE);

	skip_on_iwarp(NO_WAITING);
	assert_ok(post_send(earlier));
	assert_ok(run_wait_recv(ops_new(p.client, 1, 8)));
	assert_ok(post_send(stuck));
	assert_ok(ops_dereg(earlier));
	assert_ok(run_wait_recv(ops_new(p.client, 1, LARGE)));
	eventually(stuck->ok);
}

TEST(a_pending_send_is_not_forgotten_among_many_regions)
{
	struct pair p = patient_pair(listen_with(&(msk_trans_attr_t){ .sq_depth = MANY_REGIONS }));
	struct op *first = ops_new(p.server, 1, LARGE), *in = ops_new(p.client, 1, LARGE);
	struct job *deregistering;

	skip_on_iwarp(NO_WAITING);
	assert_ok(post_send(first));
	for (int i = 1; i < MANY_REGIONS; i++)
		assert_ok(post_send(ops_new(p.server, 1, 8)));
	deregistering = assert_dereg_waits(first);
	for (int i = 0; i < MANY_REGIONS; i++)
		assert_ok(run_wait_recv(in));
	assert_ok(job_result(deregistering));
	eventually(first->ok);
}

/* The queue notes the keys of regions that have gone, and sweeps its receives now and then. */
TEST(a_shared_receive_fails_however_many_regions_go_after_its_own)
{
	for (int others = 0; others < 6; others++) {
		struct end *listener = listen_with(&(msk_trans_attr_t){ .use_srq = 1 });
		struct pair unlucky = pair_on(listener, NULL), p = pair_on(listener, NULL);
		struct op *gone = ops_new(p.server, 1, 8), *kept = ops_new(p.server, 2, 8);

		assert_ok(post_recv(gone));
		post_all(post_recv, kept, 2);
		assert_ok(ops_dereg(gone));
		for (int i = 0; i < others; i++)
			assert_ok(ops_dereg(ops_new(p.server, 1, 8)));
		assert_ok(post_send(ops_new(unlucky.client, 1, 8)));
		eventually(gone->failed && unlucky.server->disconnects);
		post_all(post_send, ops_new(p.client, 2, 8), 2);
		eventually(count_ok(kept, 2) == 2);
	}
}
