/* SPDX-License-Identifier: MIT */
/*
 * The one parser of the tools' command lines. On bad input, each function prints a usage error and
 * exits. vahana-tools(7) describes the syntax.
 */
#ifndef TOOLS_PARSE_H
#define TOOLS_PARSE_H

#include <getopt.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

/* The last entries of every tool's table of long options. Their short forms are "vqh@". */
/* clang-format off */
#define TOOL_COMMON_OPTIONS                    \
	{ "verbose", no_argument, NULL, 'v' }, \
	{ "quiet", no_argument, NULL, 'q' },   \
	{ "help", no_argument, NULL, 'h' },    \
	{ "version", no_argument, NULL, '@' }, \
	{ 0 }
/* clang-format on */

/* Options and plain numbers (parse.c) */

/*
 * Like getopt_long(), but exit on a bad option, and set optarg to NULL for one that has no value.
 * @shorts must start with a colon.
 */
int tool_next_option(int argc, char **argv, const char *shorts, const struct option *longs);

/* Act on one of TOOL_COMMON_OPTIONS. */
void tool_common_option(int option, const char *help, unsigned int *verbosity);

/* Exit with a usage error if any argument is left after the last option. */
void tool_no_more_arguments(int argc, char **argv);

/* Parse a decimal number from @min to @max. @what names the value in the error message. */
uint64_t tool_parse_number(const char *what, const char *text, uint64_t min, uint64_t max);

/* Parse a type of service as the library does $VAHANA_TOS: decimal or 0x, with blanks around it. */
uint8_t tool_parse_tos(const char *text);

/* Like tool_parse_number(), but allow a fraction and an exponent. */
double tool_parse_real(const char *what, const char *text, double min, double max);

/* Values with units (units.c) */

/* Parse a number of bytes, such as 4096, 64k, 64KB, 1MiB or 1.5G. All units are powers of 1024. */
uint64_t tool_parse_size(const char *what, const char *text, uint64_t min, uint64_t max);

/*
 * Parse a time, such as 10s, 250ms or 1.5min. The result, @min and @max are in seconds. So is
 * @bare_unit, the unit of a number that has none: 1e-3 stands for milliseconds.
 */
double tool_parse_seconds(const char *what, const char *text, double bare_unit, double min,
			  double max);

/* Places (place.c) */

/*
 * A place is a host and a port, to connect to or to listen on. Its parts may be spread over the
 * command line. So start with zeros, collect the parts, and then call tool_place_finish().
 */
struct tool_host_port {
	/* The results of tool_place_finish(). @node may point into this structure. */
	char *node, *port;

	/* What has been collected. */
	int option; /* 'c', 's' or 'S', whichever came last, or 0 */
	char *words[2]; /* such as HOST and PORT, or only HOST:PORT */
	char *port_option; /* the value of -p */
	char host[NI_MAXHOST];
};

/*
 * Collect the @option that tool_next_option() has just returned: 'c', 's', 'S' or 'p'. If one of
 * the first three has a value, the word after that is taken too, unless it is an option. The value
 * of 's' may be a port alone. An option that is repeated replaces its earlier value.
 */
void tool_place_option(struct tool_host_port *place, int option, int argc, char **argv);

/* Collect the words that are left after the last option, and fail if there are too many. */
void tool_place_operands(struct tool_host_port *place, int argc, char **argv);

/* Tell whether what has been collected so far includes a port. */
bool tool_place_has_port(const struct tool_host_port *place);

/*
 * Set @place->node and @place->port. A place to listen on has a @default_node, usually "::", and a
 * place to connect to has NULL. If @default_port is NULL, the user must have given a port.
 */
void tool_place_finish(struct tool_host_port *place, char *default_node, char *default_port);

/*
 * Parse a place that is all in one @word, [HOST:]PORT, for an option that has a @default_node
 * whether it @listens or connects. This sets all of @place.
 */
void tool_parse_place(struct tool_host_port *place, char *word, char *default_node, bool listens);

#endif /* TOOLS_PARSE_H */
