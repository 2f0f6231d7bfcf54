/* SPDX-License-Identifier: MIT */
/* Parsing of places: HOST:PORT, [IPV6]:PORT, HOST PORT, and HOST with -p PORT. */
#include "parse.h"
#include "message.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The parts of one word. The host is not terminated, and the port is NULL if there is none. */
struct parts {
	const char *host;
	int host_length;
	char *port;
};

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

/* Tell whether the first @length bytes of @text are an IPv6 address, with or without a zone. */
static bool is_ipv6(const char *text, size_t length)
{
	const char *zone = memchr(text, '%', length);
	char copy[INET6_ADDRSTRLEN + 1];
	struct in6_addr address;

	if (zone && memchr(zone, ':', text + length - zone))
		return false;
	snprintf(copy, sizeof(copy), "%.*s", (int)(zone ? (size_t)(zone - text) : length), text);
	return inet_pton(AF_INET6, copy, &address) == 1;
}

static struct parts split_brackets(char *word)
{
	char *end = strchr(word, ']');

	if (!end || (end[1] && end[1] != ':'))
		tool_usage_error("'%s' must have the form [ADDRESS] or [ADDRESS]:PORT", word);
	return (struct parts){ word + 1, (int)(end - word - 1), end[1] ? end + 2 : NULL };
}

/* A word that is an IPv6 address as a whole has no port, whatever its last group looks like. */
static struct parts split(char *word)
{
	char *colon = strrchr(word, ':');

	if (*word == '[')
		return split_brackets(word);
	if (!colon || is_ipv6(word, strlen(word)))
		return (struct parts){ word, (int)strlen(word), NULL };
	if (colon != strchr(word, ':') && !is_ipv6(word, colon - word))
		tool_usage_error("'%s' is not HOST:PORT, [IPV6]:PORT or an IPv6 address", word);
	return (struct parts){ word, (int)(colon - word), colon + 1 };
}

/*
 * As with nc -l, a word that stands alone after -s is a port if it can be one. A name is a host,
 * though, if -p gives the port. Elsewhere the word should be a host, but a small number is a port
 * whose host has been forgotten: the resolver would make the useless address 0.0.27.188 of 7100.
 */
static bool is_lone_port(const struct tool_host_port *place)
{
	const char *word = place->words[0];

	if (!word || place->words[1])
		return false;
	if (place->option != 's')
		return is_number(word) && word[0] != '0' && strlen(word) <= strlen("65535");
	return is_number(word) || (!place->port_option && getservbyname(word, "tcp"));
}

static struct parts first_word(const struct tool_host_port *place)
{
	if (!place->words[0] || is_lone_port(place))
		return (struct parts){ "", 0, place->words[0] };
	if (!*place->words[0])
		tool_usage_error("the address is empty");
	return split(place->words[0]);
}

void tool_place_option(struct tool_host_port *place, int option, int argc, char **argv)
{
	if (option == 'p') {
		place->port_option = optarg;
		return;
	}
	/* In "-s -p 7100", getopt has taken the next option for the value. Give it back. */
	if (optarg && *optarg == '-' && optarg[1] && optarg == argv[optind - 1]) {
		optind--;
		optarg = NULL;
	}
	/* A bare -s leaves an earlier -S in force. */
	if (optarg || !place->option)
		place->option = option;
	if (!optarg)
		return;
	place->words[0] = optarg;
	place->words[1] = optind < argc && *argv[optind] != '-' ? argv[optind++] : NULL;
}

void tool_place_operands(struct tool_host_port *place, int argc, char **argv)
{
	for (int i = 0; i < 2; i++)
		if (!place->words[i] && optind < argc)
			place->words[i] = argv[optind++];
	tool_no_more_arguments(argc, argv);
}

bool tool_place_has_port(const struct tool_host_port *place)
{
	return place->port_option || place->words[1] || first_word(place).port;
}

static unsigned int port_number(const char *text, unsigned int min)
{
	const struct servent *service = getservbyname(text, "tcp");

	if (service)
		return ntohs(service->s_port);
	if (isalpha((unsigned char)*text))
		tool_usage_error("the port '%s' is neither a number nor a known service", text);
	return tool_parse_number("the port", text, min, UINT16_MAX);
}

/* Check @port, which may be NULL, and keep it. It must agree with any that was given before. */
static void set_port(struct tool_host_port *place, char *port, unsigned int min)
{
	unsigned int number;

	if (!port)
		return;
	number = port_number(port, min);
	if (place->port && port_number(place->port, min) != number)
		tool_usage_error("the port is given twice, as %s and as %s", place->port, port);
	place->port = port;
}

/*
 * ::1:7100 is a valid address, and has always been taken for one, but the user may have meant
 * [::1]:7100. Say so, and fail if there is no @default_port with which to go on.
 */
static void explain_last_group(const char *word, const char *default_port)
{
	const char *colon = strrchr(word, ':');
	char text[TOOL_MAX_LINE];

	if (!colon || !is_number(colon + 1) || !is_ipv6(word, colon - word))
		return;
	snprintf(text, sizeof(text),
		 "'%s' is an IPv6 address with no port; if %s is the port, write [%.*s]%s", word,
		 colon + 1, (int)(colon - word), word, colon);
	if (!default_port)
		tool_usage_error("%s", text);
	tool_note("%s", text);
}

static void set_node(struct tool_host_port *place, struct parts parts, char *default_node,
		     bool listens)
{
	if (parts.host_length >= (int)sizeof(place->host))
		tool_usage_error("the host name is too long");
	snprintf(place->host, sizeof(place->host), "%.*s", parts.host_length, parts.host);
	/* An unset variable in "-S $address -p 7100" must not open the port to everyone. */
	if (place->option == 'S' && !*place->host)
		tool_usage_error(
			"-S needs an address before the port; -s listens on all addresses");
	place->node = *place->host ? place->host : default_node;
	/* This is how ss and netstat show a listener on all addresses. */
	if (listens && !strcmp(place->host, "*"))
		place->node = "::";
	if (!place->node)
		tool_usage_error("the host to connect to is missing; write HOST:PORT");
}

static void finish(struct tool_host_port *place, char *default_node, char *default_port,
		   bool listens)
{
	struct parts parts = first_word(place);
	unsigned int min = listens ? 0 : 1;

	set_node(place, parts, default_node, listens);
	set_port(place, parts.port, min);
	set_port(place, place->words[1], min);
	set_port(place, place->port_option, min);
	if (place->port)
		return;
	if (place->words[0])
		explain_last_group(place->words[0], default_port);
	if (!default_port && place->option == 'c')
		tool_usage_error("-c needs an address and a port, as in HOST:PORT");
	if (!default_port)
		tool_usage_error("the port for '%s' is missing; write HOST:PORT", place->node);
	place->port = default_port;
}

void tool_place_finish(struct tool_host_port *place, char *default_node, char *default_port)
{
	finish(place, default_node, default_port, default_node != NULL);
}

void tool_parse_place(struct tool_host_port *place, char *word, char *default_node, bool listens)
{
	*place = (struct tool_host_port){ .option = 's', .words = { word } };
	finish(place, default_node, NULL, listens);
}
