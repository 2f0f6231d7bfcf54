/* SPDX-License-Identifier: MIT */
#include <arpa/inet.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>

#include "network.h"

void shell(const char *fmt, ...)
{
	char line[512] = "PATH=$PATH:/usr/sbin:/sbin; ", *argv[] = { "sh", "-ec", line, NULL };
	va_list args;
	pid_t pid;

	va_start(args, fmt);
	vsnprintf(line + strlen(line), sizeof(line) - strlen(line), fmt, args);
	va_end(args);
	assert_ok(posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ));
	assert_ok(reap(pid));
}

void enter_new_network(void)
{
	/* Outside a test, cmocka says which assertion has failed only if it is to abort. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	if (unshare(CLONE_NEWNET) || access("/proc/sys/net/ipv4/tcp_fastopen", W_OK))
		_exit(NOT_ALLOWED);
	shell("ip link set lo up");
}

void run_in_new_network(const char *role, const char *argument)
{
	int status;

	if (on_verbs() || in_guest())
		skip_because("it is about the sockets of the tcp provider");
	status = reap(spawn(role, argument));
	if (status == NOT_ALLOWED)
		skip_because("a network namespace takes privilege");
	assert_ok(status);
}

static int new_listener(const char *address, const char *port, int reuse)
{
	int fd = owned_descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	sockaddr_union_t addr = { .sa_in.sin_family = AF_INET };

	addr.sa_in.sin_port = htons((uint16_t)strtol(port, NULL, 10));
	assert_int_equal(inet_pton(AF_INET, address, &addr.sa_in.sin_addr), 1);
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse)));
	assert_ok(bind(fd, &addr.sa, sizeof(addr.sa_in)));
	assert_ok(listen(fd, SOMAXCONN));
	return fd;
}

int plain_listener(const char *address, const char *port)
{
	return new_listener(address, port, 1);
}

int sole_listener(const char *address, const char *port)
{
	return new_listener(address, port, 0);
}

int deaf_listener(const char *address, const char *port)
{
	int fd = plain_listener(address, port);
	int caller = owned_descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	sockaddr_union_t addr;
	socklen_t size = sizeof(addr);

	/* One call fills a backlog of 0. Unlike a socket filter, that takes no privilege. */
	assert_ok(listen(fd, 0) || getsockname(fd, &addr.sa, &size) ||
		  connect(caller, &addr.sa, size));
	eventually(socket_shows(fd, POLLIN));
	return fd;
}
