/* SPDX-License-Identifier: MIT */
/* Command-line parsing. On bad input, each function prints a usage error and exits. */
#ifndef TOOLS_PARSE_H
#define TOOLS_PARSE_H

#include <getopt.h>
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

/* A host and a port, as given on the command line. */
struct tool_host_port {
	char *node, *port;
};

/* Like getopt_long(), but exit on a bad option. @shorts must start with a colon. */
int tool_next_option(int argc, char **argv, const char *shorts, const struct option *longs);

/* Act on one of TOOL_COMMON_OPTIONS. */
void tool_common_option(int option, const char *help, unsigned int *verbosity);

/* Exit with a usage error if any argument is left after the last option. */
void tool_no_more_arguments(int argc, char **argv);

/* Parse the values of -s PORT, -S ADDRESS PORT or -c ADDRESS PORT. */
struct tool_host_port tool_parse_host_port(int option, int argc, char **argv);

/* Parse a decimal number from @min to @max. @what names the value in the error message. */
uint64_t tool_parse_number(const char *what, const char *text, uint64_t min, uint64_t max);

/* Like tool_parse_number(), with an optional k, M or G, in either case, for powers of 1024. */
uint64_t tool_parse_size(const char *what, const char *text, uint64_t min, uint64_t max);

/* Parse a type of service as the library does $VAHANA_TOS: decimal or 0x, with blanks around it. */
uint8_t tool_parse_tos(const char *text);

/* Like tool_parse_number(), but allow a fraction and an exponent. */
double tool_parse_real(const char *what, const char *text, double min, double max);

/* Check that @text is a port number of at least @min, or the name of a known service. */
void tool_check_port(const char *text, unsigned int min);

#endif /* TOOLS_PARSE_H */
