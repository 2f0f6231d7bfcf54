/* SPDX-License-Identifier: MIT */
/*
 * Binding, listening and resolving. The card serves every address of the host but the loopback
 * ones, and no other host exists. A port is held by a Unix socket with an abstract name, one for
 * each family, so two ids cannot have one port on different addresses, as they could in the kernel.
 */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/un.h>

#include "card.h"

#define FIRST_PORT 32768
#define PORTS 28000

union address {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_storage storage;
};

static union address *source_of(const struct id *id)
{
	return (union address *)&id->pub.route.addr.src_storage;
}

static union address *destination_of(const struct id *id)
{
	return (union address *)&id->pub.route.addr.dst_storage;
}

static bool is_ipv6(const union address *addr)
{
	return addr->sa.sa_family == AF_INET6;
}

static socklen_t size_of(const struct sockaddr *addr)
{
	return addr->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6)
					   : sizeof(struct sockaddr_in);
}

static bool is_wildcard(const union address *addr)
{
	return is_ipv6(addr) ? IN6_IS_ADDR_UNSPECIFIED(&addr->in6.sin6_addr)
			     : !addr->in.sin_addr.s_addr;
}

static bool is_loopback(const union address *addr)
{
	return is_ipv6(addr) ? IN6_IS_ADDR_LOOPBACK(&addr->in6.sin6_addr)
			     : ntohl(addr->in.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* Only the kernel is asked, and no packet is sent. The port is at one place in both families. */
static int check_local(union address addr)
{
	int fd = socket(addr.sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), err;

	addr.in.sin_port = 0;
	err = fd < 0 || bind(fd, &addr.sa, size_of(&addr.sa)) ? errno : 0;
	if (fd >= 0)
		close(fd);
	return err;
}

static struct sockaddr_un name_of(const struct id *id, bool ipv6, uint16_t port)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };

	snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "vahana-card/%d/%d/%u", id->pub.ps,
		 ipv6 ? 6 : 4, port);
	return name;
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static void release_port(struct id *id)
{
	for (int i = 0; i < 2; i++) {
		if (id->sockets[i] >= 0)
			close(id->sockets[i]);
		id->sockets[i] = -1;
	}
}

static int hold_port(struct id *id, const union address *addr, uint16_t port)
{
	bool both = is_ipv6(addr) && is_wildcard(addr) && !id->afonly;

	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct sockaddr_un name = name_of(id, ipv6, port);
		int err;

		if (!both && ipv6 != is_ipv6(addr))
			continue;
		id->sockets[ipv6] = new_socket();
		if (id->sockets[ipv6] >= 0 &&
		    (!bind(id->sockets[ipv6], (struct sockaddr *)&name, sizeof(name)) ||
		     id->reuseaddr))
			continue;
		err = errno;
		release_port(id);
		return err;
	}
	return 0;
}

static void attach_device(struct id *id)
{
	id->pub.verbs = &card.context;
	id->pub.port_num = 1;
}

/* Like the kernel, it binds no device to a loopback address, and treats that as a wildcard. */
static int bind_id(struct id *id, const struct sockaddr *wanted)
{
	static unsigned int turn;
	union address addr = { 0 };
	uint16_t port;
	int err;

	memcpy(&addr, wanted, size_of(wanted));
	port = ntohs(addr.in.sin_port);
	err = id->state == ID_IDLE ? check_local(addr) : EINVAL;
	if (!err && port)
		err = port < IPPORT_RESERVED && geteuid() ? EACCES : hold_port(id, &addr, port);
	if (err)
		return err;
	for (int tries = 0; !addr.in.sin_port && tries < PORTS; tries++) {
		port = (uint16_t)(FIRST_PORT + (97 * (unsigned int)getpid() + turn++) % PORTS);
		err = hold_port(id, &addr, port);
		if (err != EADDRINUSE)
			break;
	}
	if (err)
		return err;
	addr.in.sin_port = htons(port);
	*source_of(id) = addr;
	if (!is_wildcard(&addr) && !is_loopback(&addr))
		attach_device(id);
	id->state = ID_BOUND;
	return 0;
}

EXPORT int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	LOCKED;
	int err = bind_id(checked(id), addr);

	return err ? fail(err) : 0;
}

EXPORT int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	LOCKED;
	struct id *own = checked(id);

	require(own->state == ID_BOUND, "rdma_listen is called on an id in state %d", own->state);
	for (int i = 0; i < 2; i++) {
		if (own->sockets[i] < 0)
			continue;
		if (listen(own->sockets[i], backlog))
			return fail(EADDRINUSE);
		own->wires[i] = wire_new(own->sockets[i], true);
		own->wires[i]->id = own;
		own->sockets[i] = -1;
	}
	own->state = ID_LISTENING;
	card_publish();
	return 0;
}

bool id_covers(const struct id *listener, const struct sockaddr_storage *addr)
{
	const union address *bound = source_of(listener), *wanted = (const union address *)addr;

	if (is_wildcard(bound) || is_loopback(bound))
		return true;
	return is_ipv6(bound) ? IN6_ARE_ADDR_EQUAL(&bound->in6.sin6_addr, &wanted->in6.sin6_addr)
			      : bound->in.sin_addr.s_addr == wanted->in.sin_addr.s_addr;
}

EXPORT int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr,
			     struct sockaddr *dst_addr, int timeout_ms)
{
	union address any = { .sa.sa_family = dst_addr->sa_family }, *src, *dst;
	LOCKED;
	struct id *own = checked(id);
	int err = own->state == ID_IDLE ? bind_id(own, src_addr ?: &any.sa) : 0;

	src = source_of(own);
	if (err || own->state != ID_BOUND || src->sa.sa_family != dst_addr->sa_family)
		return fail(err ?: EINVAL);
	dst = memcpy(destination_of(own), dst_addr, size_of(dst_addr));
	card_publish();
	if (card.losses & CARD_LOSE_LOOKUPS) {
		card.lost++;
		return 0;
	}
	err = is_loopback(dst) || is_loopback(src) ? ENODEV : check_local(*dst);
	if (err) {
		id_event(own, RDMA_CM_EVENT_ADDR_ERROR,
			 err == EADDRNOTAVAIL ? -EHOSTUNREACH : -err);
		return 0;
	}
	if (is_wildcard(src)) {
		in_port_t port = src->in.sin_port;

		*src = *dst;
		src->in.sin_port = port;
	}
	attach_device(own);
	own->state = ID_ADDR_RESOLVED;
	id_event(own, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	return 0;
}

/* On RoCE the type of service goes into the route, as in cma_resolve_iboe_route(). */
EXPORT int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	LOCKED;
	struct id *own = checked(id);

	if (own->state != ID_ADDR_RESOLVED)
		return fail(EINVAL);
	own->route_tos = own->tos;
	own->state = ID_ROUTE_RESOLVED;
	id_event(own, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	return 0;
}

int id_dial(struct id *id)
{
	const union address *dst = destination_of(id);
	struct sockaddr_un name = name_of(id, is_ipv6(dst), ntohs(dst->in.sin_port));
	int fd = id->sockets[is_ipv6(dst)];

	if (connect(fd, (struct sockaddr *)&name, sizeof(name)))
		return -1;
	id->sockets[is_ipv6(dst)] = -1;
	return fd;
}
