/* SPDX-License-Identifier: MIT */
/* Parsing and checking of rdump's command line. */
#include "options.h"
#include "admin/client.h"
#include "capture/controls.h"
#include "common/message.h"
#include "common/parse.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
static const char help[] =
	"usage: rdump [-D DIRECTORY] [-p PID] -f FILE [OPTION...]\n"
	"Record the connections of a running process in a pcap file.\n"
	"The process must have been started with VAHANA_ADMIN=DIRECTORY.\n"
	"\n"
	"  -D, --dir DIRECTORY           where its admin socket is ($VAHANA_ADMIN)\n"
	"  -p, --pid PID                 the process, unless it is the only one there\n"
	"  -f, -w, --file FILE           - is standard output\n"
	"      --peer HOST[:PORT]        only the connections with this peer\n"
	"      --format FORMAT           rmitm: sends; iwarp: reads, writes and atomics too (rmitm)\n"
	CONTROLS_HELP
	"  -B, --buffer SIZE             for what has yet to be written (32M)\n"
	"  -v, --verbose  -q, --quiet  -h, --help  -@, --version\n";
/* clang-format on */

enum {
	PEER = 256,
	FORMAT
};

static const struct option long_options[] = {
	{ "dir", required_argument, NULL, 'D' },
	{ "pid", required_argument, NULL, 'p' },
	{ "peer", required_argument, NULL, PEER },
	{ "format", required_argument, NULL, FORMAT },
	{ "buffer", required_argument, NULL, 'B' },
	CONTROLS_OPTIONS,
	TOOL_COMMON_OPTIONS,
};

static enum writer_format parse_format(const char *name)
{
	if (!strcasecmp(name, "iwarp"))
		return FORMAT_IWARP;
	if (strcasecmp(name, "rmitm") != 0)
		tool_usage_error("there is no format '%s'; give rmitm or iwarp", name);
	return FORMAT_RMITM;
}

static void take_peer(struct tool_host_port *peer, int argc, char **argv)
{
	if (peer->option)
		tool_usage_error("--peer can be given only once");
	tool_place_option(peer, 'c', argc, argv);
	if (!peer->words[0])
		tool_usage_error("--peer needs a value, as in HOST or HOST:PORT");
}

static void add_peer(struct options *o, const struct sockaddr *address)
{
	struct endpoint *peer = &o->peers[o->peer_count++];

	*peer = endpoint_of(address);
	if (IN6_IS_ADDR_V4MAPPED(&peer->address) && !peer->address.s6_addr32[3])
		peer->address = in6addr_any;
}

static void resolve_peer(struct options *o, struct tool_host_port *peer)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *list;
	int err;

	tool_place_finish(peer, "::", "0");
	err = getaddrinfo(peer->node, peer->port, &hints, &list);
	if (err)
		exit(tool_error(ENXIO, "cannot resolve %s: %s", peer->node, gai_strerror(err)));
	for (const struct addrinfo *a = list; a && o->peer_count < MAX_PEERS; a = a->ai_next)
		add_peer(o, a->ai_addr);
	freeaddrinfo(list);
}

void options_parse(struct options *o, int argc, char **argv)
{
	struct tool_host_port peer = { 0 };
	int option;

	*o = (struct options){ .file.batched = true, .buffer = 32 << 20 };
	while ((option = tool_next_option(argc, argv, ":D:p:f:w:t:R:B:vqh@", long_options)) != -1) {
		if (option == 'D')
			o->directory = optarg;
		else if (option == 'p')
			o->pid = (pid_t)tool_parse_number("--pid", optarg, 1, INT32_MAX);
		else if (option == 'B')
			o->buffer =
				tool_parse_size("--buffer", optarg, ADMIN_MIN_RING, ADMIN_MAX_RING);
		else if (option == PEER)
			take_peer(&peer, argc, argv);
		else if (option == FORMAT)
			o->file.format = parse_format(optarg);
		else if (!controls_option(&o->file, option))
			tool_common_option(option, help, &o->verbosity);
	}
	tool_no_more_arguments(argc, argv);
	if (!o->file.path)
		tool_usage_error("give -f FILE, or -f - for standard output; try --help");
	controls_check(&o->file);
	o->directory = admin_directory(o->directory);
	if (peer.option)
		resolve_peer(o, &peer);
}

bool options_select(const struct options *o, const struct endpoint *peer)
{
	for (const struct endpoint *p = o->peers; p < o->peers + o->peer_count; p++)
		if ((IN6_IS_ADDR_UNSPECIFIED(&p->address) ||
		     IN6_ARE_ADDR_EQUAL(&p->address, &peer->address)) &&
		    (!p->port || p->port == peer->port))
			return true;
	return !o->peer_count;
}
