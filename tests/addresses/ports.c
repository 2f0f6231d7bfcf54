/* SPDX-License-Identifier: MIT */
/* A client's own port: the promise to those who ask early, and how many connections it serves. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "additions/steps.h"
#include "network.h"

#define PRIVILEGED_PORTS 511
#define LOCAL_PORTS 20
#define SERVERS 3

static atomic_int binds;

/* These two count the library's tries. glibc declares the first with a union of pointers. */
int counted_bind(int fd, const struct sockaddr *addr, socklen_t size) __asm__("bind");
int counted_bind(int fd, const struct sockaddr *addr, socklen_t size)
{
	binds++;
	return ((typeof(&counted_bind))dlsym(RTLD_NEXT, "bind"))(fd, addr, size);
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	binds++;
	return ((typeof(&rdma_bind_addr))dlsym(RTLD_NEXT, "rdma_bind_addr"))(id, addr);
}

static struct end *finish(struct end *listener, struct end *client)
{
	struct pair p = { listener, client, .connecting = finalize_in_background(client) };

	p.server = accept_child(listener);
	pair_finish(&p);
	return p.server;
}

static void assert_promises_kept(void)
{
	struct end *listener = listen_with(NULL), *client = dial(listener, NULL);
	uint16_t port = msk_get_src_port(client->t);
	const struct sockaddr_in *kept;
	struct sockaddr_in copy;

	assert_int_equal(msk_get_src_port(client->t), port);
	assert_int_equal(msk_get_dst_port(finish(listener, client)->t), port);

	client = dial(listener, NULL);
	memcpy(&copy, msk_get_src_addr(client->t), sizeof(copy));
	assert_memory_equal(msk_get_dst_addr(finish(listener, client)->t), &copy, sizeof(copy));

	client = end_new(NULL, 0, listener->port);
	kept = (const struct sockaddr_in *)msk_get_src_addr(client->t);
	assert_ok(msk_connect(client->t));
	port = kept->sin_port;
	assert_int_equal(msk_get_dst_port(finish(listener, client)->t), port);
}

TEST(the_port_that_is_given_early_is_the_one_that_the_server_sees)
{
	assert_promises_kept();
}

static void assert_asking_sends_nothing(void)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .port = reserved_port() }), *client;
	int plain;

	destroy(listener);
	client = dial(listener, NULL);
	assert_int_not_equal(msk_get_src_port(client->t), 0);
	plain = plain_listener(test_address(), listener->port);
	assert_false(socket_shows(plain, POLLIN));
	start_finalize(client);
	eventually(socket_shows(plain, POLLIN));
}

TEST(a_server_may_start_after_the_port_was_given)
{
	if (on_verbs())
		skip_because("it is about the sockets of the tcp provider");
	assert_asking_sends_nothing();
}

ROLE(promise_without_fast_open, argument)
{
	enter_new_network();
	shell("echo 0 >/proc/sys/net/ipv4/tcp_fastopen");
	assert_promises_kept();
	assert_asking_sends_nothing();
	return ledger_close(NULL);
}

TEST(the_promise_holds_on_a_host_without_fast_open)
{
	run_in_new_network("promise_without_fast_open", "");
}

static void limit_local_ports(int count)
{
	shell("echo 40000 %d >/proc/sys/net/ipv4/ip_local_port_range", 40000 + count - 1);
}

static struct end *listen_on_port(int port, struct msk_pd *pd)
{
	char text[8];

	snprintf(text, sizeof(text), "%d", port);
	return listen_with(&(msk_trans_attr_t){ .port = text, .pd = pd });
}

/* With an argument, each client asks for its port. */
ROLE(use_each_port_for_each_server, asks)
{
	msk_trans_attr_t attr = { 0 };

	enter_new_network();
	limit_local_ports(LOCAL_PORTS);
	for (int server = 0; server < SERVERS; server++) {
		struct end *listener = listen_on_port(7000 + server, attr.pd), *client;

		attr.pd = msk_getpd(listener->t);
		for (int i = 0; i < LOCAL_PORTS; i++) {
			uint16_t port;

			client = dial(listener, &attr);
			port = *asks ? msk_get_src_port(client->t) : 0;
			assert_true(msk_get_dst_port(finish(listener, client)->t) == port ||
				    !*asks);
		}
		client = dial(listener, &attr);
		assert_true(!*asks || !msk_get_src_port(client->t));
		assert_int_equal(msk_finalize_connect(client->t), EADDRINUSE);
	}
	return ledger_close(NULL);
}

TEST(a_port_serves_every_destination)
{
	run_in_new_network("use_each_port_for_each_server", "");
}

TEST(a_port_that_is_given_early_serves_every_destination)
{
	run_in_new_network("use_each_port_for_each_server", "asks");
}

ROLE(keep_a_port_that_strangers_share, argument)
{
	struct end *listener, *client;
	int stranger;

	enter_new_network();
	limit_local_ports(1);
	listener = listen_with(&(msk_trans_attr_t){ .node = second_address(), .port = "7000" });
	stranger = owned_descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	assert_ok(connect(stranger, msk_get_src_addr(listen_on_port(7001, NULL)->t),
			  sizeof(struct sockaddr_in)));
	client = dial(listener,
		      &(msk_trans_attr_t){ .node = name_for(test_address(), second_address()) });
	assert_int_equal(ntohs(msk_get_src_port(client->t)), 40000);
	finish(listener, client);
	return ledger_close(NULL);
}

TEST(a_port_that_another_program_shares_goes_to_the_next_address)
{
	const int local_port_range = 51, all = 0;
	int fd = owned_descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

	if (setsockopt(fd, IPPROTO_IP, local_port_range, &all, sizeof(all)))
		skip_because("it needs Linux 6.3");
	run_in_new_network("keep_a_port_that_strangers_share", "");
}

ROLE(call_the_only_local_port, argument)
{
	enter_new_network();
	limit_local_ports(1);
	for (int asks = 0; asks < 2; asks++) {
		struct end *client = end_new(NULL, 0, "40000");

		assert_ok(msk_connect(client->t));
		assert_true(!asks || ntohs(msk_get_src_port(client->t)) == 40000);
		assert_int_equal(msk_finalize_connect(client->t), ECONNREFUSED);
	}
	/* Nothing lingers that would keep the server from its port. */
	sole_listener(test_address(), "40000");
	return ledger_close(NULL);
}

TEST(a_client_does_not_connect_to_itself)
{
	run_in_new_network("call_the_only_local_port", "");
}

static void allow_many_descriptors(void)
{
	struct rlimit files;

	assert_ok(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	assert_ok(setrlimit(RLIMIT_NOFILE, &files));
}

TEST(a_privileged_port_serves_two_destinations_and_takes_few_tries)
{
	const int each = PRIVILEGED_PORTS / 2 + 10;
	msk_trans_attr_t attr = { .privport = 1, .sq_depth = 1, .rq_depth = 1 };
	struct end *listeners[2], *users[1024][2] = { 0 };
	int shared = 0;

	if (geteuid())
		skip_because("a privileged port takes privilege");
	skip_on_iwarp("the guest's siw cannot make that many queue pairs");
	allow_many_descriptors();
	for (int i = 0; i < 2; i++) {
		listeners[i] = listen_with(&attr);
		attr.pd = msk_getpd(listeners[i]->t);
	}
	binds = 0;
	for (int i = 0; i < 2 * each; i++) {
		struct end *client = dial(listeners[i / each], &attr);
		int port = ntohs(msk_get_src_port(client->t));

		assert_in_range(port, 513, 1023);
		assert_null(users[port][i / each]);
		users[port][i / each] = client;
		shared = users[port][0] && users[port][1] ? port : shared;
	}
	assert_in_range(binds, 2 * each, 3 * 2 * each);
	for (int i = 0; i < 2; i++)
		assert_int_equal(ntohs(msk_get_dst_port(finish(listeners[i], users[shared][i])->t)),
				 shared);
}

TEST(a_privileged_port_is_not_shared_while_others_are_free)
{
	msk_trans_attr_t attr = { .privport = 1, .sq_depth = 1, .rq_depth = 1 };
	struct end *other, *holder;

	if (geteuid())
		skip_because("a privileged port takes privilege");
	skip_on_iwarp("the guest's siw cannot make that many queue pairs");
	other = listen_with(NULL);
	attr.pd = msk_getpd(other->t);
	holder = dial(listen_with(NULL), &attr);
	for (int i = 0; i < PRIVILEGED_PORTS; i++) {
		struct end *client = dial(other, &attr);

		assert_int_not_equal(msk_get_src_port(client->t), msk_get_src_port(holder->t));
		destroy(client);
	}
}

/* The client closes first, so each of its connections stays in TIME_WAIT. */
ROLE(reuse_few_privileged_ports, fast_open)
{
	const int free_ports = 3, rounds = 100;
	msk_trans_attr_t attr = { .privport = 1 };
	struct end *listener;

	enter_new_network();
	shell("echo %s >/proc/sys/net/ipv4/tcp_fastopen", fast_open);
	allow_many_descriptors();
	for (int port = 513 + free_ports; port <= 1023; port++) {
		char text[8];

		snprintf(text, sizeof(text), "%d", port);
		plain_listener("0.0.0.0", text);
	}
	listener = listen_with(NULL);
	attr.pd = msk_getpd(listener->t);
	binds = 0;
	for (int i = 0; i < rounds; i++) {
		struct pair p = pair_on(listener, &attr);

		assert_in_range(ntohs(msk_get_dst_port(p.server->t)), 513, 513 + free_ports - 1);
		destroy(p.client);
		destroy(p.server);
	}
	if (*fast_open == '1')
		assert_in_range(binds, rounds, PRIVILEGED_PORTS + 3 * rounds);
	return ledger_close(NULL);
}

TEST(privileged_ports_are_reused_at_once_and_taken_ones_are_remembered)
{
	run_in_new_network("reuse_few_privileged_ports", "1");
	run_in_new_network("reuse_few_privileged_ports", "0");
}

/* Another process has called @listener from the port that is tried first. */
static void call_from_the_first_port(const struct end *listener)
{
	const struct sockaddr_in first = { .sin_family = AF_INET, .sin_port = htons(1023) };
	int fd = owned_descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

	assert_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	assert_ok(bind(fd, (const struct sockaddr *)&first, sizeof(first)));
	assert_ok(connect(fd, msk_get_src_addr(listener->t), sizeof(first)));
}

ROLE(give_up_privilege_before_finalizing, fast_open)
{
	const msk_trans_attr_t attr = { .privport = 1 };
	struct end *listener, *asks, *quiet;

	enter_new_network();
	shell("echo %s >/proc/sys/net/ipv4/tcp_fastopen", fast_open);
	listener = listen_with(NULL);
	call_from_the_first_port(listener);
	quiet = dial(listener, &attr);
	asks = dial(listener, &attr);
	assert_ok(syscall(
		SYS_capset,
		&(struct __user_cap_header_struct){ .version = _LINUX_CAPABILITY_VERSION_3 },
		(struct __user_cap_data_struct[2]){ 0 }));
	assert_in_range(ntohs(msk_get_src_port(asks->t)), 513, 1023);
	assert_in_range(ntohs(msk_get_dst_port(finish(listener, asks)->t)), 513, 1023);
	assert_in_range(ntohs(msk_get_dst_port(finish(listener, quiet)->t)), 513, 1023);
	return ledger_close(NULL);
}

TEST(a_privileged_port_outlasts_the_privilege)
{
	run_in_new_network("give_up_privilege_before_finalizing", "1");
	run_in_new_network("give_up_privilege_before_finalizing", "0");
}

ROLE(bind_where_some_ports_are_open_to_all, argument)
{
	const msk_trans_attr_t attr = { .privport = 1 };
	struct end *listener, *client;

	enter_new_network();
	shell("echo 1022 >/proc/sys/net/ipv4/ip_unprivileged_port_start");
	if (setuid(65534))
		return NOT_ALLOWED;
	listener = listen_with(NULL);
	for (int i = 0; i < 2; i++)
		assert_in_range(ntohs(msk_get_dst_port(pair_on(listener, &attr).server->t)), 1022,
				1023);
	assert_in_range(ntohs(msk_get_dst_port(pair_on(listen_with(NULL), &attr).server->t)), 1022,
			1023);
	client = end_new(&attr, 0, listener->port);
	assert_int_equal(msk_connect(client->t) ?: msk_finalize_connect(client->t), EACCES);
	assert_non_null(strstr(msk_last_error(), "binding a privileged port"));
	return ledger_close(NULL);
}

TEST(a_user_gets_the_privileged_ports_that_are_open_to_all)
{
	run_in_new_network("bind_where_some_ports_are_open_to_all", "");
}
