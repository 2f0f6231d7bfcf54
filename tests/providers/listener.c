/* SPDX-License-Identifier: MIT */
/* One listener for several providers. */
#include "fleet.h"

static void assert_serves_both(const char *providers, char *node)
{
	struct end *listener = listener_at(providers, node);
	struct pair verbs = meet(listener, resolved("verbs", listener, NULL));
	struct pair tcp = meet(listener, resolved("tcp", listener, NULL));

	assert_int_equal(option_of(listener, MSK_OPT_PROVIDERS), BOTH);
	assert_int_equal(option_of(listener, MSK_OPT_PROVIDER), *providers == 't' ? TCP : VERBS);
	assert_non_null(listener->t->cm_id);
	assert_true(logged(" with verbs\n") && logged(" with tcp\n"));
	assert_on(&verbs, VERBS, 0);
	assert_on(&tcp, TCP, 0);
	assert_non_null(msk_getpd(verbs.server->t)->pd);
	assert_null(msk_getpd(tcp.server->t)->pd);

	destroy(listener);
	assert_int_equal(msk_finalize_connect(resolved("verbs", listener, NULL)->t), ECONNREFUSED);
	assert_int_equal(msk_finalize_connect(resolved("tcp", listener, NULL)->t), ECONNREFUSED);
	assert_works(verbs.server, verbs.client);
	assert_works(tcp.server, tcp.client);
}

TEST(a_listener_serves_both_providers_on_one_port_in_either_order)
{
	need_two_port_spaces();
	assert_serves_both("any", NULL);
	assert_serves_both("tcp,verbs", NULL);
	assert_serves_both("any", "::");
	assert_serves_both("tcp,verbs", "0.0.0.0");
}

TEST(both_providers_share_the_workers_and_have_a_shared_queue_each)
{
	struct op *in[2], *out[2];
	struct end *listener;
	struct pair p[2];

	need_two_port_spaces();
	listener = bind_listener(unbound_listener("any", &(msk_trans_attr_t){ .use_srq = 1 }));
	for (int i = 0; i < 2; i++) {
		p[i] = meet(listener, resolved(i ? "tcp" : "verbs", listener, NULL));
		assert_non_null(msk_getpd(p[i].server->t)->srq);
		in[i] = ops_new(p[i].server, 1, 64);
		out[i] = ops_new(p[i].client, 1, 64);
		op_fill(out[i], i);
		assert_ok(post_recv(in[i]));
	}
	assert_ptr_equal(msk_getpd(listener->t), msk_getpd(p[0].server->t));
	assert_int_equal(msk_post_recv(p[1].server->t, &in[0]->d, NULL, NULL, NULL), EINVAL);
	for (int i = 1; i >= 0; i--) {
		assert_ok(post_send(out[i]));
		eventually(in[i]->ok);
		assert_true(op_holds(in[i], 64, i));
		assert_ptr_equal(in[i]->via, p[i].server->t);
	}
	assert_true(pthread_equal(in[0]->thread, in[1]->thread));
}

TEST(both_providers_share_the_backlog_and_a_full_one_is_final)
{
	struct end *listener, *clients[2], *late;
	struct step *steps[2];

	need_two_port_spaces();
	listener = bind_listener(unbound_listener("any", &(msk_trans_attr_t){ .server = 1 }));
	for (int i = 0; i < 2; i++) {
		clients[i] = resolved(i ? "tcp" : "verbs", listener, NULL);
		steps[i] = start_finalize(clients[i]);
	}
	eventually(steps[0]->calls || steps[1]->calls);
	assert_int_equal(steps[steps[1]->calls]->err, ECONNREFUSED);
	late = resolved("any", listener, NULL);
	assert_int_equal(msk_finalize_connect(late->t), ECONNREFUSED);
	assert_int_equal(fallbacks_of(late), 0);
}

TEST(a_listener_starts_if_one_provider_can_and_says_why_the_other_cannot)
{
	need_two_port_spaces();
	for (int taken = VERBS; taken <= TCP; taken++) {
		struct end *other = listener_at(msk_provider_name(taken), NULL);
		const msk_trans_attr_t attr = { .port = other->port };
		struct end *listener = bind_listener(unbound_listener("any", &attr)), *third;
		int left = VERBS + TCP - taken;
		struct pair p;

		assert_int_equal(option_of(listener, MSK_OPT_PROVIDERS), 1 << left);
		assert_int_equal(option_of(listener, MSK_OPT_PROVIDER), left);
		assert_true(logged(taken == TCP
					   ? "not listening with tcp: "
					   : "not listening with verbs: Address already in use"));
		p = meet(listener, resolved(msk_provider_name(left), listener, NULL));
		assert_on(&p, left, 0);

		third = unbound_listener("any", &attr);
		assert_int_equal(msk_bind_server(third->t), EADDRINUSE);
		assert_contains(reason_of(third), "with verbs, Address already in use; "
						  "with tcp, Address already in use");
	}
}

/* The model gives out its ports in turn, so the next ones are known. */
TEST(with_port_0_a_number_that_tcp_cannot_have_is_given_up)
{
	char taken[24];
	long last;

	need_model();
	last = strtol(listener_at("verbs", NULL)->port, NULL, 10);
	for (int i = 0; i < 2; i++) {
		snprintf(taken, sizeof(taken), "%ld", last + 1 + i);
		plain_listener(test_address(), taken);
	}
	assert_int_equal(option_of(listener_at("any", NULL), MSK_OPT_PROVIDERS), BOTH);
	assert_false(logged("not listening"));
}

TEST(the_second_provider_prefers_the_address_of_the_first)
{
	struct end *listener;
	struct pair p;

	need_two_port_spaces();
	listener = listener_at("any", name_for("127.0.0.1", test_address()));
	p = meet(listener, resolved("tcp", listener, NULL));
	assert_on(&p, TCP, 0);
}

static void assert_tcp_goes_on(struct end *listener, struct requests *requests, char *node)
{
	struct end *client;
	struct pair p;

	eventually(option_of(listener, MSK_OPT_PROVIDERS) == 1 << TCP);
	assert_true(logged("no longer listening with verbs: the RDMA device was removed"));
	assert_int_equal(option_of(listener, MSK_OPT_PROVIDER), TCP);
	assert_int_equal(state_of(listener), MSK_LISTENING);
	assert_null(listener->t->cm_id);
	client = resolved("tcp", listener, node);
	p = (struct pair){ listener, client, NULL, finalize_in_background(client) };
	eventually(requests->count);
	p.server = adopt(requests->children[0]);
	pair_finish(&p);
	assert_on(&p, TCP, 0);
	assert_int_equal(requests->ends, 0);
}

TEST(when_one_provider_stops_the_other_goes_on)
{
	struct end *listener, *lone;
	struct requests *requests;

	need_model();
	lone = listener_at("verbs", NULL);
	listener = unbound_listener("any", NULL);
	requests = listen_by_callback(listener);
	card_evict_listeners();
	assert_tcp_goes_on(listener, requests, NULL);
	assert_int_equal(run_accept(lone->t), ENODEV);
}

#define SPARE_ADDRESS "198.51.100.1"

/* The removal does not finish while librdmacm has the device open, so this is a process apart. */
ROLE(lose_the_device, unused)
{
	struct end *listener =
		unbound_listener("any", &(msk_trans_attr_t){ .node = SPARE_ADDRESS });
	struct requests *requests = listen_by_callback(listener);

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	assert_int_equal(option_of(listener, MSK_OPT_PROVIDERS), BOTH);
	shell("rdma link del rxe_spare &");
	assert_tcp_goes_on(listener, requests, SPARE_ADDRESS);
	return ledger_close(NULL);
}

TEST(when_a_real_device_is_removed_tcp_goes_on)
{
	int status;

	need(in_guest() && !on_siw(), "it removes a Soft-RoCE device, which only the guest may");
	shell("ip link add spare up type dummy; ip address add " SPARE_ADDRESS "/24 dev spare; "
	      "rdma link add rxe_spare type rxe netdev spare");
	status = reap(spawn("lose_the_device", ""));
	eventually(access("/sys/class/infiniband/rxe_spare", F_OK));
	shell("ip link del spare");
	assert_ok(status);
}

static void assert_siw_case(const char *providers, char *node, int listening, const char *line)
{
	struct end *listener = listener_at(providers, node);
	struct pair p;

	assert_int_equal(option_of(listener, MSK_OPT_PROVIDERS), 1 << listening);
	assert_true(logged(line));
	for (int provider = VERBS; provider <= TCP; provider++) {
		p = meet(listener, resolved(msk_provider_name(provider), listener, NULL));
		assert_int_equal(option_of(p.server, MSK_OPT_PROVIDER), listening);
		assert_works(p.client, p.server);
	}
	if (!node)
		return;
	p = meet(listener, resolved("tcp", listener, "127.0.0.1"));
	assert_on(&p, TCP, 0);
}

TEST(where_siw_and_tcp_need_the_same_port_every_client_is_served)
{
	const char *by_tcp = "not listening with verbs: an iWARP device would need the TCP port";

	need(on_siw(), "it needs siw");
	assert_siw_case("any", NULL, VERBS, "not listening with tcp: an iWARP device has the TCP");
	assert_siw_case("tcp,verbs", NULL, TCP, by_tcp);
	assert_siw_case("any", "::", TCP, by_tcp);
	assert_siw_case("any", "0.0.0.0", TCP, by_tcp);
	assert_siw_case("tcp,verbs", "::", TCP, by_tcp);
}
