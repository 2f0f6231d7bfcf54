/* SPDX-License-Identifier: MIT */
/* Only numeric addresses are taken: a name may have several, and msk_init() must not block. */
#include <ctype.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/error.h"
#include "conn.h"
#include "source.h"

#define LONGEST_TEXT (INET6_ADDRSTRLEN + IF_NAMESIZE)
#define NOT_NUMERIC "it is not a numeric IPv4 or IPv6 address, without a port or a prefix length"

/* Copy @text without the blanks and the brackets around it. Returns false if it is too long. */
static bool unwrap(char bare[LONGEST_TEXT + 1], const char *text)
{
	const char *end = text + strlen(text);

	while (isspace((unsigned char)*text))
		text++;
	while (end > text && isspace((unsigned char)end[-1]))
		end--;
	if (end - text > 2 && *text == '[' && end[-1] == ']') {
		text++;
		end--;
	}
	if (end - text > LONGEST_TEXT)
		return false;
	*(char *)mempcpy(bare, text, (size_t)(end - text)) = '\0';
	return true;
}

/* Return the index of the interface with this name or number, or 0. */
static unsigned int interface_index(const char *zone)
{
	char name[IF_NAMESIZE], *end;
	unsigned long number = strtoul(zone, &end, 10);

	if (*end || number > INT32_MAX)
		return if_nametoindex(zone);
	return if_indextoname((unsigned int)number, name) ? (unsigned int)number : 0;
}

/* Unlike getaddrinfo(), inet_pton() takes neither 10.1 for 10.0.0.1 nor 010 for 8. */
static const char *parse_bare(char *text, sockaddr_union_t *addr)
{
	struct sockaddr_in6 in6 = { .sin6_family = AF_INET6 };
	char *zone = text;

	if (inet_pton(AF_INET, text, &addr->sa_in.sin_addr) == 1) {
		addr->sa.sa_family = AF_INET;
		return NULL;
	}
	if (inet_pton(AF_INET6, strsep(&zone, "%"), &in6.sin6_addr) != 1)
		return NOT_NUMERIC;
	if (IN6_IS_ADDR_LINKLOCAL(&in6.sin6_addr) != !!zone)
		return zone ? "only a link-local address takes an interface"
			    : "a link-local address needs its interface, as in fe80::1%eth0";
	in6.sin6_scope_id = zone ? interface_index(zone) : 0;
	if (zone && !in6.sin6_scope_id)
		return "there is no such interface";
	address_copy(addr, (struct sockaddr *)&in6);
	return NULL;
}

static bool is_multicast(const sockaddr_union_t *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return IN_MULTICAST(ntohl(addr->sa_in.sin_addr.s_addr));
	return IN6_IS_ADDR_MULTICAST(&addr->sa_int6.sin6_addr);
}

const char *source_parse(const char *text, struct sockaddr_storage *source)
{
	sockaddr_union_t addr = { .sa_stor = { 0 } };
	char bare[LONGEST_TEXT + 1];
	const char *why;

	*source = addr.sa_stor;
	if (!unwrap(bare, text))
		return NOT_NUMERIC;
	why = *bare ? parse_bare(bare, &addr) : NULL;
	if (why || address_is_wildcard(&addr))
		return why;
	if (is_multicast(&addr))
		return "it is a multicast address";
	*source = addr.sa_stor;
	return NULL;
}

const char *source_phrase(const struct link *link, char phrase[SOURCE_PHRASE_SIZE])
{
	const sockaddr_union_t source = { .sa_stor = link->wanted_src };

	if (source.sa.sa_family == AF_UNSPEC)
		return "";
	/* The port is cut off, as it is always 0. */
	*strrchr(address_text(&source, stpcpy(phrase, " from ")), ':') = '\0';
	return phrase;
}

#define refuse(err, ...) error_set(trans, err, "cannot set the source address" __VA_ARGS__)

PUBLIC int msk_set_source(msk_trans_t *trans, const char *address)
{
	struct conn *conn = conn_of(trans);
	struct sockaddr_storage source;
	CANCEL_GUARD(guard);
	const char *why;
	bool in_time;

	if (!trans)
		return refuse(EINVAL, ": the transport is NULL");
	if (trans->server != MSK_CLIENT)
		return refuse(EINVAL, ": the transport is not a client");
	if (engine_inherited(conn->engine))
		return refuse(EINVAL, ": " INHERITED);
	why = source_parse(address ?: "", &source);
	if (why)
		return refuse(EINVAL, " to \"%.64s\": %s", address ?: "", why);
	loop_lock(&conn->engine->cm);
	in_time = conn->phase == PHASE_NEW;
	if (in_time)
		conn->link.wanted_src = source;
	loop_unlock(&conn->engine->cm);
	return in_time ? 0 : refuse(EBUSY, ": the transport has begun to connect, or has ended");
}
