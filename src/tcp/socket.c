/* SPDX-License-Identifier: MIT */
/* Connecting, reading, writing and watching a socket. */
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "tcp.h"

static int fd_of(struct carrier *carrier)
{
	return container_of(carrier, struct tcp_socket, carrier)->watch.fd;
}

/* The kernel does less work for one buffer in recv() and send() than in their msg forms. */
static ssize_t tcp_read(struct carrier *carrier, struct iovec *iov, int count)
{
	if (count == 1)
		return recv(fd_of(carrier), iov->iov_base, iov->iov_len, 0);
	return recvmsg(fd_of(carrier), &(struct msghdr){ .msg_iov = iov, .msg_iovlen = count }, 0);
}

static ssize_t tcp_write(struct carrier *carrier, struct iovec *iov, int count)
{
	if (count == 1)
		return send(fd_of(carrier), iov->iov_base, iov->iov_len, MSG_NOSIGNAL);
	return sendmsg(fd_of(carrier), &(struct msghdr){ .msg_iov = iov, .msg_iovlen = count },
		       MSG_NOSIGNAL);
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
	static const struct carrier_ops ops = { tcp_read, tcp_write, tcp_unacknowledged };

	sock->carrier.ops = &ops;
	sock->watch.fd = fd;
	/* The writer batches by itself, and unlike the kernel it knows when a batch ends. */
	tcp_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

int tcp_connect(struct tcp_socket *sock, const sockaddr_union_t *src, const sockaddr_union_t *dst)
{
	/* If this socket got the very port it is to call, TCP would connect it to itself. */
	if (!memcmp(src, dst, address_size(dst)))
		return ECONNREFUSED;
	if (connect(sock->watch.fd, &dst->sa, address_size(dst)) && errno != EINPROGRESS)
		return last_error();
	return 0;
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

/* Within one host nothing can congest, and BBR's pacing costs a fifth of the bandwidth. */
void tcp_tune(struct tcp_socket *sock, const sockaddr_union_t *src, const sockaddr_union_t *dst)
{
	sockaddr_union_t peer = *dst;

	address_set_port(&peer, address_port(src));
	if (!memcmp(src, &peer, address_size(src)))
		setsockopt(sock->watch.fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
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
