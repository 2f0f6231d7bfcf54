/* SPDX-License-Identifier: MIT */
/* Writing a list of providers, and the options that go with one. */
#include "fleet.h"

/* Make a client under that value of $VAHANA_PROVIDER. */
static int init_under(const char *list, msk_trans_t **t)
{
	char *saved = strdupa(getenv("VAHANA_PROVIDER") ?: "");
	int err;

	setenv("VAHANA_PROVIDER", list, 1);
	err = msk_init(t, &(msk_trans_attr_t){ .node = "", .port = "" });
	setenv("VAHANA_PROVIDER", saved, 1);
	return err;
}

TEST(a_list_is_read_as_people_write_it)
{
	const int best = on_verbs() ? VERBS : TCP;
	const struct {
		const char *list;
		int first, set;
	} cases[] = {
		{ "verbs", VERBS, 1 << VERBS }, { " TCP\n", TCP, 1 << TCP },
		{ "tcp,tcp,", TCP, 1 << TCP },	{ "any", best, BOTH },
		{ "Verbs, tcp", best, BOTH },	{ "tcp verbs", TCP, BOTH },
		{ "tcp,any", TCP, BOTH },	{ "verbs,tcp,verbs,any", best, BOTH },
		{ "auto,", best, 1 << best },	{ " ", best, 1 << best },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct end *ends[2] = { unbound_listener(cases[i].list, NULL) };
		msk_trans_t *t;

		assert_ok(init_under(cases[i].list, &t));
		ends[1] = adopt(t);
		for (int j = 0; j < 2; j++) {
			assert_int_equal(option_of(ends[j], MSK_OPT_PROVIDER), cases[i].first);
			assert_int_equal(option_of(ends[j], MSK_OPT_PROVIDERS), cases[i].set);
		}
	}
	assert_null(msk_provider_name(TCP + 1));
}

TEST(a_bad_list_is_refused_with_its_cause_and_changes_nothing)
{
	static const char *const cases[][2] = {
		{ "verbs,udp", "\"udp\" is none of auto, any, verbs and tcp" },
		{ "verb", "\"verb\" is none of" },
		{ "tcp;verbs", "\"tcp;verbs\" is none of" },
		{ "shm,tcp", "tcp takes shared memory by itself" },
		{ "auto,tcp", "stands alone" },
	};
	struct end *end = unbound_listener("tcp", NULL);
	msk_trans_t *t;

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		assert_int_equal(msk_set_providers(end->t, cases[i][0]), EINVAL);
		assert_contains(msk_last_error(), cases[i][1]);
		assert_int_equal(option_of(end, MSK_OPT_PROVIDERS), 1 << TCP);
		assert_int_equal(init_under(cases[i][0], &t), EINVAL);
		assert_contains(msk_last_error(), cases[i][1]);
		assert_contains(msk_last_error(), "VAHANA_PROVIDER");
	}
	assert_int_equal(msk_set_providers(NULL, "tcp"), EINVAL);
	assert_ok(msk_set_providers(end->t, NULL));
	assert_int_equal(option_of(end, MSK_OPT_PROVIDER), on_verbs() ? VERBS : TCP);
}

TEST(the_list_is_fixed_once_it_is_in_use)
{
	struct end *listener = listener_at("any", NULL);

	assert_ok(msk_set_providers(listener->t, "verbs,tcp"));
	assert_int_equal(msk_set_providers(listener->t, "tcp,verbs"), EBUSY);
	assert_int_equal(msk_set_providers(listener->t, "auto"), EBUSY);
	assert_int_equal(msk_set_option(listener->t, MSK_OPT_PROVIDER, TCP), EBUSY);
	assert_int_equal(msk_set_option(listener->t, MSK_OPT_PROVIDERS, BOTH), EINVAL);
}

TEST(the_time_for_a_provider_is_2_s_unless_it_is_set_before_connecting)
{
	struct end *client = new_client("any", listener_at("any", NULL), NULL);

	assert_int_equal(option_of(client, MSK_OPT_FALLBACK_MS), 2000);
	assert_int_equal(msk_set_option(client->t, MSK_OPT_FALLBACK_MS, 199), EINVAL);
	assert_ok(msk_set_option(client->t, MSK_OPT_FALLBACK_MS, 200));
	assert_ok(msk_connect(client->t));
	assert_int_equal(msk_set_option(client->t, MSK_OPT_FALLBACK_MS, 300), EBUSY);
	assert_int_equal(option_of(client, MSK_OPT_FALLBACK_MS), 200);
}

TEST(a_host_without_a_device_gets_tcp_and_is_told_why)
{
	struct end *listener;
	struct pair p;

	need(!on_verbs(), "it needs a host without a device");
	listener = listener_at("any", NULL);
	assert_int_equal(option_of(listener, MSK_OPT_PROVIDERS), 1 << TCP);
	assert_true(logged("not listening with verbs: this host has no RDMA device"));
	p = meet(listener, resolved("any", listener, NULL));
	assert_on(&p, TCP, 1);
	assert_true(logged("falling back from verbs to tcp: this host has no RDMA device"));
	p = meet(listener, resolved("tcp,verbs", listener, NULL));
	assert_on(&p, TCP, 0);
	/* With nothing to fall back to, it has not knocked first. */
	assert_false(logged("dropping a client"));
}

TEST(a_loop_serves_a_list)
{
	struct end *listener = unbound_listener("any", NULL), *client;
	msk_loop_t *loop = msk_loop_new(listener->t);
	struct requests *requests;
	struct step *step;

	assert_non_null(loop);
	requests = listen_by_callback(listener);
	for (int i = 0; i < (on_verbs() ? 2 : 1); i++) {
		struct end *child;

		client = resolved(i ? "verbs" : "tcp", listener, NULL);
		start_finalize(client);
		run_until(loop, requests->count > i);
		child = adopt(requests->children[i]);
		step = start_finalize(child);
		run_until(loop, step->calls);
		assert_ok(step->err);
		assert_int_equal(option_of(child, MSK_OPT_PROVIDER), i || on_siw() ? VERBS : TCP);
		destroy(child);
	}
	destroy(listener);
	assert_ok(msk_loop_destroy(&loop));
}
