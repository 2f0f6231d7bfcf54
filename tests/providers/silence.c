/* SPDX-License-Identifier: MIT */
/* Servers that say nothing. The times are long, so that only the fake clock reaches them. */
#include "fleet.h"

#define FALLBACK_MS 200000
/* No test takes this much real time. */
#define MARGIN_MS 20000
#define STEP_MS 1000

/* In the guest, TCP reaches these addresses, and all else goes into the dummy interface. */
#define DEAF_NET "192.0.2.80/30"

static void restore_routes(void)
{
	shell("ip rule add pref 0 lookup local; for i in 10 11 100; do ip rule del pref $i; done; "
	      "ip address del " DEAF_NET " dev lo");
}

static void split_routes(void)
{
	static bool done;

	if (done)
		return;
	done = true;
	shell("ip address add " DEAF_NET " dev lo; ip rule add pref 100 lookup local; "
	      "ip rule add pref 10 to " DEAF_NET " ipproto tcp lookup local; "
	      "ip rule add pref 11 to " DEAF_NET " lookup main; ip rule del pref 0");
	atexit(restore_routes);
}

/* Return a name with one address, or @several, at which only tcp gets an answer. */
static char *deaf_to_verbs(bool several)
{
	if (on_model_card()) {
		card_lose(CARD_LOSE_REQUESTS);
		return several ? name_for("192.0.2.1", "192.0.2.2", second_address()) : NULL;
	}
	split_routes();
	return several ? name_for("192.0.2.81", "192.0.2.82", "192.0.2.80") : "192.0.2.81";
}

#define need_deaf_server()                                           \
	do {                                                         \
		need_roce();                                         \
		need(on_model_card() || in_guest(),                  \
		     "it changes routes, which only the guest may"); \
	} while (0)

static struct end *patient_client(const char *providers, const struct end *listener, char *node,
				  long timeout)
{
	struct end *client = new_client(providers, listener,
					&(msk_trans_attr_t){ .node = node, .timeout = timeout });

	assert_ok(msk_set_option(client->t, MSK_OPT_FALLBACK_MS, FALLBACK_MS));
	return client;
}

static void count_errand(const char *task, void *count)
{
	*(int *)count += task_field(task, "Name:\tvahana-errand", 0) != 0;
}

static bool errands_are_done(void)
{
	int count = 0;

	each_thread(count_errand, &count);
	return !count;
}

/*
 * Small steps let the kernel's events come in between the timers, as they would in real time. None
 * is taken while a queue pair is being given up, since it would cut the device's flush short.
 */
static void pass_slowly(long ms)
{
	await_rest();
	for (; ms > 0; ms -= STEP_MS) {
		eventually(errands_are_done());
		clock_skip(STEP_MS);
		eventually(clock_timers_have_run());
		await_rest();
	}
}

static void assert_falls_back_after(struct end *client, long ms)
{
	pass_slowly(ms - MARGIN_MS);
	assert_int_equal(fallbacks_of(client), 0);
	pass_slowly(MARGIN_MS);
	assert_int_equal(fallbacks_of(client), 1);
}

static void assert_served_after(struct end *listener, struct end *client, long ms)
{
	struct op *in = ops_new(client, 1, 8);
	struct pair p = { .listener = listener, .client = client };
	struct step *step;

	assert_ok(post_recv(in));
	step = start_finalize(client);
	assert_falls_back_after(client, ms);
	p.server = accept_child(listener);
	assert_ok(msk_finalize_accept(p.server->t));
	eventually(step->calls);
	assert_on(&p, TCP, 1);
	assert_ok(post_send(ops_new(p.server, 1, 8)));
	eventually(in->ok);
	assert_no_request(listener);
}

TEST(silence_at_finalizing_costs_the_same_however_many_addresses_there_are)
{
	need_deaf_server();
	for (int several = 0; several < 2; several++) {
		struct end *listener = listener_at("tcp", "::");
		struct end *client = patient_client("any", listener, deaf_to_verbs(several), 0);

		assert_ok(msk_connect(client->t));
		assert_served_after(listener, client, FALLBACK_MS);
		assert_true(logged("falling back from verbs to tcp: ") && logged("timed out"));
		assert_int_equal(logged("going on to another address"), several);
	}
}

TEST(a_short_timeout_leaves_half_of_itself_for_tcp)
{
	struct end *listener, *client;

	need_deaf_server();
	listener = listener_at("tcp", "::");
	client = patient_client("any", listener, deaf_to_verbs(false), FALLBACK_MS);
	assert_ok(msk_connect(client->t));
	assert_served_after(listener, client, FALLBACK_MS / 2);
}

TEST(silence_at_resolving_costs_no_more)
{
	struct end *listener, *client;
	struct step *step;
	struct pair p;

	need_model();
	listener = listener_at("tcp", NULL);
	client = patient_client("any", listener, name_for("192.0.2.1", "192.0.2.2"), 0);
	card_lose(CARD_LOSE_LOOKUPS);
	step = start_connect(client);
	assert_falls_back_after(client, FALLBACK_MS);
	eventually(step->calls);
	assert_int_equal(card_lost(), 2);
	p = meet(listener, client);
	assert_on(&p, TCP, 1);
}

TEST(the_time_that_resolving_has_taken_is_gone_for_finalizing)
{
	struct end *listener, *client;
	struct step *step;

	need_roce();
	need_model();
	listener = listener_at("tcp", "::");
	client = patient_client("any", listener, name_for("192.0.2.1", "192.0.2.2"), 0);
	card_lose(CARD_LOSE_LOOKUPS);
	step = start_connect(client);
	card_lose(CARD_LOSE_REQUESTS);
	pass_slowly(FALLBACK_MS / 2 + MARGIN_MS / 5);
	eventually(step->calls);
	assert_served_after(listener, client, FALLBACK_MS / 2);
}

TEST(a_slow_program_sees_one_request_and_keeps_its_client_on_verbs)
{
	struct pair p;

	need_roce();
	p.listener = listener_at("any", NULL);
	p.client = patient_client("any", p.listener, NULL, 0);
	assert_ok(msk_connect(p.client->t));
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(p.listener);
	pass_slowly(FALLBACK_MS / 2 + MARGIN_MS);
	eventually(logged("the server's host answers"));
	pass_slowly(FALLBACK_MS);
	assert_no_request(p.listener);
	pair_finish(&p);
	assert_on(&p, VERBS, 0);
}

TEST(with_tcp_first_a_silent_port_costs_no_more)
{
	struct end *listener, *client;
	struct step *step;
	struct pair p;

	need_two_port_spaces();
	listener = listener_at("verbs", NULL);
	deaf_listener(test_address(), listener->port);
	client = patient_client("tcp,verbs", listener, NULL, 0);
	step = start_connect(client);
	assert_falls_back_after(client, FALLBACK_MS);
	eventually(step->calls);
	p = meet(listener, client);
	assert_on(&p, VERBS, 1);
}

TEST(a_client_may_be_destroyed_while_it_knocks)
{
	struct end *listener, *client;
	struct step *step;

	need_two_port_spaces();
	listener = listener_at("verbs", NULL);
	deaf_listener(test_address(), listener->port);
	client = patient_client("tcp,verbs", listener, NULL, 0);
	step = start_connect(client);
	await_rest();
	destroy(client);
	assert_int_equal(step->err, ECANCELED);
}

static struct end *time_out(const struct end *listener, char *node, bool host_answers)
{
	struct end *client = patient_client("verbs", listener, node, FALLBACK_MS);
	struct step *step;

	assert_ok(msk_connect(client->t));
	step = start_finalize(client);
	pass_slowly(FALLBACK_MS / 2 + MARGIN_MS);
	eventually(!host_answers || logged("the server's host answers"));
	pass_slowly(FALLBACK_MS / 2);
	eventually(step->calls);
	assert_int_equal(step->err, ETIMEDOUT);
	return client;
}

TEST(a_timeout_suggests_any_unless_the_host_has_answered)
{
	struct end *listener;

	need_deaf_server();
	listener = listener_at("verbs", NULL);
	assert_null(strstr(reason_of(time_out(listener, NULL, true)), "\"any\""));
	assert_contains(reason_of(time_out(listener, deaf_to_verbs(false), false)), "\"any\"");
}
