/* SPDX-License-Identifier: MIT */
/* Parsing and checking of rcat's command line. */
#include "options.h"
#include "common/message.h"
#include "common/route.h"

#include <limits.h>

#define MAX_BLOCK_SIZE (1U << 30)
#define MAX_WINDOW 4096

enum {
	OPT_SEND_ONLY = UCHAR_MAX + 1,
	OPT_RECV_ONLY,
	OPT_PROGRESS
};

static const char help[] =
	"usage: rcat {-c ADDR | -s | -S ADDR} [OPTION...]\n"
	"Copy standard input to the peer, and the peer to standard output, over RDMA.\n"
	"\n"
	"  -c, --client ADDR      connect to ADDR\n"
	"  -s, --server           listen on all addresses\n"
	"  -S ADDR                listen on ADDR\n"
	"  -p, --port PORT        the port (1235); with 0 a server picks one\n"
	"  -m, --multi            receive from any number of clients, side by side\n"
	"  -w, --wait SECONDS     keep trying to connect for this long\n"
	"      --send-only        take no data from the peer\n"
	"      --recv-only        leave standard input alone\n"
	"  -b, --block-size SIZE  the most data in a message (1M); suffixes k, M, G\n"
	"  -r, --recv-num N       blocks that the peer may have in flight (4)\n"
	"  -x, --srq              share the server's receive buffers among its clients\n"
	"      --provider LIST    auto, verbs, tcp, any, or several, as in tcp,verbs\n"
	"      --tos N            the IP type of service, 0 to 255\n"
	"      --source ADDR      a client's own address\n"
	"      --progress         show bytes and rate on standard error\n"
	"  -d                     print the connection's counters at its end\n"
	"  -D, --stats PREFIX     serve them on a Unix socket whose path starts with PREFIX\n"
	"  -v, --verbose          log more; up to three times\n"
	"  -q, --quiet            print only errors, and what was asked for\n"
	"  -h, --help             print this\n"
	"  -@, --version          print the version\n"
	"\n"
	"VAHANA_PROVIDER is the default for --provider. The exit status is 0 or an errno value.\n";

static const char shorts[] = ":c:sS:p:mw:b:r:xdD:vqh@";

static const struct option longs[] = {
	{ "client", required_argument, NULL, 'c' },
	{ "server", no_argument, NULL, 's' },
	{ "port", required_argument, NULL, 'p' },
	{ "multi", no_argument, NULL, 'm' },
	{ "wait", required_argument, NULL, 'w' },
	{ "send-only", no_argument, NULL, OPT_SEND_ONLY },
	{ "recv-only", no_argument, NULL, OPT_RECV_ONLY },
	{ "block-size", required_argument, NULL, 'b' },
	{ "recv-num", required_argument, NULL, 'r' },
	{ "srq", no_argument, NULL, 'x' },
	{ "progress", no_argument, NULL, OPT_PROGRESS },
	/* Scripts may use these abbreviations, which --provider would make ambiguous. */
	{ "pr", no_argument, NULL, OPT_PROGRESS },
	{ "pro", no_argument, NULL, OPT_PROGRESS },
	{ "stats", required_argument, NULL, 'D' },
	TOOL_ROUTE_OPTIONS,
	TOOL_COMMON_OPTIONS,
};

static void apply(struct options *o, int option, int argc, char **argv)
{
	char *value = optarg;

	switch (option) {
	case 'c':
	case 's':
	case 'S':
		if (o->place.option && o->server != (option != 'c'))
			tool_usage_error("-c cannot be used with -s or -S");
		o->server = option != 'c';
		tool_place_option(&o->place, option, argc, argv);
		break;
	case 'p':
		tool_place_option(&o->place, option, argc, argv);
		break;
	case 'm':
		o->multi = true;
		break;
	case 'w':
		o->wait_seconds = tool_parse_seconds("the time to wait", value, 1, 0, INT_MAX);
		break;
	case OPT_SEND_ONLY:
		o->send_only = true;
		break;
	case OPT_RECV_ONLY:
		o->recv_only = true;
		break;
	case 'b':
		o->block_size = tool_parse_size("the block size", value, 1, MAX_BLOCK_SIZE);
		break;
	case 'r':
		o->window = tool_parse_number("the number of receives", value, 1, MAX_WINDOW);
		break;
	case 'x':
		o->srq = true;
		break;
	case OPT_PROGRESS:
		o->progress = true;
		break;
	case 'd':
		o->counters = true;
		break;
	case 'D':
		o->stats_prefix = value;
		break;
	default:
		if (!tool_route_option(option, value))
			tool_common_option(option, help, &o->verbosity);
	}
}

static void check(const struct options *o)
{
	if (!o->place.option && !o->place.words[0])
		tool_usage_error("one of -c ADDR, -s and -S ADDR is needed; try --help");
	if (o->send_only && o->recv_only)
		tool_usage_error("--send-only cannot be used with --recv-only");
	if (o->multi && !o->server)
		tool_usage_error("-m is for servers");
	if (o->multi && o->send_only)
		tool_usage_error("-m only receives, so it cannot be used with --send-only");
	if (o->wait_seconds && o->server)
		tool_usage_error("-w is for clients");
	tool_check_route(!o->server);
}

void options_parse(struct options *o, int argc, char **argv)
{
	int option;

	/* The defaults need seven blocks, which fit under the usual memlock limit of 8 MiB. */
	*o = (struct options){ .block_size = 1 << 20, .window = 4 };
	while ((option = tool_next_option(argc, argv, shorts, longs)) != -1)
		apply(o, option, argc, argv);
	tool_place_operands(&o->place, argc, argv);
	check(o);
	tool_place_finish(&o->place, o->server ? "::" : NULL, "1235");
	o->recv_only |= o->multi;
}
