/* SPDX-License-Identifier: MIT */
/* Parsing and checking of rperf's command line. */
#include "options.h"
#include "common/message.h"
#include "common/route.h"

#include <stdlib.h>
#include <string.h>

const char *const mode_names[] = { "latency", "stream", NULL };
const char *const operation_names[] = { "send", "write",	"read",	      "echo",
					"call", "call-request", "call-reply", NULL };

static const char help[] =
	"usage: rperf -s [HOST][:PORT] [--provider LIST] [--tos N] [--once]\n"
	"       rperf -c HOST[:PORT] [OPTION...]\n"
	"Measure latency, message rate and bandwidth. A LIST has commas; a test is run for each\n"
	"combination.\n"
	"\n"
	"  -s, --server              listen, by default on all addresses; -S HOST: on one\n"
	"      --once                exit after one test\n"
	"  -c, --client HOST[:PORT]  run tests against that server; also HOST PORT, or [IPV6]:PORT\n"
	"  -p, --port PORT           (1236)\n"
	"      --provider LIST       auto, verbs, tcp, any, or several in order of preference\n"
	"      --tos N               the IP type of service, 0 to 255\n"
	"      --source ADDRESS      a client's own address\n"
	"  -m, --mode LIST           latency, stream (both)\n"
	"  -o, --operation LIST      send, write, read, echo; or call, whose payload goes both\n"
	"                            ways, call-request, call-reply (send)\n"
	"  -b, --size LIST           such as 512, 64KB or 1MiB; FROM:TO doubles (64,4k,64k,1M)\n"
	"  -d, --depth LIST          operations in flight (latency: 1, stream: 50)\n"
	"  -n, --connections LIST    (1)\n"
	"  -w, --workers LIST        at each end (1)\n"
	"  -r, --receives N          kept posted by the server (as the depth; latency: twice that)\n"
	"      --idle N              connections that carry nothing (0)\n"
	"      --spin TIME           at each end, such as 50us (the library's choice)\n"
	"  -t, --time TIME           for each test, such as 10s; a bare number is milliseconds (1s)\n"
	"      --count N             so many operations on each connection instead, and no warm-up\n"
	"      --thread              post streams from a thread, not from callbacks; calls block\n"
	"      --register            register the memory of calls, at both ends\n"
	"      --verify              check every payload\n"
	"      --json                print a JSON object on a line for each test\n"
	"  -v, --verbose  -q, --quiet  -h, --help  -@, --version\n";

enum {
	ONCE = 256,
	IDLE,
	SPIN,
	COUNT,
	THREAD,
	REGISTER,
	VERIFY,
	JSON
};

static const struct option long_options[] = {
	{ "server", no_argument, NULL, 's' },
	{ "once", no_argument, NULL, ONCE },
	{ "client", required_argument, NULL, 'c' },
	{ "port", required_argument, NULL, 'p' },
	/* Scripts may use this abbreviation, which --provider would make ambiguous. */
	{ "p", required_argument, NULL, 'p' },
	{ "mode", required_argument, NULL, 'm' },
	{ "operation", required_argument, NULL, 'o' },
	{ "size", required_argument, NULL, 'b' },
	{ "depth", required_argument, NULL, 'd' },
	{ "connections", required_argument, NULL, 'n' },
	{ "workers", required_argument, NULL, 'w' },
	{ "receives", required_argument, NULL, 'r' },
	/* Scripts may use these abbreviations, which --register would make ambiguous. */
	{ "r", required_argument, NULL, 'r' },
	{ "re", required_argument, NULL, 'r' },
	{ "register", no_argument, NULL, REGISTER },
	{ "idle", required_argument, NULL, IDLE },
	{ "spin", required_argument, NULL, SPIN },
	{ "time", required_argument, NULL, 't' },
	{ "count", required_argument, NULL, COUNT },
	{ "thread", no_argument, NULL, THREAD },
	{ "verify", no_argument, NULL, VERIFY },
	{ "json", no_argument, NULL, JSON },
	TOOL_ROUTE_OPTIONS,
	TOOL_COMMON_OPTIONS,
};

static void add(struct values *values, uint64_t value)
{
	if (values->count == MAX_VALUES)
		tool_usage_error("a list may have %d values at most", MAX_VALUES);
	values->at[values->count++] = (uint32_t)value;
}

static void parse_names(struct values *values, const char *what, char *list,
			const char *const *names)
{
	char *word;

	values->count = 0;
	while ((word = strsep(&list, ","))) {
		unsigned int i = 0;

		while (names[i] && strcmp(names[i], word) != 0)
			i++;
		if (!names[i])
			tool_usage_error("there is no %s '%s'; try --help", what, word);
		add(values, i);
	}
}

static void parse_numbers(struct values *values, const char *what, char *list, uint32_t least,
			  uint32_t most,
			  uint64_t (*parse)(const char *, const char *, uint64_t, uint64_t))
{
	char *to;

	values->count = 0;
	while ((to = strsep(&list, ","))) {
		uint64_t value = parse(what, strsep(&to, ":"), least, most);
		uint64_t last = to ? parse(what, to, value, most) : value;

		for (; value <= last; value = 2 * value ?: 1)
			add(values, value);
	}
}

/* Parse a time, and return the nearest number of @unit, which is also that of a bare number. */
static uint32_t parse_time(const char *what, const char *text, double unit, uint32_t min,
			   uint32_t max)
{
	double units = tool_parse_seconds(what, text, unit, min * unit, max * unit) / unit;

	return (uint32_t)(2 * units + 1) / 2;
}

/* In iperf and perftest, such a number means seconds. */
static void note_bare_time(const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (!end[strspn(end, " \t")])
		tool_note("-t %.10g means milliseconds; for seconds, write -t %.10gs", value,
			  value);
}

static bool apply_test_option(struct options *o, int option)
{
	struct values *sweep = o->sweep;

	switch (option) {
	case 'm':
		parse_names(&sweep[AXIS_MODE], "mode", optarg, mode_names);
		break;
	case 'o':
		parse_names(&sweep[AXIS_OP], "operation", optarg, operation_names);
		break;
	case 'b':
		parse_numbers(&sweep[AXIS_SIZE], "a size", optarg, 0, MAX_SIZE, tool_parse_size);
		break;
	case 'd':
		parse_numbers(&sweep[AXIS_DEPTH], "a depth", optarg, 1, MAX_DEPTH,
			      tool_parse_number);
		break;
	case 'n':
		parse_numbers(&sweep[AXIS_CONNECTIONS], "--connections", optarg, 1, MAX_CONNECTIONS,
			      tool_parse_number);
		break;
	case 'w':
		parse_numbers(&sweep[AXIS_WORKERS], "--workers", optarg, 1, MAX_WORKERS,
			      tool_parse_number);
		break;
	case 'r':
		o->receives = tool_parse_number("--receives", optarg, 1, MAX_DEPTH);
		break;
	case IDLE:
		o->idle = tool_parse_number("--idle", optarg, 0, MAX_CONNECTIONS);
		break;
	case SPIN:
		o->spin_us = (int32_t)parse_time("--spin", optarg, 1e-6, 0, MAX_SPIN_US);
		break;
	case 't':
		o->time_ms = parse_time("--time", optarg, 1e-3, 1, 3600000);
		o->time_text = optarg;
		break;
	case COUNT:
		o->count = tool_parse_number("--count", optarg, 1, UINT32_MAX);
		break;
	case THREAD:
		o->from_thread = true;
		break;
	case REGISTER:
		o->registered = true;
		break;
	case VERIFY:
		o->verify = true;
		break;
	case JSON:
		o->json = true;
		break;
	default:
		return false;
	}
	return true;
}

static void apply_option(struct options *o, int option, int argc, char **argv)
{
	switch (option) {
	case 's':
	case 'S':
	case 'c':
		if (o->place.option)
			tool_usage_error("give only one of -c, -s and -S");
		o->server = option != 'c';
		tool_place_option(&o->place, option, argc, argv);
		break;
	case 'p':
		tool_place_option(&o->place, option, argc, argv);
		break;
	case ONCE:
		o->once = true;
		break;
	default:
		if (!tool_route_option(option, optarg))
			tool_common_option(option, help, &o->verbosity);
	}
}

static bool any_within(const struct values *values, uint32_t least, uint32_t most)
{
	for (unsigned int i = 0; i < values->count; i++)
		if (values->at[i] >= least && values->at[i] <= most)
			return true;
	return false;
}

static void check_calls(const struct options *o)
{
	const struct values *depths = &o->sweep[AXIS_DEPTH];

	if (o->receives)
		tool_usage_error("--receives is not for calls, which post their own receives");
	if (any_within(depths, MAX_CALL_DEPTH + 1, MAX_DEPTH))
		tool_usage_error("calls may have a depth of %d at most", MAX_CALL_DEPTH);
	if (o->from_thread && any_within(depths, 2, MAX_DEPTH))
		tool_usage_error("with --thread each call blocks, so the depth must be 1");
}

/* The whole sweep is checked before its first test, so that it does not fail half way. */
static void check_operations(const struct options *o)
{
	const struct values *ops = &o->sweep[AXIS_OP];

	if (any_within(ops, OP_CALL, OP_CALL_REPLY))
		check_calls(o);
	else if (o->registered)
		tool_usage_error("--register is for calls; the other operations always register");
	if (any_within(ops, OP_SEND, OP_ECHO) && any_within(&o->sweep[AXIS_SIZE], 0, 0))
		tool_usage_error("only calls may have a size of 0");
	if (any_within(ops, OP_ECHO, OP_ECHO) && o->from_thread)
		tool_usage_error("--thread is not for echoes, each of which starts the next");
}

void options_parse(struct options *o, int argc, char **argv)
{
	bool describes_tests = false;
	int option;

	*o = (struct options){
		.sweep = {
			[AXIS_MODE] = { { MODE_LATENCY, MODE_STREAM }, 2 },
			[AXIS_OP] = { { OP_SEND }, 1 },
			[AXIS_WORKERS] = { { 1 }, 1 },
			[AXIS_CONNECTIONS] = { { 1 }, 1 },
			[AXIS_DEPTH] = { { 0 }, 1 },
			[AXIS_SIZE] = { { 64, 4096, 65536, 1048576 }, 4 },
		},
		.spin_us = -1,
		.time_ms = 1000,
	};
	while ((option = tool_next_option(argc, argv, ":sS:c:p:m:o:b:d:n:w:r:t:vqh@",
					  long_options)) != -1) {
		if (apply_test_option(o, option))
			describes_tests = true;
		else
			apply_option(o, option, argc, argv);
	}
	tool_place_operands(&o->place, argc, argv);
	if (!o->place.option && !o->place.words[0])
		tool_usage_error("give -c HOST or -s; try --help");
	if (o->server && describes_tests)
		tool_usage_error(
			"the client describes the tests; the server takes no options for them");
	if (!o->server && o->once)
		tool_usage_error("--once is for the server");
	check_operations(o);
	tool_check_route(!o->server);
	tool_place_finish(&o->place, o->server ? "::" : NULL, "1236");
	if (o->time_text)
		note_bare_time(o->time_text);
}
