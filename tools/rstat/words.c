/* SPDX-License-Identifier: MIT */
/* Turning the numbers, addresses and strings of a report into text. */
#include "words.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define NAME_IN(names, value) \
	((value) < sizeof(names) / sizeof(*(names)) && (names)[value] ? (names)[value] : "unknown")

#define FORMAT_INTO(array, format)                             \
	do {                                                   \
		va_list args;                                  \
		va_start(args, format);                        \
		vsnprintf(array, sizeof(array), format, args); \
		va_end(args);                                  \
	} while (0)

struct word word(const char *format, ...)
{
	struct word result;

	FORMAT_INTO(result.text, format);
	return result;
}

struct phrase phrase(const char *format, ...)
{
	struct phrase result;

	FORMAT_INTO(result.text, format);
	return result;
}

struct phrase escaped(const char *bytes, size_t room)
{
	struct phrase result;

	tool_escape(result.text, sizeof(result.text), bytes, strnlen(bytes, room));
	return result;
}

const char *role_name(uint32_t role)
{
	static const char *const names[] = {
		[ADMIN_LISTENER] = "listener",
		[ADMIN_CLIENT] = "client",
		[ADMIN_CHILD] = "child",
	};

	return NAME_IN(names, role);
}

const char *state_name(uint32_t state)
{
	static const char *const names[] = {
		[ADMIN_LISTENING] = "listening", [ADMIN_CONNECTING] = "connecting",
		[ADMIN_CONNECTED] = "connected", [ADMIN_CLOSING] = "closing",
		[ADMIN_CLOSED] = "closed",
	};

	return NAME_IN(names, state);
}

const char *path_name(uint32_t path)
{
	static const char *const names[] = {
		[MSK_PATH_NONE] = "none",
		[MSK_PATH_VERBS] = "verbs",
		[MSK_PATH_SOCKET] = "socket",
		[MSK_PATH_SHM] = "shm",
	};

	return NAME_IN(names, path);
}

struct word providers_word(uint32_t providers)
{
	const uint32_t verbs = 1U << MSK_PROVIDER_VERBS, tcp = 1U << MSK_PROVIDER_TCP;
	struct word all =
		word("%s%s%s", providers & verbs ? ",verbs" : "", providers & tcp ? ",tcp" : "",
		     providers & ~(verbs | tcp) ? ",unknown" : "");

	return word("%s", all.text + !!providers);
}

struct word version_word(uint32_t version)
{
	return word("%u.%u.%u", version / 1000000, version / 1000 % 1000, version % 1000);
}

struct word address_word(const struct admin_address *address)
{
	unsigned int port = ntohs(address->port);
	char text[INET6_ADDRSTRLEN];
	struct in6_addr host;

	memcpy(&host, address->host, sizeof(host));
	if (IN6_IS_ADDR_UNSPECIFIED(&host))
		return port ? word("*:%u", port) : (struct word){ "" };
	if (IN6_IS_ADDR_V4MAPPED(&host))
		return word("%s:%u", inet_ntop(AF_INET, &host.s6_addr[12], text, sizeof(text)),
			    port);
	return word("[%s]:%u", inet_ntop(AF_INET6, &host, text, sizeof(text)), port);
}

struct word time_word(uint64_t ms)
{
	uint64_t seconds = ms / 1000;

	if (!seconds)
		return word("%" PRIu64 "ms", ms);
	if (seconds < 120)
		return word("%" PRIu64 "s", seconds);
	if (seconds / 60 < 120)
		return word("%" PRIu64 "m", seconds / 60);
	if (seconds / 3600 < 48)
		return word("%" PRIu64 "h", seconds / 3600);
	return word("%" PRIu64 "d", seconds / 86400);
}

struct word amount_word(double amount)
{
	const char *prefix = " kMGTPEZ";
	bool whole;

	while (amount >= 999.5 && prefix[1]) {
		amount /= 1000;
		prefix++;
	}
	whole = amount >= 9.95 || (*prefix == ' ' && amount == (int)amount);
	return word("%.*f%.*s", !whole, amount, *prefix != ' ', prefix);
}
