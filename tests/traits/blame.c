/* SPDX-License-Identifier: MIT */
/* Faults of this host's port, device or path are not blamed on the peer. */
#include "additions/steps.h"

#define KEEPALIVE_MS 8000

static void need_model(void)
{
	if (!on_model_card())
		skip_because("only the model card can be broken at will");
}

static void assert_ends_naming(struct end *end, const char *word)
{
	const char *sentence;

	for (int i = 0; i < 4 && !end->disconnects; i++) {
		await_rest();
		pass_time(KEEPALIVE_MS / 2);
	}
	eventually(end->disconnects);
	assert_int_equal(msk_get_reason(end->t, &sentence), ETIMEDOUT);
	if (!strstr(sentence, word))
		fail_msg("'%s' lacks '%s'", sentence, word);
}

static const char *device_name(const struct end *end)
{
	return ibv_get_device_name(end->t->pd->context->device);
}

/* A crashed card completes nothing, not even with an error. */
TEST(keepalive_finds_a_dead_device_under_a_pending_send)
{
	struct op *out;
	struct pair p;

	need_model();
	p = pair_with_option(MSK_OPT_KEEPALIVE_MS, KEEPALIVE_MS);
	out = ops_new(p.client, 1, 8);
	card_crash();
	assert_ok(post_send(out));
	assert_ends_naming(p.client, "has failed");
	assert_ends_naming(p.client, device_name(p.client));
	assert_int_equal(out->failed, 1);
	assert_ends_naming(p.server, "has failed");
}

/* Soft-RoCE does this, and the program sees nothing but a flush. */
TEST(a_port_that_stops_its_queue_pairs_as_it_goes_down_is_named)
{
	const char *sentence;
	struct pair p;

	need_model();
	p = pair_new(NULL);
	assert_ok(post_recv(ops_new(p.client, 1, 8)));
	card_take_port_down();
	card_raise(IBV_EVENT_QP_FATAL, p.client->t->qp);
	eventually(p.client->disconnects);
	msk_get_reason(p.client->t, &sentence);
	assert_non_null(strstr(sentence, "is down"));
}

TEST(a_port_that_is_down_is_named)
{
	struct pair p;

	need_model();
	p = pair_with_option(MSK_OPT_KEEPALIVE_MS, KEEPALIVE_MS);
	card_take_port_down();
	assert_ends_naming(p.client, "port 1");
	assert_ends_naming(p.client, device_name(p.client));
	assert_ends_naming(p.client, "is down");
}

TEST(a_port_that_is_down_is_named_when_connecting)
{
	struct end *client;
	struct job *job;

	need_model();
	client = dial(listen_with(NULL), &(msk_trans_attr_t){ .timeout = FAR_OFF_MS });
	card_take_port_down();
	job = finalize_in_background(client);
	job_await_sleep(job);
	pass_time(FAR_OFF_MS);
	assert_int_equal(job_result(job), ETIMEDOUT);
	assert_ends_naming(&(struct end){ .t = client->t, .disconnects = 1 }, "is down");
}

TEST(large_packets_that_are_lost_suggest_the_mtu)
{
	struct pair p;

	need_model();
	skip_on_iwarp("TCP finds the path's MTU by itself");
	card_set_path_mtu(512);
	p = pair_new(NULL);
	assert_works(p.client, p.server);
	assert_ok(post_recv(ops_new(p.server, 1, 4 * KIB)));
	assert_ok(post_send(ops_new(p.client, 1, 4 * KIB)));
	assert_ends_naming(p.client, "MTU");
}

TEST(a_peer_that_ignores_small_packets_is_to_blame)
{
	const char *sentence;
	struct pair p;

	need_model();
	p = pair_with_option(MSK_OPT_KEEPALIVE_MS, KEEPALIVE_MS);
	card_cut(p.client->t->qp);
	assert_ends_naming(p.client, "peer");
	msk_get_reason(p.client->t, &sentence);
	assert_null(strstr(sentence, "MTU"));
}
