/* SPDX-License-Identifier: MIT */
/* Reno within one host, from before TCP's handshake; and the system's choice for all others. */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>

#include "network.h"

static char *congestion_of(int fd)
{
	char *name = scratch(32);
	socklen_t size = 31;

	assert_ok(getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &size));
	return name;
}

static char *system_choice(void)
{
	return congestion_of(owned_descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)));
}

/* No call tells whether a socket paces. It does if BBR has ever had charge of its connection. */
TEST(bbr_never_starts_within_one_host)
{
	char *const nodes[] = { test_address(), "0.0.0.0", "::" };

	if (on_verbs() || strcmp(system_choice(), "bbr") != 0)
		skip_because("it needs sockets that would use BBR");
	skip_if_emulated("qemu-user takes the name of a congestion control for a number");
	for (size_t i = 0; i < sizeof(nodes) / sizeof(nodes[0]); i++) {
		struct pair p =
			pair_begin(listen_with(&(msk_trans_attr_t){ .node = nodes[i] }), NULL);

		assert_string_equal(congestion_of(socket_of(p.client)), "reno");
		assert_string_equal(congestion_of(socket_of(p.server)), "reno");
		pair_finish(&p);
		assert_string_equal(congestion_of(socket_of(p.server)), "reno");
	}
}

ROLE(serve_another_host, argument)
{
	struct end *listener;
	int servers_network;
	struct pair p;

	enter_new_network();
	servers_network = owned_descriptor(open("/proc/thread-self/ns/net", O_RDONLY));
	listener = listen_with(&(msk_trans_attr_t){ .node = "0.0.0.0" });
	enter_new_network();
	shell("ip link add near up type veth peer name far netns /proc/self/fd/%d;"
	      "ip address add 198.51.100.2/24 dev near;"
	      "nsenter --net=/proc/self/fd/%d sh -ec "
	      "'ip address add 198.51.100.1/24 dev far; ip link set far up'",
	      servers_network, servers_network);
	p = pair_on(listener, &(msk_trans_attr_t){ .node = "198.51.100.1" });
	assert_string_equal(congestion_of(socket_of(p.client)), system_choice());
	assert_string_equal(congestion_of(socket_of(p.server)), system_choice());
	return ledger_close(NULL);
}

TEST(a_remote_client_gets_the_systems_choice)
{
	run_in_new_network("serve_another_host", "");
}
