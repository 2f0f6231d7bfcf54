/* SPDX-License-Identifier: MIT */
/* Parsing and checking of rreplay's command line. */
#include "options.h"
#include "common/message.h"
#include "common/route.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
	"usage: rreplay -c HOST:PORT | -s [HOST:]PORT | --list  [OPTION...]\n"
	"Play one side of a captured conversation against a live peer, and check its answers.\n"
	"\n"
	"  -c, --client HOST:PORT     play the client; also HOST PORT, or [IPV6]:PORT\n"
	"  -s, --server [HOST:]PORT   play the server, by default on all addresses; -S: on one\n"
	"  -p, --port PORT            the port, if -c, -s or -S has none\n"
	"      --list                 list the file's conversations, and what was skipped\n"
	"      --json                 print the list, or a replay's totals, as JSON\n"
	"  -f, --file FILE...         pcap or pcapng, compressed or not; several are one\n"
	"                             rotated set; - is standard input (pcap.out)\n"
	"      --stream N             the conversation, if there are several\n"
	"      --all                  play all conversations at once\n"
	"      --framing HOW          cut plain TCP by 9p, push or segment (detected)\n"
	"  -B, --banner               the server spoke first, if the file does not tell\n"
	"      --until-hole           play as far as the file allows, rather than refuse it\n"
	"      --sends-only           leave out reads, writes, atomics and immediate data\n"
	"      --compare HOW          exact (the default); 9p, by type, tag and error; or none\n"
	"  -n, --no-check             take any answer, as --compare none does\n"
	"      --mask [WHICH:]RANGE   ignore these bytes, as in 16-23, 5:8+4 or Rgetattr:80-\n"
	"  -k, --keep-going           go on past differences, and sum them up at the end\n"
	"      --copies N             play it N times side by side\n"
	"      --loop N               play it N times in turn, each on a new connection\n"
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
	TIMEOUT,
	JSON,
	ALL,
	UNTIL_HOLE,
	SENDS_ONLY,
	COMPARE,
	MASK,
	COPIES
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
	{ "json", no_argument, NULL, JSON },
	{ "all", no_argument, NULL, ALL },
	{ "until-hole", no_argument, NULL, UNTIL_HOLE },
	{ "sends-only", no_argument, NULL, SENDS_ONLY },
	{ "compare", required_argument, NULL, COMPARE },
	{ "mask", required_argument, NULL, MASK },
	{ "keep-going", no_argument, NULL, 'k' },
	{ "copies", required_argument, NULL, COPIES },
	/* These abbreviations were unambiguous in an earlier release, and must go on working. */
	{ "c", required_argument, NULL, 'c' },
	{ "se", required_argument, NULL, 's' },
	{ "t", required_argument, NULL, TIMEOUT },
	TOOL_ROUTE_OPTIONS,
	TOOL_COMMON_OPTIONS,
};

/* Return the index of @word among the @count @names. @choices lists them for the user. */
static int parse_choice(const char *word, const char *const *names, size_t count,
			const char *choices)
{
	for (size_t i = 0; i < count; i++)
		if (!strcasecmp(word, names[i]))
			return (int)i;
	tool_usage_error("%s, not '%s'", choices, word);
}

static enum framing parse_framing(const char *word)
{
	static const char *const names[] = { [FRAMING_AUTO] = "auto",
					     [FRAMING_9P] = "9p",
					     [FRAMING_PUSH] = "push",
					     [FRAMING_SEGMENT] = "segment" };

	return parse_choice(word, names, sizeof(names) / sizeof(*names),
			    "--framing is 9p, push or segment");
}

static enum comparison parse_comparison(const char *word)
{
	static const char *const names[] = {
		[COMPARE_EXACT] = "exact", [COMPARE_9P] = "9p", [COMPARE_NONE] = "none"
	};

	return parse_choice(word, names, sizeof(names) / sizeof(*names),
			    "--compare is exact, 9p or none");
}

/* A shell turns "-f talk.pcap*" into several words, so take those that follow too. */
static void add_paths(struct options *o, int argc, char **argv)
{
	o->paths[o->path_count++] = optarg;
	while (optind < argc && *argv[optind] != '-' && !access(argv[optind], F_OK))
		o->paths[o->path_count++] = argv[optind++];
}

/* Act on an option that says what to read. Returns false if it is another. */
static bool apply_input_option(struct options *o, int option, int argc, char **argv)
{
	switch (option) {
	case 'f':
		add_paths(o, argc, argv);
		break;
	case STREAM:
		if (!strcasecmp(optarg, "all"))
			o->all = true;
		else
			o->reader.stream = tool_parse_number("--stream", optarg, 1, UINT32_MAX);
		break;
	case ALL:
		o->all = true;
		break;
	case FRAMING:
		o->reader.framing = parse_framing(optarg);
		break;
	case 'B':
		o->reader.banner = true;
		break;
	case UNTIL_HOLE:
		o->until_hole = true;
		break;
	case SENDS_ONLY:
		o->sends_only = true;
		break;
	default:
		return false;
	}
	return true;
}

/* Act on an option that says how to play and to judge. Returns false if it is another. */
static bool apply_replay_option(struct options *o, int option)
{
	switch (option) {
	case 'n':
	case COMPARE:
		o->comparison = option == 'n' ? COMPARE_NONE : parse_comparison(optarg);
		break;
	case MASK:
		masks_parse(&o->masks, optarg);
		break;
	case 'k':
		o->keep_going = true;
		break;
	case COPIES:
		o->copies = tool_parse_number("--copies", optarg, 1, MAX_CONNECTIONS);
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
		return false;
	}
	return true;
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
	case JSON:
		o->json = true;
		break;
	default:
		if (!apply_input_option(o, option, argc, argv) && !apply_replay_option(o, option) &&
		    !tool_route_option(option, optarg))
			tool_common_option(option, help, &o->verbosity);
	}
}

static void check_options(const struct options *o)
{
	if (o->list == !!o->place.option)
		tool_usage_error("give one of -c HOST:PORT, -s PORT and --list; try --help");
	if (o->all && o->reader.stream)
		tool_usage_error("give only one of --all and --stream");
	if (o->masks.count && o->comparison != COMPARE_EXACT)
		tool_usage_error("--mask is for the exact comparison, and has no use with another");
	tool_check_route(o->side != SIDE_SERVER);
}

void options_parse(struct options *o, int argc, char **argv)
{
	int option;

	*o = (struct options){ .loops = 1, .copies = 1, .timeout = 30 };
	o->paths = calloc(argc + 1, sizeof(*o->paths));
	if (!o->paths)
		exit(tool_perror(ENOMEM, "cannot parse the command line"));
	while ((option = tool_next_option(argc, argv, ":c:s:S:p:f:Bnkb:r:vqh@", long_options)) !=
	       -1)
		apply_option(o, option, argc, argv);
	check_options(o);
	if (o->list) {
		while (optind < argc)
			o->paths[o->path_count++] = argv[optind++];
	} else {
		tool_place_operands(&o->place, argc, argv);
		tool_place_finish(&o->place, o->side == SIDE_SERVER ? "::" : NULL, NULL);
	}
	if (!o->path_count)
		o->paths[o->path_count++] = "pcap.out";
}

void options_free(struct options *o)
{
	free(o->paths);
	free(o->masks.items);
}
