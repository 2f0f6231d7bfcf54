/* SPDX-License-Identifier: MIT */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "address.h"

void address_copy(sockaddr_union_t *to, const struct sockaddr *from)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)from;

	memset(to, 0, sizeof(*to));
	if (from->sa_family == AF_INET) {
		memcpy(to, from, sizeof(to->sa_in));
	} else if (from->sa_family != AF_INET6) {
		to->sa.sa_family = from->sa_family;
	} else if (IN6_IS_ADDR_V4MAPPED(&in6->sin6_addr)) {
		to->sa_in.sin_family = AF_INET;
		to->sa_in.sin_port = in6->sin6_port;
		memcpy(&to->sa_in.sin_addr, &in6->sin6_addr.s6_addr[12], 4);
	} else {
		to->sa_int6 = *in6;
	}
}

socklen_t address_size(const sockaddr_union_t *addr)
{
	return addr->sa.sa_family == AF_INET ? sizeof(addr->sa_in) : sizeof(addr->sa_int6);
}

bool address_equal(const sockaddr_union_t *a, const sockaddr_union_t *b)
{
	return !memcmp(a, b, address_size(a));
}

bool address_is_loopback(const sockaddr_union_t *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ntohl(addr->sa_in.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(&addr->sa_int6.sin6_addr);
}

bool address_is_wildcard(const sockaddr_union_t *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return addr->sa_in.sin_addr.s_addr == htonl(INADDR_ANY);
	return IN6_IS_ADDR_UNSPECIFIED(&addr->sa_int6.sin6_addr);
}

/* Both families keep the port in the same place. */
uint16_t address_port(const sockaddr_union_t *addr)
{
	return addr->sa_in.sin_port;
}

void address_set_port(sockaddr_union_t *addr, uint16_t port)
{
	addr->sa_in.sin_port = port;
}

const char *address_text(const sockaddr_union_t *addr, char text[ADDRESS_TEXT_SIZE])
{
	bool v4 = addr->sa.sa_family == AF_INET;
	const void *raw = v4 ? (const void *)&addr->sa_in.sin_addr : &addr->sa_int6.sin6_addr;
	char host[INET6_ADDRSTRLEN];

	inet_ntop(v4 ? AF_INET : AF_INET6, raw, host, sizeof(host));
	snprintf(text, ADDRESS_TEXT_SIZE, v4 ? "%s:%u" : "[%s]:%u", host,
		 ntohs(address_port(addr)));
	return text;
}

bool address_unusable(int err)
{
	return err == EAFNOSUPPORT || err == EADDRNOTAVAIL || err == ENODEV || err == ENETUNREACH ||
	       err == EHOSTUNREACH;
}

static bool listed(const struct address_list *list, const sockaddr_union_t *addr)
{
	for (int i = 0; i < list->count; i++)
		if (address_equal(&list->at[i], addr))
			return true;
	return false;
}

static void add_family(struct address_list *list, const struct addrinfo *info, int family)
{
	sockaddr_union_t addr;

	for (; info; info = info->ai_next) {
		address_copy(&addr, info->ai_addr);
		if (addr.sa.sa_family == family && !listed(list, &addr))
			list->at[list->count++] = addr;
	}
}

/* On a host without IPv6, a listener on "::" falls back to the IPv4 wildcard. */
static void add_wildcard_fallback(struct address_list *list)
{
	const sockaddr_union_t *only = &list->at[0];

	if (list->count != 1 || only->sa.sa_family != AF_INET6 ||
	    !IN6_IS_ADDR_UNSPECIFIED(&only->sa_int6.sin6_addr))
		return;
	list->at[list->count++] = (sockaddr_union_t){
		.sa_in = { .sin_family = AF_INET, .sin_port = address_port(only) },
	};
}

/* A listener takes the first address that it can use, and some clients try no other. */
static struct address_list *make_list(const struct addrinfo *found)
{
	struct address_list *list;
	size_t room = 1; /* for the fallback */

	for (const struct addrinfo *info = found; info; info = info->ai_next)
		room++;
	list = calloc(1, sizeof(*list) + room * sizeof(list->at[0]));
	if (!list)
		return NULL;
	add_family(list, found, AF_INET);
	add_family(list, found, AF_INET6);
	list->named = list->count;
	add_wildcard_fallback(list);
	return list;
}

static int lookup_error(int code)
{
	switch (code) {
	case EAI_SYSTEM:
		return last_error();
	case EAI_MEMORY:
		return ENOMEM;
	case EAI_AGAIN:
		return EAGAIN;
	default:
		return ENXIO;
	}
}

int address_lookup(const char *node, const char *port, struct address_list **list, const char **why)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	char *end;
	long number = strtol(port, &end, 10);
	int code;

	/* getaddrinfo() would take such a number modulo 65536. */
	if (!*end && (number < 0 || number > UINT16_MAX)) {
		*why = "a port is a number up to 65535";
		return EINVAL;
	}
	code = getaddrinfo(node, port, &hints, &found);
	if (code) {
		*why = gai_strerror(code);
		return lookup_error(code);
	}
	*list = make_list(found);
	freeaddrinfo(found);
	*why = "out of memory";
	if (!*list)
		return ENOMEM;
	if ((*list)->count)
		return 0;
	free(*list);
	*list = NULL;
	*why = "the name has no IP address";
	return ENXIO;
}
