/* SPDX-License-Identifier: MIT */
/* Reading, writing, tuning and watching a socket. */
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tcp.h"

#define CONGESTION_NAME_SIZE 16

static int fd_of(struct carrier *carrier)
{
	return container_of(carrier, struct tcp_socket, carrier)->watch.fd;
}

/* The kernel does less work for one buffer in recv() and send() than in their msg forms. */
static ssize_t tcp_read(struct carrier *carrier, struct iovec *iov, int count, enum copier copier)
{
	if (count == 1)
		return recv(fd_of(carrier), iov->iov_base, iov->iov_len, 0);
	return recvmsg(fd_of(carrier), &(struct msghdr){ .msg_iov = iov, .msg_iovlen = count }, 0);
}

static ssize_t tcp_write(struct carrier *carrier, struct iovec *iov, int count, enum copier copier)
{
	if (count == 1)
		return send(fd_of(carrier), iov->iov_base, iov->iov_len, MSG_NOSIGNAL);
	return sendmsg(fd_of(carrier), &(struct msghdr){ .msg_iov = iov, .msg_iovlen = count },
		       MSG_NOSIGNAL);
}

/* Only a write can tell. */
static size_t tcp_room(struct carrier *carrier, size_t least)
{
	return SIZE_MAX;
}

static unsigned int tcp_unacknowledged(struct carrier *carrier)
{
	int bytes = 0;

	ioctl(fd_of(carrier), SIOCOUTQ, &bytes);
	return (unsigned int)bytes;
}

void tcp_set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

void tcp_init(struct tcp_socket *sock, int fd)
{
	static const struct carrier_ops ops = { tcp_read, tcp_write, tcp_room, tcp_unacknowledged };

	sock->carrier.ops = &ops;
	sock->watch.fd = fd;
	sock->call = CALL_UNUSED;
	/* The writer batches by itself, and unlike the kernel it knows when a batch ends. */
	tcp_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

int tcp_connect_result(struct tcp_socket *sock)
{
	socklen_t size = sizeof(int);
	int err = 0;

	return getsockopt(sock->watch.fd, SOL_SOCKET, SO_ERROR, &err, &size) ? last_error() : err;
}

unsigned int tcp_segment_size(struct tcp_socket *sock)
{
	socklen_t size = sizeof(int);
	int bytes = 0;

	getsockopt(sock->watch.fd, IPPROTO_TCP, TCP_MAXSEG, &bytes, &size);
	return (unsigned int)bytes;
}

static bool get_congestion(int fd, char name[CONGESTION_NAME_SIZE + 1])
{
	socklen_t size = CONGESTION_NAME_SIZE;

	memset(name, 0, CONGESTION_NAME_SIZE + 1);
	return !getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &size);
}

static bool set_congestion(int fd, const char *name)
{
	return !setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name));
}

/* Get the system's congestion control, if this process may change a socket back to it. */
static bool get_default_congestion(char name[CONGESTION_NAME_SIZE + 1])
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	bool allowed;

	if (fd < 0)
		return false;
	allowed =
		get_congestion(fd, name) && set_congestion(fd, "reno") && set_congestion(fd, name);
	close(fd);
	return allowed;
}

bool tcp_within_host(const sockaddr_union_t *src, const sockaddr_union_t *dst)
{
	sockaddr_union_t peer = *dst;

	address_set_port(&peer, address_port(src));
	return address_equal(src, &peer) || address_is_loopback(src) || address_is_loopback(dst);
}

/*
 * Within one host nothing can congest, and BBR's pacing costs a fifth of the bandwidth. BBR turns
 * that on when TCP's handshake ends, and nothing turns it off. So a listener's sockets begin with
 * Reno, and those of remote clients change back. Other algorithms stay as they are, because some
 * have a part in the handshake.
 */
void tcp_tune_listener(int fd)
{
	char name[CONGESTION_NAME_SIZE + 1];

	if (get_default_congestion(name) && !strncmp(name, "bbr", strlen("bbr")))
		set_congestion(fd, "reno");
}

void tcp_tune_client(struct tcp_socket *sock, const sockaddr_union_t *src,
		     const sockaddr_union_t *dst)
{
	if (tcp_within_host(src, dst))
		set_congestion(sock->watch.fd, "reno");
}

void tcp_tune(struct tcp_socket *sock, const sockaddr_union_t *src, const sockaddr_union_t *dst)
{
	char name[CONGESTION_NAME_SIZE + 1];
	int fd = sock->watch.fd;

	if (sock->call != CALL_UNUSED)
		return;
	if (tcp_within_host(src, dst))
		set_congestion(fd, "reno");
	else if (get_congestion(fd, name) && !strcmp(name, "reno") && get_default_congestion(name))
		set_congestion(fd, name);
}

int tcp_watch(struct tcp_socket *sock, struct loop *loop, uint32_t events,
	      void (*ready)(struct watch *watch, uint32_t events))
{
	int err = 0;

	assert_held(&loop->lock);
	sock->watch.ready = ready;
	sock->events = events;
	if (sock->loop)
		loop_modify(loop, &sock->watch, events);
	else
		err = loop_add(loop, &sock->watch, events);
	if (!err)
		sock->loop = loop;
	return err;
}

void tcp_set_events(struct tcp_socket *sock, uint32_t events)
{
	if (events == sock->events || !sock->loop)
		return;
	sock->events = events;
	loop_modify(sock->loop, &sock->watch, events);
}

void tcp_unwatch(struct tcp_socket *sock)
{
	if (!sock->loop)
		return;
	loop_remove(sock->loop, &sock->watch);
	sock->loop = NULL;
}
