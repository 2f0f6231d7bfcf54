/* SPDX-License-Identifier: MIT */
/* Parsing and checking of rreplay's command line. */
#include "options.h"
#include "common/message.h"
#include "common/route.h"

#include <string.h>

static const char help[] =
	"usage: rreplay -c HOST:PORT | -s [HOST:]PORT | --list  [OPTION...]\n"
	"Play one side of a captured conversation against a live peer, and check its answers.\n"
	"\n"
	"  -c, --client HOST:PORT     play the client; also HOST PORT, or [IPV6]:PORT\n"
	"  -s, --server [HOST:]PORT   play the server, by default on all addresses; -S: on one\n"
	"  -p, --port PORT            the port, if -c, -s or -S has none\n"
	"      --list                 list the file's conversations\n"
	"  -f, --file FILE            pcap or pcapng; - is standard input (pcap.out)\n"
	"      --stream N             the conversation, if there are several\n"
	"      --framing HOW          cut plain TCP by 9p, push or segment (detected)\n"
	"  -B, --banner               the server spoke first, if the file does not tell\n"
	"  -n, --no-check             take any answer\n"
	"      --loop N               play it N times, each on a new connection\n"
	"      --speed FACTOR         keep the captured timing, so many times as fast\n"
	"      --timeout TIME         how long the peer may be silent (30s)\n"
	"  -b, --block-size SIZE      the largest message (from the file; 1028k for a pipe)\n"
	"  -r, --recv-num N           receives to keep posted\n"
	"      --provider LIST        auto, verbs, tcp, any, or several, as in tcp,verbs\n"
	"      --tos N                the IP type of service, 0 to 255\n"
	"      --source ADDRESS       a client's own address\n"
	"  -v, --verbose  -q, --quiet  -h, --help  -@, --version\n";

enum {
	LIST = 256,
	STREAM,
	FRAMING,
	LOOP,
	SPEED,
	TIMEOUT
};

static const struct option long_options[] = {
	{ "client", required_argument, NULL, 'c' },
	{ "list", no_argument, NULL, LIST },
	{ "server", required_argument, NULL, 's' },
	{ "port", required_argument, NULL, 'p' },
	{ "file", required_argument, NULL, 'f' },
	{ "stream", required_argument, NULL, STREAM },
	{ "framing", required_argument, NULL, FRAMING },
	{ "banner", no_argument, NULL, 'B' },
	{ "no-check", no_argument, NULL, 'n' },
	{ "loop", required_argument, NULL, LOOP },
	{ "speed", required_argument, NULL, SPEED },
	{ "timeout", required_argument, NULL, TIMEOUT },
	{ "block-size", required_argument, NULL, 'b' },
	{ "recv-num", required_argument, NULL, 'r' },
	TOOL_ROUTE_OPTIONS,
	TOOL_COMMON_OPTIONS,
};

static enum framing parse_framing(const char *name)
{
	static const char *const names[] = { [FRAMING_AUTO] = "auto",
					     [FRAMING_9P] = "9p",
					     [FRAMING_PUSH] = "push",
					     [FRAMING_SEGMENT] = "segment" };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (!strcasecmp(name, names[i]))
			return (enum framing)i;
	tool_usage_error("--framing is 9p, push or segment, not '%s'", name);
}

static void apply_option(struct options *o, int option, int argc, char **argv)
{
	switch (option) {
	case 'c':
	case 's':
	case 'S':
		if (o->place.option)
			tool_usage_error("give only one of -c, -s and -S");
		o->side = option == 'c' ? SIDE_CLIENT : SIDE_SERVER;
		tool_place_option(&o->place, option, argc, argv);
		break;
	case 'p':
		tool_place_option(&o->place, option, argc, argv);
		break;
	case LIST:
		o->list = true;
		break;
	case 'f':
		o->path = optarg;
		break;
	case STREAM:
		o->reader.stream = tool_parse_number("--stream", optarg, 1, UINT32_MAX);
		break;
	case FRAMING:
		o->reader.framing = parse_framing(optarg);
		break;
	case 'B':
		o->reader.banner = true;
		break;
	case 'n':
		o->check = false;
		break;
	case LOOP:
		o->loops = tool_parse_number("--loop", optarg, 1, UINT32_MAX);
		break;
	case SPEED:
		o->speed = tool_parse_real("--speed", optarg, 1e-6, 1e6);
		break;
	case TIMEOUT:
		o->timeout = tool_parse_seconds("--timeout", optarg, 1, 0.001, 86400);
		break;
	case 'b':
		o->block_size = tool_parse_size("--block-size", optarg, 1, CAPTURE_MAX_MESSAGE);
		break;
	case 'r':
		o->receives = tool_parse_number("--recv-num", optarg, 1, 16384);
		break;
	default:
		if (!tool_route_option(option, optarg))
			tool_common_option(option, help, &o->verbosity);
	}
}

void options_parse(struct options *o, int argc, char **argv)
{
	int option;

	*o = (struct options){ .path = "pcap.out", .check = true, .loops = 1, .timeout = 30 };
	while ((option = tool_next_option(argc, argv, ":c:s:S:p:f:Bnb:r:vqh@", long_options)) != -1)
		apply_option(o, option, argc, argv);
	if (o->list == !!o->place.option)
		tool_usage_error("give one of -c HOST:PORT, -s PORT and --list; try --help");
	tool_check_route(o->side != SIDE_SERVER);
	if (o->list) {
		tool_no_more_arguments(argc, argv);
		return;
	}
	tool_place_operands(&o->place, argc, argv);
	tool_place_finish(&o->place, o->side == SIDE_SERVER ? "::" : NULL, NULL);
}
