/* SPDX-License-Identifier: MIT */
/* Parsing and checking of rmitm's command line. */
#include "options.h"
#include "capture/controls.h"
#include "common/message.h"
#include "common/route.h"
#include "common/transport.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

/* clang-format off */
static const char help[] =
	"usage: rmitm -s [HOST:]PORT -c HOST:PORT [OPTION...]\n"
	"Relay clients to a target, and record their messages in a pcap file.\n"
	"Only sends are relayed: RDMA reads and writes are not.\n"
	"\n"
	"  -s, --server [HOST:]PORT      listen, by default on all addresses; -S: on one\n"
	"  -c, --client HOST:PORT        the target; also HOST PORT, or [IPV6]:PORT\n"
	"  -p, --port PORT               the port of the -s, -S or -c that has none\n"
	"  -f, -w, --file FILE           - is standard output (pcap.out)\n"
	CONTROLS_HELP
	"  -b, --block-size SIZE         the largest message (1028k)\n"
	"  -r, --recv-num N              receives for each side of each client (3)\n"
	"  -E, --rand-byte P             replace each byte with this probability\n"
	"  -e, --flip-bit P              flip a bit of each byte with this probability\n"
	"      --seed N                  repeat an earlier run's choice of bytes\n"
	"      --delay TIME              hold each message back; a bare number is milliseconds\n"
	"      --provider LIST           auto, verbs, tcp, any, or several, as in tcp,verbs\n"
	"      --listen-provider LIST    the same, only towards the clients\n"
	"      --target-provider LIST    or only towards the target\n"
	"      --tos N                   the IP type of service, 0 to 255\n"
	"      --source ADDRESS          call the target from this address\n"
	"  -v, --verbose  -q, --quiet  -h, --help  -@, --version\n";
/* clang-format on */

enum {
	SEED = 256,
	DELAY,
	LISTEN_PROVIDER,
	TARGET_PROVIDER
};

static const struct option long_options[] = {
	CONTROLS_OPTIONS,
	{ "rand-byte", required_argument, NULL, 'E' },
	{ "flip-bit", required_argument, NULL, 'e' },
	{ "seed", required_argument, NULL, SEED },
	{ "delay", required_argument, NULL, DELAY },
	{ "listen-provider", required_argument, NULL, LISTEN_PROVIDER },
	{ "target-provider", required_argument, NULL, TARGET_PROVIDER },
	{ "server", required_argument, NULL, 's' },
	{ "client", required_argument, NULL, 'c' },
	{ "port", required_argument, NULL, 'p' },
	{ "block-size", required_argument, NULL, 'b' },
	{ "recv-num", required_argument, NULL, 'r' },
	TOOL_ROUTE_OPTIONS,
	TOOL_COMMON_OPTIONS,
};

/* For one side, "auto" makes no choice. */
static const char *parse_provider(const char *list)
{
	if (!*list)
		tool_usage_error("the list of providers is empty");
	return strcmp(list, "auto") != 0 ? list : NULL;
}

static void apply_option(struct options *o, int option)
{
	switch (option) {
	case 'b':
		o->block_size = tool_parse_size("--block-size", optarg, 1, 1 << 30);
		break;
	case 'r':
		o->receives = tool_parse_number("--recv-num", optarg, 1, 16384);
		break;
	case 'E':
		o->rand_byte = tool_parse_real("--rand-byte", optarg, 0, 1);
		break;
	case 'e':
		o->flip_bit = tool_parse_real("--flip-bit", optarg, 0, 1);
		break;
	case SEED:
		o->seed = tool_parse_number("--seed", optarg, 0, UINT64_MAX);
		break;
	case DELAY:
		o->delay = tool_parse_seconds("--delay", optarg, 1e-3, 0, 3600);
		break;
	case LISTEN_PROVIDER:
		o->listen_provider = parse_provider(optarg);
		break;
	case TARGET_PROVIDER:
		o->target_provider = parse_provider(optarg);
		break;
	default:
		if (!controls_option(&o->file, option) && !tool_route_option(option, optarg))
			tool_common_option(option, help, &o->verbosity);
	}
}

/* Give the @port of a -p that follows no host to the one place that still needs a port. */
static void assign_port(struct options *o, char *port)
{
	bool listener_has = tool_place_has_port(&o->listen);

	if (listener_has == tool_place_has_port(&o->target))
		tool_usage_error("-p %s could be for -s or for -c, as %s a port; write HOST:PORT",
				 port, listener_has ? "each already has" : "neither has");
	(listener_has ? &o->target : &o->listen)->port_option = port;
}

/*
 * There are two places, so a -p belongs to the @place before it, if there is one that needs a port.
 * Otherwise it is kept as the @spare, until the whole command line is known.
 */
static void take_port(struct tool_host_port *place, char **spare, char *port)
{
	if (place && !tool_place_has_port(place))
		place->port_option = port;
	else if (!*spare)
		*spare = port;
	else
		tool_usage_error("it is unclear where -p %s and -p %s belong; write HOST:PORT",
				 *spare, port);
}

static void parse_arguments(struct options *o, int argc, char **argv)
{
	struct tool_host_port *place = NULL;
	char *spare_port = NULL;
	int option;

	while ((option = tool_next_option(argc, argv, ":s:S:c:p:f:w:t:R:b:r:E:e:vqh@",
					  long_options)) != -1) {
		if (option == 's' || option == 'S' || option == 'c') {
			place = option == 'c' ? &o->target : &o->listen;
			tool_place_option(place, option, argc, argv);
		} else if (option == 'p') {
			take_port(place, &spare_port, optarg);
		} else {
			apply_option(o, option);
		}
	}
	if (!o->listen.option || !o->target.option)
		tool_usage_error("give both -s PORT and -c HOST:PORT; try --help");
	if (spare_port)
		assign_port(o, spare_port);
}

void options_parse(struct options *o, int argc, char **argv)
{
	*o = (struct options){
		.file.path = "pcap.out",
		.block_size = TOOL_BLOCK_SIZE,
		/* With 3, one client's buffers fit under the usual memlock limit of 8 MiB. */
		.receives = 3,
		.seed = (uint64_t)time(NULL) * 100000 + (uint64_t)getpid() % 100000,
	};
	parse_arguments(o, argc, argv);
	tool_place_finish(&o->listen, "::", NULL);
	tool_place_finish(&o->target, NULL, NULL);
	controls_check(&o->file);
	tool_no_more_arguments(argc, argv);
}
