/* SPDX-License-Identifier: MIT */
/* "auto", "verbs" and "tcp" name one provider, but for a loopback address under "auto". */
#include "fleet.h"

static struct end *failed_client(const char *providers, const struct end *listener, char *node,
				 int err)
{
	struct end *client = new_client(providers, listener, &(msk_trans_attr_t){ .node = node });

	assert_int_equal(msk_connect(client->t) ?: msk_finalize_connect(client->t), err);
	return client;
}

static bool suggests_any(const struct end *client)
{
	return strstr(reason_of(client), "\"any\" would try");
}

TEST(one_provider_neither_falls_back_nor_opens_another_port_but_suggests_any)
{
	static const char *const cases[][2] = {
		{ "auto", "tcp" }, { "verbs", "tcp" }, { "tcp", "verbs" }, { "tcp", "auto" }
	};

	need_roce();
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct end *listener = listener_at(cases[i][1], "::");
		struct end *client = failed_client(cases[i][0], listener, NULL, ECONNREFUSED);

		assert_int_equal(fallbacks_of(client), 0);
		assert_true(suggests_any(client));
		assert_no_request(listener);
		/* A later listener of the other provider may be given the same port number. */
		destroy(listener);
	}
}

TEST(any_is_not_suggested_where_it_could_not_help)
{
	const char *provider = on_verbs() ? "verbs" : "tcp";
	struct end *listener = listener_at(provider, NULL), *client;
	struct step *step;

	client = resolved(provider, listener, NULL);
	step = start_finalize(client);
	assert_ok(msk_reject(accept_child(listener)->t, NULL, 0));
	eventually(step->calls);
	assert_false(suggests_any(client));

	client = new_client(provider, listener, &(msk_trans_attr_t){ .port = "no-such-service" });
	assert_int_equal(msk_connect(client->t), ENXIO);
	assert_false(suggests_any(client));

	destroy(listener);
	assert_false(suggests_any(failed_client("tcp", listener, "127.0.0.1", ECONNREFUSED)));
	/* Without a device there is nothing else, and an iWARP device has called the same port. */
	if (!on_verbs() || on_iwarp_device())
		assert_false(suggests_any(failed_client(provider, listener, NULL, ECONNREFUSED)));
}

TEST(under_auto_a_loopback_address_uses_tcp_at_both_ends)
{
	need_device();
	for (int i = 0; i < 2; i++) {
		char *node = i ? name_for("127.0.0.1", "::1") : "127.0.0.1";
		struct end *listener = listener_at("auto", node);
		struct pair p = meet(listener, resolved("auto", listener, node));

		assert_int_equal(option_of(listener, MSK_OPT_PROVIDER), TCP);
		assert_int_equal(option_of(listener, MSK_OPT_PROVIDERS), 1 << TCP);
		assert_on(&p, TCP, 1);
	}
}

TEST(under_verbs_a_loopback_address_still_fails)
{
	struct end *listener = listener_at("tcp", "127.0.0.1");
	const msk_trans_attr_t attr = { .node = "127.0.0.1" };

	assert_int_equal(msk_bind_server(unbound_listener("verbs", &attr)->t), ENODEV);
	assert_true(suggests_any(
		failed_client("verbs", listener, attr.node, on_siw() ? EINVAL : ENODEV)));
}

TEST(under_auto_the_other_addresses_of_a_name_get_no_tcp)
{
	struct end *listener, *second;
	char *name;

	need_roce();
	name = name_for("127.0.0.1", test_address());
	listener = listener_at("auto", name);
	assert_int_equal(option_of(listener, MSK_OPT_PROVIDERS), 1 << VERBS);
	failed_client("tcp", listener, name, ECONNREFUSED);
	second = unbound_listener("auto",
				  &(msk_trans_attr_t){ .node = name, .port = listener->port });
	assert_int_equal(msk_bind_server(second->t), EADDRINUSE);

	listener = listener_at("tcp", NULL);
	failed_client("auto", listener, name, ECONNREFUSED);
	assert_no_request(listener);
}
