/* SPDX-License-Identifier: MIT */
/* Parsing and checking of rstat's command line. */
#include "options.h"
#include "admin/client.h"
#include "common/message.h"
#include "common/parse.h"

#include <limits.h>
#include <string.h>

#define DAY 86400

enum {
	OPT_METRICS = UCHAR_MAX + 1
};

static const char help[] =
	"usage: rstat [-D DIRECTORY] [-p PID]... [OPTION...] [INTERVAL [COUNT]]\n"
	"List the listeners and connections of programs that were started with\n"
	"VAHANA_ADMIN=DIRECTORY. With an interval, show their rates, the busiest first.\n"
	"\n"
	"  -D, --dir DIRECTORY  where their sockets are ($VAHANA_ADMIN)\n"
	"  -p, --pid PID        only this process; repeat it, or use commas, for several\n"
	"  -i, --interval TIME  between rounds, such as 2 or 500ms\n"
	"  -c, --count N        stop after so many rounds\n"
	"  -s, --summary        leave the connections out\n"
	"  -j, --json           print JSON: one line, or one for each round\n"
	"      --openmetrics    print metrics for Prometheus\n"
	"  -t, --timeout TIME   how long to wait for the processes' answers (2s)\n"
	"  -v, --verbose        add exact counts of each kind, and the other details\n"
	"  -q, --quiet  -h, --help  -@, --version\n";

/* Blanks separate too, because pidof and pgrep print their lists so. */
static void add_pids(struct options *options, char *list)
{
	static const char separators[] = ", \t\n";

	if (!list[strspn(list, separators)])
		tool_usage_error("-p needs a process ID, not '%s'", list);
	for (const char *word; (word = strsep(&list, separators));) {
		if (!*word)
			continue;
		if (options->pid_count == MAX_PIDS)
			tool_usage_error("-p takes at most %d process IDs", MAX_PIDS);
		options->pids[options->pid_count++] =
			(pid_t)tool_parse_number("a process ID", word, 1, INT_MAX);
	}
}

static void set_interval(struct options *options, const char *text)
{
	options->interval = tool_parse_seconds("the interval", text, 1, 0.01, DAY);
}

static void set_count(struct options *options, const char *text)
{
	options->count = tool_parse_number("the count", text, 1, UINT32_MAX);
}

static void take_option(struct options *options, int option)
{
	if (option == 'D')
		options->directory = optarg;
	else if (option == 'p')
		add_pids(options, optarg);
	else if (option == 'i')
		set_interval(options, optarg);
	else if (option == 'c')
		set_count(options, optarg);
	else if (option == 's')
		options->summary = true;
	else if (option == 'j')
		options->json = true;
	else if (option == OPT_METRICS)
		options->metrics = true;
	else if (option == 't')
		options->timeout = tool_parse_seconds("--timeout", optarg, 1, 0.001, DAY);
	else
		tool_common_option(option, help, &options->verbosity);
}

static void take_operands(struct options *options, int argc, char **argv)
{
	if (optind < argc && strchr(argv[optind], '/'))
		tool_usage_error("'%s' is no interval; a directory goes after -D", argv[optind]);
	if (optind < argc && options->interval)
		tool_usage_error("'%s' is a second interval; a count goes after -c", argv[optind]);
	if (optind < argc)
		set_interval(options, argv[optind++]);
	if (optind < argc && !options->count)
		set_count(options, argv[optind++]);
	tool_no_more_arguments(argc, argv);
}

void options_parse(struct options *options, int argc, char **argv)
{
	static const struct option longs[] = {
		{ "dir", required_argument, NULL, 'D' },
		{ "pid", required_argument, NULL, 'p' },
		{ "interval", required_argument, NULL, 'i' },
		{ "count", required_argument, NULL, 'c' },
		{ "summary", no_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'j' },
		{ "openmetrics", no_argument, NULL, OPT_METRICS },
		{ "timeout", required_argument, NULL, 't' },
		TOOL_COMMON_OPTIONS,
	};
	int option;

	options->timeout = 2;
	while ((option = tool_next_option(argc, argv, ":D:p:i:c:sjt:vqh@", longs)) != -1)
		take_option(options, option);
	take_operands(options, argc, argv);
	if (options->count && !options->interval)
		options->interval = 1;
	if (options->metrics && options->json)
		tool_usage_error("give either --json or --openmetrics");
	if (options->metrics && options->interval)
		tool_usage_error(
			"--openmetrics takes no interval or count: Prometheus works out the rates");
	options->directory = admin_directory(options->directory);
}
