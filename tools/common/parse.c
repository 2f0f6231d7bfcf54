/* SPDX-License-Identifier: MIT */
/* Stepping through the options of a command line, and parsing plain numbers. */
#include "parse.h"
#include "message.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int tool_next_option(int argc, char **argv, const char *shorts, const struct option *longs)
{
	int before = optind, option;
	const char *word;

	optarg = NULL;
	option = getopt_long(argc, argv, shorts, longs, NULL);
	word = argv[optind - 1];
	if (option == ':')
		tool_usage_error("option '%s' needs a value", word);
	if (option != '?')
		return option;
	/*
	 * Inside a cluster such as -zq, optind has not moved yet, so word is the previous argument.
	 */
	if (optind == before || strncmp(word, "--", 2) != 0)
		tool_usage_error("unknown option '-%c'; try --help", optopt);
	if (optopt)
		tool_usage_error("option '%s' takes no value", word);
	tool_usage_error("unknown or ambiguous option '%s'; try --help", word);
}

void tool_common_option(int option, const char *help, unsigned int *verbosity)
{
	if (option == 'h')
		tool_show_help(help);
	if (option == '@')
		tool_show_version();
	*verbosity = option == 'v' ? *verbosity + 1 : 0;
	tool_set_quiet(option == 'q');
}

void tool_no_more_arguments(int argc, char **argv)
{
	if (optind < argc)
		tool_usage_error("unexpected argument '%s'; try --help", argv[optind]);
}

uint64_t tool_parse_number(const char *what, const char *text, uint64_t min, uint64_t max)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	/* strtoull() alone would also accept a sign and leading spaces. */
	if (!isdigit((unsigned char)*text) || errno || *end || value < min || value > max)
		tool_usage_error("%s must be a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
				 what, min, max, text);
	return value;
}

uint8_t tool_parse_tos(const char *text)
{
	static const char blanks[] = " \t\n\v\f\r";
	const char *start = text + strspn(text, blanks);
	char *end;
	long tos = strtol(start, &end, strncasecmp(start, "0x", 2) ? 10 : 16);

	if (end == start || end[strspn(end, blanks)] || tos < 0 || tos > UINT8_MAX)
		tool_usage_error("--tos must be a number from 0 to 255 (0xff), not '%s'", text);
	return (uint8_t)tos;
}

double tool_parse_real(const char *what, const char *text, double min, double max)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || *end || !(value >= min && value <= max))
		tool_usage_error("%s must be a number from %g to %g, not '%s'", what, min, max,
				 text);
	return value;
}
