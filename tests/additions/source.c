/* SPDX-License-Identifier: MIT */
/* The address that a client calls from. */
#include <netdb.h>

#include "contract/harness.h"

/* These are set aside for documentation, and are only ever bound. */
#define NOBODYS_ADDRESS "203.0.113.77"
#define NOBODYS_ADDRESS6 "2001:db8:ffff::77"

static bool on_loopback(void)
{
	return !on_verbs() && !strcmp(test_address(), "127.0.0.1");
}

/* Where there is a choice, this is an address that the route would not have given. */
static const char *own_address(void)
{
	return on_loopback() ? "127.0.0.9" : test_address();
}

static char *host_of(const struct sockaddr *addr)
{
	char *host = scratch(NI_MAXHOST);

	assert_ok(getnameinfo(addr, sizeof(sockaddr_union_t), host, NI_MAXHOST, NULL, 0,
			      NI_NUMERICHOST));
	return host;
}

static struct end *client_from(const struct end *listener, const msk_trans_attr_t *attr,
			       const char *source)
{
	struct end *client = end_new(attr, 0, listener->port);

	assert_ok(msk_set_source(client->t, source));
	return client;
}

/* Finalize a @client that has connected, and check where the server sees it come from. */
static void assert_comes_from(struct end *listener, struct end *client, const char *source)
{
	struct pair p = { listener, client, .connecting = finalize_in_background(client) };

	p.server = accept_child(listener);
	pair_finish(&p);
	assert_string_equal(host_of(msk_get_dst_addr(p.server->t)), source);
	assert_string_equal(host_of(msk_get_src_addr(client->t)), source);
	assert_works(client, p.server);
}

TEST(a_source_is_used_however_it_is_typed)
{
	static const char *const around[][2] = { { "", "" },
						 { " \t", "\r\n" },
						 { "[", "]" },
						 { "::ffff:", "" },
						 { " [::FFFF:", "] " } };
	struct end *listener = listen_with(NULL);

	for (int i = 0; i < (strchr(own_address(), ':') ? 3 : 5); i++) {
		struct end *client;
		char text[80];

		snprintf(text, sizeof(text), "%s%s%s", around[i][0], own_address(), around[i][1]);
		client = client_from(listener, NULL, text);
		assert_ok(msk_connect(client->t));
		assert_comes_from(listener, client, own_address());
	}
}

TEST(a_source_is_used_over_ipv6)
{
	const msk_trans_attr_t attr = { .node = getenv("VAHANA_TEST_ADDR6") ?: "::1" };
	struct end *listener, *client;

	if (msk_bind_server(end_new(&attr, 1, "0")->t))
		skip_because("there is no IPv6 address to listen on");
	listener = listen_with(&attr);
	client = client_from(listener, &attr, attr.node);
	assert_ok(msk_connect(client->t));
	assert_comes_from(listener, client, attr.node);
	assert_int_equal(msk_connect(client_from(listener, &attr, NOBODYS_ADDRESS6)->t),
			 EADDRNOTAVAIL);
}

TEST(a_source_goes_with_a_port_that_was_asked_for_early)
{
	struct end *listener = listen_with(NULL);
	struct end *client = client_from(listener, NULL, own_address());
	uint16_t port;

	assert_ok(msk_connect(client->t));
	port = msk_get_src_port(client->t);
	assert_comes_from(listener, client, own_address());
	assert_true(port && port == msk_get_src_port(client->t));
}

TEST(a_source_goes_with_a_privileged_port)
{
	struct end *listener = listen_with(NULL);
	struct end *client =
		client_from(listener, &(msk_trans_attr_t){ .privport = 1 }, own_address());
	int err = msk_connect(client->t);

	if (err == EACCES)
		skip_because("it takes privilege");
	assert_ok(err);
	assert_comes_from(listener, client, own_address());
	assert_in_range(ntohs(msk_get_src_port(client->t)), 1, 1023);
}

TEST(a_source_from_the_environment_is_for_clients_and_can_be_overridden)
{
	static const char *const none[] = { NULL, "", " ", "0.0.0.0", "[::]" };
	struct end *listener, *stranger, *clients[6];

	setenv("VAHANA_SOURCE", own_address(), 1);
	listener = listen_with(NULL);
	clients[5] = end_new(NULL, 0, listener->port);
	setenv("VAHANA_SOURCE", NOBODYS_ADDRESS, 1);
	listen_with(NULL);
	stranger = end_new(NULL, 0, listener->port);
	for (int i = 0; i < 5; i++)
		clients[i] = client_from(listener, NULL, none[i]);
	unsetenv("VAHANA_SOURCE");

	assert_int_not_equal(msk_connect(stranger->t), 0);
	for (int i = 0; i < 6; i++) {
		assert_ok(msk_connect(clients[i]->t));
		assert_comes_from(listener, clients[i], i < 5 ? test_address() : own_address());
	}
}

static void assert_cannot_call_from(const char *source, int err, const char *words)
{
	char phrase[64];

	snprintf(phrase, sizeof(phrase),
		 strchr(source, ':') ? " from [%s]: " : " from %s: ", source);
	assert_int_equal(msk_connect(client_from(listen_with(NULL), NULL, source)->t), err);
	if (!strstr(msk_last_error(), phrase) || !strstr(msk_last_error(), words))
		fail_msg("\"%s\" lacks \"%s\" or \"%s\"", msk_last_error(), phrase, words);
}

TEST(a_source_that_cannot_be_used_is_named)
{
	bool v6 = strchr(test_address(), ':');

	assert_cannot_call_from(v6 ? NOBODYS_ADDRESS : NOBODYS_ADDRESS6, EAFNOSUPPORT,
				"another IP version");
	assert_cannot_call_from(v6 ? NOBODYS_ADDRESS6 : NOBODYS_ADDRESS, EADDRNOTAVAIL,
				"source address");
	if (on_loopback())
		assert_cannot_call_from("127.255.255.255", EADDRNOTAVAIL, "source address");
}

TEST(a_source_that_is_no_address_is_refused_with_the_cause)
{
	static const char *const table[][2] = {
		{ "eth0", "not a numeric" },
		{ "10.1", "not a numeric" },
		{ "010.0.0.1", "not a numeric" },
		{ "10.0.0.1:5640", "without a port" },
		{ "[::1]:5640", "without a port" },
		{ "10.0.0.1/24", "prefix length" },
		{ "1111:2222:3333:4444:5555:6666:7777:8888:9999:aaaa:bbbb:cccc:dddd:eeee",
		  "numeric" },
		{ "a\033[2J", "a\\x1b[2J" },
		{ "224.0.0.1", "multicast" },
		{ "ff02::1", "multicast" },
		{ "fe80::1", "needs its interface" },
		{ "fe80::1%", "no such interface" },
		{ "fe80::1%nothing0", "no such interface" },
		{ "::1%lo", "only a link-local" },
	};
	msk_trans_attr_t attr = { .node = "", .port = "" };
	msk_trans_t *client = end_new(NULL, 0, "1")->t, *t;

	for (size_t i = 0; i < sizeof(table) / sizeof(table[0]); i++) {
		int err;

		assert_int_equal(msk_set_source(client, table[i][0]), EINVAL);
		assert_non_null(strstr(msk_last_error(), table[i][1]));
		setenv("VAHANA_SOURCE", table[i][0], 1);
		err = msk_init(&t, &attr);
		unsetenv("VAHANA_SOURCE");
		assert_int_equal(err, EINVAL);
		assert_true(strstr(msk_last_error(), "VAHANA_SOURCE") &&
			    strstr(msk_last_error(), table[i][1]));
	}
	assert_ok(msk_set_source(client, "fe80::1%lo"));
	assert_ok(msk_set_source(client, "[fe80::1%1]"));
}

TEST(a_source_is_for_a_client_that_has_yet_to_connect)
{
	struct pair p = pair_new(NULL);

	assert_int_equal(msk_set_source(NULL, own_address()), EINVAL);
	assert_int_equal(msk_set_source(end_new(NULL, 1, "0")->t, own_address()), EINVAL);
	assert_int_equal(msk_set_source(p.server->t, own_address()), EINVAL);
	assert_int_equal(msk_set_source(dial(p.listener, NULL)->t, own_address()), EBUSY);
}
