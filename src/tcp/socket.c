/* SPDX-License-Identifier: MIT */
/* Sockets, and the links that own them. */
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tcp.h"

void tcp_set_flag(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

int tcp_socket_address(int fd, bool peer, sockaddr_union_t *addr)
{
	sockaddr_union_t raw = { 0 };
	socklen_t size = sizeof(raw);

	if (peer ? getpeername(fd, &raw.sa, &size) : getsockname(fd, &raw.sa, &size))
		return last_error();
	address_copy(addr, &raw.sa);
	return 0;
}

int tcp_bound_socket(sockaddr_union_t *addr, bool listener)
{
	int fd = socket(addr->sa.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int err;

	if (fd < 0)
		return -last_error();
	if (listener) {
		tcp_set_flag(fd, SOL_SOCKET, SO_REUSEADDR, 1);
		if (addr->sa.sa_family == AF_INET6)
			tcp_set_flag(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	}
	if (bind(fd, &addr->sa, address_size(addr)))
		err = last_error();
	else
		err = tcp_socket_address(fd, false, addr);
	if (!err)
		return fd;
	close(fd);
	return -err;
}

/* Within one host nothing can congest, and BBR's pacing costs a fifth of the bandwidth. */
void tcp_tune(int fd, const sockaddr_union_t *src, const sockaddr_union_t *dst)
{
	sockaddr_union_t peer = *dst;

	address_set_port(&peer, address_port(src));
	if (!memcmp(src, &peer, address_size(src)))
		setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}

int tcp_socket_error(int fd)
{
	socklen_t size = sizeof(int);
	int err = 0;

	return getsockopt(fd, SOL_SOCKET, SO_ERROR, &err, &size) ? last_error() : err;
}

unsigned int tcp_unacknowledged(int fd)
{
	int bytes = 0;

	ioctl(fd, SIOCOUTQ, &bytes);
	return (unsigned int)bytes;
}

/* It takes over @fd, even if it fails. */
struct tcp_link *tcp_link_new(int fd)
{
	struct tcp_link *link = calloc(1, sizeof(*link));
	struct handshake *handshake = calloc(1, sizeof(*handshake));

	if (!link || !handshake) {
		free(link);
		free(handshake);
		close(fd);
		return NULL;
	}
	/* We do the batching, and know when a batch ends. */
	tcp_set_flag(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	link->watch.fd = fd;
	link->handshake = handshake;
	handshake->link = link;
	list_init(&handshake->node);
	list_init(&link->hungry_node);
	list_init(&link->kicked_node);
	timer_init(&link->timer, NULL);
	for (int queue = 0; queue < QUEUE_COUNT; queue++) {
		link->rx.msn[queue] = 1;
		link->tx.msn[queue] = 1;
	}
	return link;
}

uint8_t *tcp_spill_space(struct tcp_tx *tx)
{
	uint8_t *space = tx->spill ?: malloc(MAX_HEADER_SIZE + MAX_PAYLOAD + MAX_TRAILER_SIZE);

	tx->spill = space;
	tx->spill_head = 0;
	tx->spill_tail = 0;
	return space;
}

void tcp_link_free(struct tcp_link *link)
{
	timer_stop(&link->timer);
	tcp_unwatch(link);
	if (link->watch.fd >= 0) {
		/* Tell the peer even if a forked child holds the descriptor. */
		shutdown(link->watch.fd, SHUT_RDWR);
		close(link->watch.fd);
	}
	free(link->handshake);
	free(link->tx.spill);
	free(link->tx.responses);
	free(link);
}

int tcp_watch(struct tcp_link *link, struct loop *loop, uint32_t events,
	      void (*ready)(struct watch *watch, uint32_t events))
{
	int err = 0;

	link->watch.ready = ready;
	link->events = events;
	if (link->loop)
		loop_modify(loop, &link->watch, events);
	else
		err = loop_add(loop, &link->watch, events);
	if (!err)
		link->loop = loop;
	return err;
}

void tcp_unwatch(struct tcp_link *link)
{
	if (link->loop)
		loop_remove(link->loop, &link->watch);
	link->loop = NULL;
}
