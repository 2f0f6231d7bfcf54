/* SPDX-License-Identifier: MIT */
/* Binding and connecting sockets, and finding out their addresses. */
#include <netinet/tcp.h>
#include <unistd.h>

#include "tcp.h"

#ifndef IP_LOCAL_PORT_RANGE
#define IP_LOCAL_PORT_RANGE 51 /* since Linux 6.3 */
#endif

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

int tcp_open(const sockaddr_union_t *dst, int *fd)
{
	*fd = socket(dst->sa.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return *fd < 0 ? last_error() : 0;
}

/* An IPv6 listener has IPv4 clients too, and their packets follow the IPv4 option. */
static void set_tos(int fd, const sockaddr_union_t *addr, int tos)
{
	if (tos < 0)
		return;
	tcp_set_option(fd, IPPROTO_IP, IP_TOS, tos);
	if (addr->sa.sa_family == AF_INET6)
		tcp_set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, tos);
}

int tcp_bind_listener(sockaddr_union_t *addr, int tos, int *fd)
{
	int err = tcp_open(addr, fd);

	if (err)
		return err;
	tcp_set_option(*fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_tos(*fd, addr, tos);
	if (addr->sa.sa_family == AF_INET6)
		tcp_set_option(*fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	err = bind(*fd, &addr->sa, address_size(addr)) ? last_error()
						       : get_address(*fd, false, addr);
	if (err)
		close(*fd);
	else
		tcp_tune_listener(*fd);
	return err;
}

/* Bind to the link's wanted source, unless the socket is bound. connect() still picks the port. */
static int bind_source(int fd, const struct link *link)
{
	const sockaddr_union_t wanted = { .sa_stor = link->wanted_src };
	sockaddr_union_t now = { 0 };
	int err;

	if (wanted.sa.sa_family == AF_UNSPEC)
		return 0;
	err = get_address(fd, false, &now);
	if (err || address_port(&now))
		return err;
	tcp_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
	return bind(fd, &wanted.sa, address_size(&wanted)) ? last_error() : 0;
}

/* bind() takes a broadcast address, and the socket then calls from another one without a word. */
static bool is_broadcast(const sockaddr_union_t *addr)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool refused;

	if (fd < 0)
		return false;
	refused = connect(fd, &addr->sa, address_size(addr)) && errno == EACCES;
	close(fd);
	return refused;
}

/* Connecting a datagram socket finds the route and sends nothing. */
static int find_route(int fd, struct link *link)
{
	const sockaddr_union_t wanted = { .sa_stor = link->wanted_src };
	bool from_ipv4 = wanted.sa.sa_family == AF_INET;
	int err = from_ipv4 && is_broadcast(&wanted) ? EADDRNOTAVAIL : bind_source(fd, link);

	if (err)
		return link_blame(link, "binding the source address", err);
	/* Routing rules may depend on it. */
	set_tos(fd, &link->dst, link->options.tos);
	if (!connect(fd, &link->dst.sa, address_size(&link->dst)))
		return 0;
	/* That is the kernel's answer to a loopback source for another host. */
	if (from_ipv4 && errno == EINVAL)
		return link_blame(link, "no route leads there from the source address",
				  ENETUNREACH);
	return last_error();
}

int tcp_route(struct link *link, sockaddr_union_t *src)
{
	int fd = socket(link->dst.sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return last_error();
	err = find_route(fd, link) ?: get_address(fd, false, src);
	close(fd);
	if (!err)
		address_set_port(src, 0);
	return err;
}

/* The application may be reading an address that it has been promised, so that is not rewritten. */
static int update_source(struct tcp_socket *sock, sockaddr_union_t *src)
{
	sockaddr_union_t now = *src;
	int err = get_address(sock->watch.fd, false, &now);

	if (!address_equal(src, &now))
		*src = now;
	return err;
}

int tcp_bind(struct tcp_socket *sock, sockaddr_union_t *src, uint16_t port, bool share)
{
	sockaddr_union_t addr = *src;

	address_set_port(&addr, port);
	tcp_set_option(sock->watch.fd, SOL_SOCKET, SO_REUSEADDR, share);
	if (bind(sock->watch.fd, &addr.sa, address_size(&addr)))
		return last_error();
	sock->call = CALL_TENTATIVE;
	return update_source(sock, src);
}

/* bind() cannot share a port with others' connections. connect() can, if it is left no choice. */
int tcp_rebind(struct tcp_socket *sock, sockaddr_union_t *src)
{
	uint32_t port = ntohs(address_port(src)), range = port << 16 | port;
	int err = tcp_bind(sock, src, address_port(src), true);

	if (err == EADDRINUSE && port >= IPPORT_RESERVED &&
	    !setsockopt(sock->watch.fd, IPPROTO_IP, IP_LOCAL_PORT_RANGE, &range, sizeof(range)))
		return 0;
	return err;
}

/*
 * With Fast Open, connect() chooses the port as usual, but leaves the SYN to the first write. That
 * write is empty here and there is no cookie, so the wire shows an ordinary handshake.
 */
bool tcp_hold_syn(struct tcp_socket *sock)
{
	const int fd = sock->watch.fd, on = 1;

	return !setsockopt(fd, IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE, &on, sizeof(on)) &&
	       !setsockopt(fd, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &on, sizeof(on));
}

int tcp_send_syn(struct tcp_socket *sock)
{
	if (send(sock->watch.fd, "", 0, MSG_NOSIGNAL) && errno != EINPROGRESS && errno != EAGAIN)
		return last_error();
	return 0;
}

int tcp_connect(struct tcp_socket *sock, sockaddr_union_t *src, const struct link *link)
{
	const sockaddr_union_t *dst = &link->dst;
	int err = bind_source(sock->watch.fd, link);

	sock->call = CALL_TRIED;
	if (err)
		return err;
	set_tos(sock->watch.fd, dst, link->options.tos);
	/* The port can then be bound for other destinations, also while this is in TIME_WAIT. */
	tcp_set_option(sock->watch.fd, SOL_SOCKET, SO_REUSEADDR, 1);
	tcp_tune_client(sock, src, dst);
	if (connect(sock->watch.fd, &dst->sa, address_size(dst)) && errno != EINPROGRESS)
		return errno == EADDRNOTAVAIL ? EADDRINUSE : last_error();
	return update_source(sock, src);
}
