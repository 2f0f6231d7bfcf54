/* SPDX-License-Identifier: MIT */
/* What the kernel knows of a connection on the tcp provider, even while its worker is held up. */
#include <poll.h>
#include <sys/syscall.h>

#include "harness.h"

static uint16_t port_of(int fd, bool peer)
{
	sockaddr_union_t addr = { 0 };
	socklen_t size = sizeof(addr);

	if (peer ? getpeername(fd, &addr.sa, &size) : getsockname(fd, &addr.sa, &size))
		return 0;
	if (addr.sa.sa_family != AF_INET && addr.sa.sa_family != AF_INET6)
		return 0;
	/* The port is at the same place in both families. */
	return addr.sa_in.sin_port;
}

int socket_of(const struct end *end)
{
	for (int fd = 0; fd < MAX_FD; fd++)
		if (port_of(fd, false) == msk_get_src_port(end->t) &&
		    port_of(fd, true) == msk_get_dst_port(end->t))
			return fd;
	fail_msg("the connection has no socket");
	return -1;
}

bool socket_shows(int fd, short event)
{
	struct pollfd question = { .fd = fd, .events = event };

	return poll(&question, 1, 0) == 1 && (question.revents & event);
}

enum msk_path path_of(const struct end *end)
{
	long path = -1;

	assert_ok(msk_get_option(end->t, MSK_OPT_PATH, &path));
	return (enum msk_path)path;
}

bool has_arrived(const struct end *end)
{
	await_rest();
	return path_of(end) == MSK_PATH_SHM || socket_shows(socket_of(end), POLLIN);
}

void socket_reset(int fd)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	/* ThreadSanitizer takes connect() for the making of a descriptor that is in use. */
	assert_ok(syscall(SYS_connect, fd, &nowhere, sizeof(nowhere)));
}
