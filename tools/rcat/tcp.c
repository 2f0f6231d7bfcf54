/* SPDX-License-Identifier: MIT */
/* Listening, accepting, connecting and closing on the TCP side of forwarding. */
#include "tcp.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Once a session has failed, a reader that takes nothing for this long is given up. */
#define FLUSH_SECONDS 60
#define FLUSH_POLL_MS 20

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static void reset_on_close(int fd, bool reset)
{
	const struct linger linger = { .l_onoff = reset };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
}

static int bind_and_listen(int fd, const struct sockaddr *address, socklen_t size)
{
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	/* As on the RDMA side, "::" is to serve IPv4 too, whatever the system's default is. */
	if (address->sa_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	return bind(fd, address, size) ?: listen(fd, SOMAXCONN);
}

static int connect_to(int fd, const struct sockaddr *address, socklen_t size)
{
	reset_on_close(fd, true);
	return connect(fd, address, size);
}

/* Set *@fd to a socket for the first address of @place at which @start succeeds. */
static int open_socket(const struct tool_host_port *place, const char *doing,
		       int (*start)(int, const struct sockaddr *, socklen_t), int *fd)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *list;
	int err = getaddrinfo(place->node, place->port, &hints, &list);

	if (err)
		return tool_error(ENXIO, "cannot look up '%s': %s", place->node, gai_strerror(err));
	err = ENXIO;
	for (const struct addrinfo *each = list; each && err; each = each->ai_next) {
		*fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
		err = *fd < 0 || start(*fd, each->ai_addr, each->ai_addrlen) ? errno : 0;
		if (err && *fd >= 0)
			close(*fd);
	}
	freeaddrinfo(list);
	return err ? tool_perror(err, "cannot %s %s TCP port %s", doing, place->node, place->port)
		   : 0;
}

int tcp_listen(const struct tool_host_port *place, int *listener)
{
	sockaddr_union_t address = { 0 };
	socklen_t size = sizeof(address);
	int err = open_socket(place, "listen on", bind_and_listen, listener);

	if (err)
		return err;
	getsockname(*listener, &address.sa, &size);
	tool_note("listening on %s (TCP)", tool_format_address(&address.sa).text);
	return 0;
}

int tcp_connect(const struct tool_host_port *place, struct stream *stream)
{
	int fd = -1, err = open_socket(place, "connect to", connect_to, &fd);

	if (!err)
		tcp_attach(fd, stream);
	return err;
}

int tcp_accept(int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		reset_on_close(fd, true);
	return fd;
}

void tcp_attach(int fd, struct stream *stream)
{
	sockaddr_union_t peer = { 0 };
	socklen_t size = sizeof(peer);
	char name[STREAM_NAME_SIZE];

	fcntl(fd, F_SETFL, O_NONBLOCK);
	/* The program that wrote the data has already decided whether to gather small writes. */
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	snprintf(name, sizeof(name), "the TCP peer at %s",
		 tool_format_address(getpeername(fd, &peer.sa, &size) ? NULL : &peer.sa).text);
	stream_attach(stream, fd, fd, name);
}

void tcp_allow_close(const struct stream *stream)
{
	reset_on_close(stream->output, false);
}

static bool is_connected(int fd)
{
	struct tcp_info info;
	socklen_t size = sizeof(info);

	return !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) && info.tcpi_state != TCP_CLOSE;
}

/* What has been seen of a socket's queue of unacknowledged output. */
struct queue_watch {
	int unsent;
	double deadline;
};

/* No event tells of an acknowledgement, so the callers look at the socket's queue repeatedly. */
static bool has_stalled(int fd, struct queue_watch *watch)
{
	int before = watch->unsent;

	if (ioctl(fd, TIOCOUTQ, &watch->unsent))
		return true;
	if (watch->unsent != before || !watch->unsent)
		watch->deadline = tool_now() + FLUSH_SECONDS;
	return tool_now() > watch->deadline;
}

/* At its end the input is always readable, so poll() is then told to ignore it. */
static void discard_some(struct pollfd *input)
{
	char discarded[16384];

	if (input->revents && read(input->fd, discarded, sizeof(discarded)) <= 0)
		input->fd = -1;
}

bool tcp_discard_input(const struct stream *stream, int wake_fd)
{
	struct pollfd fds[] = { { stream->input, POLLIN, 0 }, { wake_fd, POLLIN, 0 } };
	struct queue_watch watch = { 0 };

	while (fds[0].fd >= 0 && !fds[1].revents) {
		if (has_stalled(stream->output, &watch))
			return false;
		if (poll(fds, 2, FLUSH_POLL_MS) > 0)
			discard_some(fds);
	}
	return true;
}

/* The input is thrown away meanwhile, because the other end may not read until it has written. */
void tcp_flush(const struct stream *stream)
{
	struct pollfd input = { stream->input, POLLIN, 0 };
	struct queue_watch watch = { 0 };

	while (is_connected(stream->output) && !has_stalled(stream->output, &watch) && watch.unsent)
		if (poll(&input, 1, FLUSH_POLL_MS) > 0)
			discard_some(&input);
}
