/* SPDX-License-Identifier: MIT */
/* A name with several addresses. */
#include <arpa/inet.h>

#include "additions/steps.h"
#include "network.h"

#define RECEIVES 3
/* No route leads there: on tcp it is a multicast address, and the guest has no gateway. */
#define UNREACHABLE (on_verbs() ? "203.0.113.1" : "224.0.0.1")

static struct end *listen_on(char *address)
{
	return listen_with(&(msk_trans_attr_t){
		.node = address, .port = reserved_port(), .timeout = 2 * FAR_OFF_MS });
}

static struct end *client_of(char *name, const struct end *listener)
{
	return end_new(&(msk_trans_attr_t){ .node = name, .timeout = FAR_OFF_MS }, 0,
		       listener->port);
}

static struct end *resolved_client(char *name, const struct end *listener)
{
	struct end *client = client_of(name, listener);

	assert_ok(msk_connect(client->t));
	return client;
}

/* Return an address that swallows what is sent to the listener's port. */
static const char *black_hole(const struct end *listener)
{
	skip_on_iwarp("siw's connect blocks, whatever the timeout");
	if (on_verbs())
		return "192.0.2.77";
	deaf_listener("127.0.0.77", listener->port);
	return "127.0.0.77";
}

static bool is_address(const struct sockaddr *addr, const char *expected)
{
	const sockaddr_union_t *any = (const sockaddr_union_t *)addr;
	char text[INET6_ADDRSTRLEN];

	if (addr->sa_family == AF_INET)
		return !strcmp(inet_ntop(AF_INET, &any->sa_in.sin_addr, text, sizeof(text)),
			       expected);
	return !strcmp(inet_ntop(AF_INET6, &any->sa_int6.sin6_addr, text, sizeof(text)), expected);
}

static void assert_says(const struct end *end, const char *part)
{
	const char *sentence;

	msk_get_reason(end->t, &sentence);
	if (!strstr(sentence, part))
		fail_msg("\"%s\" is not in \"%s\"", part, sentence);
}

static void assert_cause(const struct end *end, const char *address, int err)
{
	const char *sentence, *named, *cause;

	msk_get_reason(end->t, &sentence);
	named = strstr(sentence, address);
	cause = named ? strstr(named, strerror(err)) : NULL;
	if (!cause || memchr(named, ';', (size_t)(cause - named)))
		fail_msg("\"%s\" does not give %s for %s", sentence, strerror(err), address);
}

/* Accept the client's request, and check that its receives are still there, in order. */
static struct end *assert_served(struct end *listener, struct end *client, struct step *finalized,
				 struct op *in)
{
	struct end *server = accept_child(listener);
	struct op *out = ops_new(server, RECEIVES, 32);

	assert_ok(msk_finalize_accept(server->t));
	eventually(finalized->calls);
	assert_ok(finalized->err);
	assert_ok(msk_get_reason(client->t, NULL));
	assert_int_equal(count_ok(in, RECEIVES) + count_failed(in, RECEIVES), 0);
	assert_works(client, server);
	for (int i = 0; i < RECEIVES; i++) {
		op_fill(&out[i], i);
		assert_ok(post_send(&out[i]));
	}
	eventually(count_ok(in, RECEIVES) == RECEIVES);
	for (int i = 0; i < RECEIVES; i++)
		assert_true(op_holds(&in[i], 32, i));
	return server;
}

static struct op *with_receives(struct end *client)
{
	struct op *in = ops_new(client, RECEIVES, 32);

	post_all(post_recv, in, RECEIVES);
	return in;
}

static struct end *assert_reaches(struct end *listener, struct end *client)
{
	struct op *in = with_receives(client);

	return assert_served(listener, client, start_finalize(client), in);
}

TEST(the_classic_calls_go_on_after_a_refusal)
{
	struct end *listener;
	struct pair p;
	struct op *in;

	need_two_addresses();
	listener = listen_on(second_address());
	p.client = resolved_client(name_for(test_address(), second_address()), listener);
	in = with_receives(p.client);
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(listener);
	pair_finish(&p);
	assert_true(is_address(msk_get_dst_addr(p.client->t), second_address()));
	assert_int_equal(msk_get_src_port(p.client->t), msk_get_dst_port(p.server->t));
	assert_true(!on_verbs() || p.client->t->qp == p.client->t->cm_id->qp);
	assert_works(p.client, p.server);
	post_all(post_send, ops_new(p.server, RECEIVES, 32), RECEIVES);
	eventually(count_ok(in, RECEIVES) == RECEIVES);
}

TEST(private_data_goes_to_and_comes_from_the_address_that_answers)
{
	struct end *listener, *client, *server;
	struct step *finalized;
	size_t size;

	need_two_addresses();
	listener = listen_on(second_address());
	client = resolved_client(name_for(test_address(), second_address()), listener);
	assert_ok(msk_set_private_data(client->t, "ping", 4));
	finalized = start_finalize(client);
	server = accept_child(listener);
	assert_memory_equal(msk_get_private_data(server->t, &size), "ping", 4);
	assert_ok(msk_set_private_data(server->t, "pong", 4));
	assert_ok(msk_finalize_accept(server->t));
	eventually(finalized->calls);
	assert_memory_equal(msk_get_private_data(client->t, &size), "pong", 4);
}

TEST(an_address_without_a_route_is_passed_over)
{
	struct end *listener;

	need_two_addresses();
	listener = listen_on(test_address());
	assert_reaches(listener, resolved_client(name_for(UNREACHABLE, test_address()), listener));
}

TEST(receives_may_be_posted_while_the_address_changes)
{
	struct end *listener, *client;
	struct step *finalized;
	struct op *in;

	need_two_addresses();
	listener = listen_on(second_address());
	client = resolved_client(name_for(test_address(), second_address()), listener);
	in = ops_new(client, RECEIVES, 32);
	finalized = start_finalize(client);
	post_all(post_recv, in, RECEIVES);
	assert_served(listener, client, finalized, in);
}

TEST(a_loop_goes_on_to_the_next_address)
{
	struct end *listener, *client;
	struct step *resolved, *finalized;
	msk_trans_t *child = NULL;
	struct step *accepted;
	msk_loop_t *loop;

	need_two_addresses();
	listener = listen_on(second_address());
	client = client_of(name_for(UNREACHABLE, test_address(), second_address()), listener);
	loop = msk_loop_new(client->t);
	resolved = start_connect(client);
	eventually(!msk_loop_run(loop) && resolved->calls);
	finalized = start_finalize(client);
	eventually(!msk_loop_run(loop) && (child = msk_accept_one_wait(listener->t, 1)));
	accepted = start_finalize(adopt(child));
	eventually(!msk_loop_run(loop) && finalized->calls && accepted->calls);
	assert_ok(finalized->err);
	destroy(client);
	assert_ok(msk_loop_destroy(&loop));
}

/* Of two addresses, the first has half of the time, and its scout sets out after a quarter. */
static void pass_a_quarter(void)
{
	await_rest();
	pass_time(FAR_OFF_MS / 4);
}

static void assert_left_at_half_time(struct end *listener, const char *silent)
{
	struct end *client = resolved_client(name_for(silent, test_address()), listener);
	struct op *in = with_receives(client);
	struct step *finalized = start_finalize(client);

	pass_a_quarter();
	pass_time(FAR_OFF_MS / 5);
	assert_null(msk_accept_one_wait(listener->t, 1));
	pass_time(FAR_OFF_MS / 20);
	assert_served(listener, client, finalized, in);
}

TEST(a_silent_address_has_only_its_share_of_the_time)
{
	struct end *listener;

	need_two_addresses();
	listener = listen_on(test_address());
	assert_left_at_half_time(listener, black_hole(listener));
}

TEST(a_socket_that_nobody_reads_has_only_its_share_of_the_time)
{
	struct end *listener;

	need_two_addresses();
	if (on_verbs())
		skip_because("on verbs the kernel answers the scout, whatever the process does");
	listener = listen_on(test_address());
	plain_listener("127.0.0.77", listener->port);
	assert_left_at_half_time(listener, "127.0.0.77");
}

TEST(a_silent_address_gets_the_time_that_the_others_leave)
{
	struct end *listener, *client;
	struct step *finalized;
	const char *hole;
	struct op *in;

	need_two_addresses();
	listener = listen_on(second_address());
	hole = black_hole(listener);
	client = resolved_client(name_for(hole, test_address()), listener);
	in = with_receives(client);
	finalized = start_finalize(client);
	pass_a_quarter();
	pass_a_quarter();
	await_rest();
	pass_time(FAR_OFF_MS * 4 / 10);
	assert_int_equal(finalized->calls, 0);
	pass_time(FAR_OFF_MS / 10);
	eventually(finalized->calls);
	assert_int_equal(finalized->err, ETIMEDOUT);
	assert_int_equal(count_failed(in, RECEIVES), RECEIVES);
	assert_cause(client, hole, ETIMEDOUT);
	assert_says(client, test_address());
}

static void watch_for_answer(int bit, const char *line, void *heard)
{
	if (strstr(line, "host answers"))
		*(atomic_bool *)heard = true;
}

static void assert_slow_server_is_awaited(bool closes_listener)
{
	static atomic_bool heard;
	struct end *listener, *client, *server;
	struct step *finalized;

	heard = false;
	listener = listen_on(on_verbs() ? "::" : "0.0.0.0");
	client = client_of(name_for(test_address(), second_address()), listener);
	client->t->debug = MSK_DEBUG_SETUP;
	msk_set_log_callback(watch_for_answer, &heard);
	assert_ok(msk_connect(client->t));
	finalized = start_finalize(client);
	server = accept_child(listener);
	if (closes_listener)
		destroy(listener);
	pass_a_quarter();
	eventually(heard || on_iwarp_device());
	pass_time(FAR_OFF_MS * 6 / 10);
	assert_ok(msk_finalize_accept(server->t));
	eventually(finalized->calls);
	msk_set_log_callback(NULL, NULL);
	assert_ok(finalized->err);
	assert_true(closes_listener || !msk_accept_one_wait(listener->t, 1));
}

TEST(a_slow_server_gets_one_request_and_all_of_the_time)
{
	need_two_addresses();
	assert_slow_server_is_awaited(false);
	assert_slow_server_is_awaited(true);
}

static void assert_refusal_is_final(const char *data, size_t size)
{
	struct end *listener = listen_on(on_verbs() ? "::" : "0.0.0.0");
	struct end *client = resolved_client(name_for(test_address(), second_address()), listener);
	struct step *finalized = start_finalize(client);
	const char *got;
	size_t got_size;

	assert_ok(msk_reject(accept_child(listener)->t, data, size));
	eventually(finalized->calls);
	assert_int_equal(finalized->err, ECONNREFUSED);
	got = msk_get_private_data(client->t, &got_size);
	assert_true(got_size >= size);
	for (size_t i = 0; i < got_size; i++)
		assert_int_equal(got[i], i < size ? data[i] : 0);
	assert_cause(client, test_address(), ECONNREFUSED);
	assert_null(msk_accept_one_wait(listener->t, 1));
}

TEST(a_refusal_by_the_program_is_final)
{
	need_two_addresses();
	assert_refusal_is_final("busy", 4);
	assert_refusal_is_final("\0\0", 2);
	assert_refusal_is_final(NULL, 0);
}

/* Such a client leaves the data as it comes, as do those of other libraries. */
TEST(a_client_with_one_address_gets_an_empty_refusal_unchanged)
{
	struct pair p = pair_begin(listen_with(NULL), NULL);
	const char *got;
	size_t size;

	assert_ok(msk_reject(p.server->t, NULL, 0));
	assert_int_equal(job_result(p.connecting), ECONNREFUSED);
	got = msk_get_private_data(p.client->t, &size);
	for (size_t i = 0; i < size; i++)
		assert_int_equal(got[i], 0);
}

/* A plain socket on the first address reads the request, gives @answer and hangs up. */
static void assert_stranger_is_passed_over(const char *answer)
{
	struct end *listener = listen_on(second_address());
	struct end *client = resolved_client(name_for(test_address(), second_address()), listener);
	int stranger = plain_listener(test_address(), listener->port), fd;
	struct op *in = with_receives(client);
	struct step *finalized = start_finalize(client);
	char request[64];

	fd = accept4(stranger, NULL, NULL, SOCK_CLOEXEC);
	assert_true(recv(fd, request, sizeof(request), 0) > 0);
	assert_int_equal(send(fd, answer, strlen(answer), 0), strlen(answer));
	close(fd);
	assert_served(listener, client, finalized, in);
}

TEST(a_server_of_another_protocol_is_passed_over)
{
	need_two_addresses();
	if (on_verbs())
		skip_because("only sockets can reach a server of another protocol");
	assert_stranger_is_passed_over("HTTP/1.1 400 Bad Request\r\n\r\n");
	assert_stranger_is_passed_over("MPA");
	assert_stranger_is_passed_over("");
}

/* Return a listener that has gone, for its port. */
static struct end *nobody(void)
{
	struct end *listener = listen_on(test_address());

	destroy(listener);
	return listener;
}

TEST(the_error_names_each_address_once_with_its_cause)
{
	struct end *client;
	const char *sentence;
	char mapped[64];
	struct op *in;

	need_two_addresses();
	snprintf(mapped, sizeof(mapped), "::ffff:%s", test_address());
	client = resolved_client(
		name_for(UNREACHABLE, test_address(), mapped, test_address(), second_address()),
		nobody());
	in = with_receives(client);
	assert_int_equal(msk_finalize_connect(client->t), ECONNREFUSED);
	assert_cause(client, UNREACHABLE, ENETUNREACH);
	assert_cause(client, test_address(), ECONNREFUSED);
	assert_cause(client, second_address(), ECONNREFUSED);
	msk_get_reason(client->t, &sentence);
	assert_string_equal(msk_last_error(), sentence);
	assert_null(strstr(strstr(sentence, test_address()) + 1, test_address()));
	eventually(count_failed(in, RECEIVES) == RECEIVES);
	assert_int_equal(client->disconnects, 0);
}

TEST(the_error_for_one_address_has_no_list)
{
	struct end *listener = nobody();
	struct end *client = resolved_client(name_for(test_address(), test_address()), listener);
	char expected[256];

	assert_int_equal(msk_finalize_connect(client->t), ECONNREFUSED);
	snprintf(expected, sizeof(expected),
		 "cannot connect to %s port %s: %s (provider %s; see VAHANA_PROVIDER)",
		 client->t->node, listener->port, strerror(ECONNREFUSED),
		 on_verbs() ? "verbs" : "tcp");
	assert_says(client, expected);
}

/* Return a name with many addresses that this host neither has nor can reach, and then @last. */
static char *long_name(const char *last)
{
	static char texts[MAX_ADDRESSES - 1][16];
	const char *list[MAX_ADDRESSES + 1] = { [MAX_ADDRESSES - 1] = last };

	for (int i = 0; i < MAX_ADDRESSES - 1; i++) {
		snprintf(texts[i], sizeof(texts[i]), "%s%d", UNREACHABLE, i);
		list[i] = texts[i];
	}
	return name_for_list(list);
}

TEST(a_name_may_have_many_addresses)
{
	struct end *listener, *client;

	need_two_addresses();
	listener = listen_on(test_address());
	assert_reaches(listener, resolved_client(long_name(test_address()), listener));

	client = resolved_client(long_name(test_address()), nobody());
	assert_int_equal(msk_finalize_connect(client->t), ECONNREFUSED);
	assert_cause(client, ".162", ENETUNREACH);
	assert_cause(client, test_address(), ECONNREFUSED);
	assert_says(client, "see VAHANA_PROVIDER)");
}

TEST(a_listener_takes_the_first_address_that_is_its_own)
{
	struct end *listener, *failed;

	need_two_addresses();
	listener = listen_on(name_for("203.0.113.1", "203.0.113.2", "203.0.113.3", "203.0.113.4",
				      "203.0.113.5", "203.0.113.6", "203.0.113.7", "203.0.113.8",
				      test_address(), second_address()));
	assert_true(is_address(msk_get_src_addr(listener->t), test_address()));

	failed = end_new(&(msk_trans_attr_t){ .node = listener->t->node }, 4, listener->port);
	assert_int_equal(msk_bind_server(failed->t), EADDRINUSE);
	assert_says(failed, "203.0.113.8");
	assert_cause(failed, test_address(), EADDRINUSE);
}

TEST(the_port_that_was_given_goes_to_the_next_address)
{
	need_two_addresses();
	for (int privport = 0; privport <= !geteuid(); privport++) {
		msk_trans_attr_t attr = { .node = name_for(test_address(), second_address()),
					  .privport = privport };
		struct end *listener = listen_on(second_address());
		struct end *client = dial(listener, &attr);
		uint16_t port = msk_get_src_port(client->t);

		assert_int_equal(msk_get_dst_port(assert_reaches(listener, client)->t), port);
	}
}

TEST(the_source_goes_to_the_next_address)
{
	const char *source = on_verbs() ? test_address() : "127.0.0.9";

	need_two_addresses();
	for (int promised = 0; promised < 2; promised++) {
		struct end *listener = listen_on(test_address());
		struct end *client =
			client_of(name_for(black_hole(listener), test_address()), listener);
		struct step *finalized;
		struct op *in;

		assert_ok(msk_set_source(client->t, source));
		assert_ok(msk_connect(client->t));
		assert_true(!promised || msk_get_src_port(client->t));
		in = with_receives(client);
		finalized = start_finalize(client);
		pass_a_quarter();
		pass_a_quarter();
		assert_true(is_address(
			msk_get_dst_addr(assert_served(listener, client, finalized, in)->t),
			source));
	}
}

TEST(an_address_of_another_version_than_the_source_is_passed_over)
{
	char *address6 = getenv("VAHANA_TEST_ADDR6") ?: "::1";
	struct end *listener, *client;

	need_two_addresses();
	if (msk_bind_server(end_new(&(msk_trans_attr_t){ .node = address6 }, 1, "0")->t))
		skip_because("there is no IPv6 address to listen on");
	listener = listen_on("::");
	client = client_of(name_for(test_address(), address6), listener);
	assert_ok(msk_set_source(client->t, address6));
	assert_ok(msk_connect(client->t));
	assert_true(is_address(msk_get_dst_addr(assert_reaches(listener, client)->t), address6));
}

#define OTHER_DEVICE "198.51.100.1"

ROLE(reach_over_two_devices, argument)
{
	struct end *listener, *client;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	listener = listen_on(OTHER_DEVICE);
	client = resolved_client(name_for(test_address(), OTHER_DEVICE), listener);
	with_receives(client);
	assert_int_equal(msk_finalize_connect(client->t), ECONNREFUSED);
	assert_says(client, OTHER_DEVICE ": skipped, as it needs another device");
	assert_null(msk_accept_one_wait(listener->t, 1));

	listener = listen_on(second_address());
	client =
		resolved_client(name_for(test_address(), OTHER_DEVICE, second_address()), listener);
	assert_reaches(listener, client);
	return ledger_close(NULL);
}

/* A device cannot be removed while a process has it open, so its users are in another. */
TEST(an_address_on_another_device_is_skipped)
{
	int status;

	if (!on_verbs() || !in_guest() || on_iwarp_device())
		skip_because("it adds a Soft-RoCE device, which only the guest may");
	shell("ip link add roce2 up type dummy; ip address add " OTHER_DEVICE "/24 dev roce2;"
	      "rdma link add rxe2 type rxe netdev roce2");
	status = reap(spawn("reach_over_two_devices", ""));
	shell("rdma link del rxe2; ip link del roce2");
	assert_ok(status);
}
