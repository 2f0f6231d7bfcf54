/* SPDX-License-Identifier: MIT */
/* Parsing of the command-line options and values that the tools have in common. */
#include "parse.h"
#include "message.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

int tool_next_option(int argc, char **argv, const char *shorts, const struct option *longs)
{
	int before = optind;
	int option = getopt_long(argc, argv, shorts, longs, NULL);
	const char *word = argv[optind - 1];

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

struct tool_host_port tool_parse_host_port(int option, int argc, char **argv)
{
	struct tool_host_port place = { "::", optarg };

	if (option != 's') {
		if (!*optarg || optind == argc || *argv[optind] == '-')
			tool_usage_error("-%c needs an address and a port", option);
		place = (struct tool_host_port){ optarg, argv[optind++] };
	}
	tool_check_port(place.port, option == 'c');
	return place;
}

/*
 * Parse a decimal number. Returns the text after its digits, or NULL if there are none or the
 * number overflows. strtoull() alone would also accept a sign and leading spaces.
 */
static const char *parse_digits(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return errno ? NULL : end;
}

uint64_t tool_parse_number(const char *what, const char *text, uint64_t min, uint64_t max)
{
	uint64_t value;
	const char *rest = parse_digits(text, &value);

	if (!rest || *rest || value < min || value > max)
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

/* Return the multiplier that @suffix stands for, or 0 if it is not a known unit. */
static uint64_t parse_unit(const char *suffix)
{
	static const char *const units[] = { "", "k", "M", "G" };

	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++)
		if (strcasecmp(suffix, units[i]) == 0)
			return UINT64_C(1) << (10 * i);
	return 0;
}

uint64_t tool_parse_size(const char *what, const char *text, uint64_t min, uint64_t max)
{
	uint64_t value;
	const char *rest = parse_digits(text, &value);
	uint64_t unit = rest ? parse_unit(rest) : 0;

	if (!unit || value > max / unit || value * unit < min)
		tool_usage_error("%s must be from %" PRIu64 " to %" PRIu64
				 " bytes, with an optional k, M or G, not '%s'",
				 what, min, max, text);
	return value * unit;
}

void tool_check_port(const char *text, unsigned int min)
{
	if (!isalpha((unsigned char)*text))
		tool_parse_number("the port", text, min, UINT16_MAX);
	else if (!getservbyname(text, "tcp"))
		tool_usage_error("the port '%s' is neither a number nor a known service", text);
}
