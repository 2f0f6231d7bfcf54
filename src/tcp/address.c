/* SPDX-License-Identifier: MIT */
/* Binding sockets, and finding out their addresses. */
#include <unistd.h>

#include "tcp.h"

static int get_address(int fd, bool peer, sockaddr_union_t *addr)
{
	sockaddr_union_t raw = { 0 };
	socklen_t size = sizeof(raw);

	if (peer ? getpeername(fd, &raw.sa, &size) : getsockname(fd, &raw.sa, &size))
		return last_error();
	address_copy(addr, &raw.sa);
	return 0;
}

int tcp_addresses(const struct tcp_socket *sock, sockaddr_union_t *src, sockaddr_union_t *dst)
{
	return get_address(sock->watch.fd, false, src) ?: get_address(sock->watch.fd, true, dst);
}

static int bind_new(sockaddr_union_t *addr, bool listener, int *fd)
{
	int err;

	*fd = socket(addr->sa.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd < 0)
		return last_error();
	if (listener)
		tcp_set_option(*fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (listener && addr->sa.sa_family == AF_INET6)
		tcp_set_option(*fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	err = bind(*fd, &addr->sa, address_size(addr)) ? last_error()
						       : get_address(*fd, false, addr);
	if (err)
		close(*fd);
	return err;
}

int tcp_bind_listener(sockaddr_union_t *addr, int *fd)
{
	return bind_new(addr, true, fd);
}

/* Connecting a datagram socket finds the route and sends nothing. */
static int source_for(const sockaddr_union_t *dst, sockaddr_union_t *src)
{
	int fd = socket(dst->sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return last_error();
	err = connect(fd, &dst->sa, address_size(dst)) ? last_error() : get_address(fd, false, src);
	close(fd);
	return err;
}

int tcp_bind_client(const sockaddr_union_t *dst, uint16_t port, sockaddr_union_t *src, int *fd)
{
	int err = source_for(dst, src);

	if (err)
		return err;
	address_set_port(src, port);
	return bind_new(src, false, fd);
}
