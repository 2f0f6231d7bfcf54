/* SPDX-License-Identifier: MIT */
/* Parsing and checking of rcat's command line. */
#include "options.h"
#include "common/message.h"
#include "common/route.h"

#include <limits.h>
#include <string.h>

#define MAX_BLOCK_SIZE (1U << 30)
#define MAX_WINDOW 4096

/* A connection needs seven of these blocks, which fit under the usual memlock limit of 8 MiB. */
#define DEFAULT_BLOCK_SIZE (1U << 20)
/* Where there may be hundreds of connections, or no data at all, the blocks are smaller. */
#define SMALL_BLOCK_SIZE (32U << 10)

enum {
	OPT_SEND_ONLY = UCHAR_MAX + 1,
	OPT_RECV_ONLY,
	OPT_PROGRESS,
	OPT_TCP_LISTEN,
	OPT_TCP_CONNECT
};

static const char help[] =
	"usage: rcat [OPTION...] HOST [PORT]\n"
	"       rcat -l [OPTION...] [HOST] [PORT]\n"
	"Copy standard input to the peer, and the peer to standard output, over RDMA.\n"
	"HOST PORT may also be written HOST:PORT or [IPV6]:PORT.\n"
	"\n"
	"  -c, --client HOST      connect to HOST\n"
	"  -l, --listen           listen, by default on all addresses\n"
	"  -s, --server           the same\n"
	"  -S HOST                listen on HOST\n"
	"  -p, --port PORT        the port (1235); with 0 a server picks one\n"
	"  -4, --ipv4             use only IPv4\n"
	"  -6, --ipv6             use only IPv6\n"
	"  -k, --keep-open        go on listening after a client has left\n"
	"  -m, --multi            receive from any number of clients, side by side\n"
	"  -e, --exec COMMAND     run a shell command on each connection; with -k, side by side\n"
	"      --tcp-listen [HOST:]PORT\n"
	"                         as a client, forward this TCP port (on 127.0.0.1) to the server\n"
	"      --tcp-connect [HOST:]PORT\n"
	"                         as a server, forward each client to this TCP port (on localhost)\n"
	"  -z, --probe            only find out whether the server is listening\n"
	"  -w, --wait TIME        keep trying to connect for this long, such as 10s or 250ms\n"
	"      --send-only        take no data from the peer\n"
	"      --recv-only        leave standard input alone\n"
	"  -b, --block-size SIZE  the most data in a message (1MiB; 32KiB to forward, and for -k -e)\n"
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

/* The digits other than 4 and 6 are here only so that nc's "-q0" can be explained. */
static const char shorts[] = ":c:lsS:p:46kme:znNw:b:r:xdD:vqh@01235789";

static const struct option longs[] = {
	{ "client", required_argument, NULL, 'c' },
	{ "server", no_argument, NULL, 's' },
	{ "port", required_argument, NULL, 'p' },
	{ "listen", no_argument, NULL, 'l' },
	{ "ipv4", no_argument, NULL, '4' },
	{ "ipv6", no_argument, NULL, '6' },
	{ "keep-open", no_argument, NULL, 'k' },
	{ "exec", required_argument, NULL, 'e' },
	{ "tcp-listen", required_argument, NULL, OPT_TCP_LISTEN },
	{ "tcp-connect", required_argument, NULL, OPT_TCP_CONNECT },
	{ "probe", no_argument, NULL, 'z' },
	{ "multi", no_argument, NULL, 'm' },
	{ "wait", required_argument, NULL, 'w' },
	{ "send-only", no_argument, NULL, OPT_SEND_ONLY },
	{ "recv-only", no_argument, NULL, OPT_RECV_ONLY },
	{ "block-size", required_argument, NULL, 'b' },
	{ "recv-num", required_argument, NULL, 'r' },
	{ "srq", no_argument, NULL, 'x' },
	{ "progress", no_argument, NULL, OPT_PROGRESS },
	/*
	 * Scripts may use these abbreviations, which --provider and --probe would make ambiguous.
	 */
	{ "pr", no_argument, NULL, OPT_PROGRESS },
	{ "pro", no_argument, NULL, OPT_PROGRESS },
	{ "stats", required_argument, NULL, 'D' },
	TOOL_ROUTE_OPTIONS,
	TOOL_COMMON_OPTIONS,
};

static void set_role(struct options *o, int option, int argc, char **argv)
{
	if (o->place.option && o->server != (option != 'c'))
		tool_usage_error("-c cannot be used with -l, -s or -S");
	o->server = option != 'c';
	tool_place_option(&o->place, option == 'l' ? 's' : option, argc, argv);
}

static void set_family(struct options *o, int family)
{
	if (o->family != AF_UNSPEC && o->family != family)
		tool_usage_error("-4 cannot be used with -6");
	o->family = family;
}

/* A port alone is on this host, and is not opened to others. */
static void set_tcp(struct options *o, int option, char *value)
{
	if (o->tcp.node)
		tool_usage_error("give only one --tcp-listen or --tcp-connect");
	if (option == OPT_TCP_LISTEN)
		tool_parse_place(&o->tcp, value, "127.0.0.1", true);
	else
		tool_parse_place(&o->tcp, value, "localhost", false);
}

/* Apply an option that says where the connections go, and how many there are. */
static bool apply_connection_option(struct options *o, int option, int argc, char **argv)
{
	switch (option) {
	case 'c':
	case 'l':
	case 's':
	case 'S':
		set_role(o, option, argc, argv);
		break;
	case 'p':
		tool_place_option(&o->place, option, argc, argv);
		break;
	case '4':
	case '6':
		set_family(o, option == '4' ? AF_INET : AF_INET6);
		break;
	case 'k':
		o->keep_open = true;
		break;
	case 'm':
		o->side_by_side = true;
		break;
	case 'z':
		o->probe = true;
		break;
	case 'n':
	case 'N':
		/*
		 * These ask nc for what rcat always does: no names for addresses, and half-closes.
		 */
		break;
	default:
		return false;
	}
	return true;
}

static void apply(struct options *o, int option, char *value)
{
	switch (option) {
	case 'e':
		o->command = value;
		break;
	case OPT_TCP_LISTEN:
	case OPT_TCP_CONNECT:
		set_tcp(o, option, value);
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

static _Noreturn void refuse_delay(void)
{
	tool_usage_error("-q means quiet, and takes no delay as it does in nc; leave it out");
}

static void refuse_digit(int digit, bool after_quiet)
{
	if (after_quiet)
		refuse_delay();
	tool_usage_error("unknown option '-%c'; try --help", digit);
}

/*
 * In nc, "-q 1" is a delay. Here that @word would be taken for a host or a port, so it is refused
 * if it is a small number, and the @place has a port without it.
 */
static void check_word_after_quiet(const char *word, struct tool_host_port place, char **operands)
{
	if (!word || !*word || strlen(word) > 3 || word[strspn(word, "0123456789")])
		return;
	for (; *operands && !place.words[1]; operands++)
		if (*operands != word)
			place.words[place.words[0] ? 1 : 0] = *operands;
	if (tool_place_has_port(&place))
		refuse_delay();
}

static void check_role(const struct options *o, bool listens_on_tcp)
{
	if (!o->place.option && !o->place.words[0])
		tool_usage_error("give HOST PORT to connect, or -l PORT to listen; try --help");
	if (o->side_by_side && !o->server)
		tool_usage_error("-m is for servers");
	if (o->keep_open && !o->server && !listens_on_tcp)
		tool_usage_error("-k is for servers");
	if (o->tcp.node && !listens_on_tcp && !o->server)
		tool_usage_error("--tcp-connect is for servers; a client takes --tcp-listen");
	if (listens_on_tcp && o->server)
		tool_usage_error("--tcp-listen is for clients; a server takes --tcp-connect");
	if (o->wait_seconds > 0 && o->server)
		tool_usage_error("-w is for clients");
	if (o->probe && o->server)
		tool_usage_error("-z is for clients");
	tool_check_route(!o->server);
}

static void check_data(const struct options *o)
{
	const char *other_end = o->command ? "--exec" : o->tcp.node ? "forwarding" : NULL;

	if (o->send_only && o->recv_only)
		tool_usage_error("--send-only cannot be used with --recv-only");
	if (!other_end && o->side_by_side && o->send_only)
		tool_usage_error("-m only receives, so it cannot be used with --send-only");
	if (!other_end)
		return;
	if (o->command && o->tcp.node)
		tool_usage_error("--exec cannot be used with forwarding");
	if (o->command && !*o->command)
		tool_usage_error("the command is empty");
	if (o->probe)
		tool_usage_error("-z moves no data, so it cannot be used with %s", other_end);
	if (o->send_only || o->recv_only)
		tool_usage_error("%s cannot be used with --send-only or --recv-only", other_end);
	if (o->srq && o->server)
		tool_usage_error("-x cannot be used with %s: one slow reader would stall all",
				 other_end);
}

/* Fill in what the options that were given imply. */
static void complete(struct options *o)
{
	bool stdio = !o->command && !o->tcp.node;
	bool small_blocks;

	o->recv_only |= o->probe || (stdio && o->side_by_side);
	o->send_only |= o->probe;
	o->keep_open |= o->side_by_side || o->tcp.node;
	o->side_by_side |= o->keep_open && !stdio;
	small_blocks = o->probe || (o->keep_open && !stdio);
	if (!o->block_size)
		o->block_size = small_blocks ? SMALL_BLOCK_SIZE : DEFAULT_BLOCK_SIZE;
}

void options_parse(struct options *o, int argc, char **argv)
{
	bool listens_on_tcp = false, quiet = false;
	const char *after_quiet = NULL;
	int option;

	*o = (struct options){ .family = AF_UNSPEC, .window = 4 };
	while ((option = tool_next_option(argc, argv, shorts, longs)) != -1) {
		listens_on_tcp |= option == OPT_TCP_LISTEN;
		quiet |= option == 'q';
		if (option == 'q')
			after_quiet = argv[optind];
		if (option >= '0' && option <= '9' && option != '4' && option != '6')
			refuse_digit(option, quiet);
		if (!apply_connection_option(o, option, argc, argv))
			apply(o, option, optarg);
	}
	check_word_after_quiet(after_quiet, o->place, argv + optind);
	tool_place_operands(&o->place, argc, argv);
	check_role(o, listens_on_tcp);
	check_data(o);
	tool_place_finish(&o->place, o->server ? "::" : NULL, "1235");
	complete(o);
}
