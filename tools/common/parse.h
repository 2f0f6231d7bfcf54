/* SPDX-License-Identifier: MIT */
/* The command line. Each function ends the program with a usage error if it is given nonsense. */
#ifndef TOOLS_PARSE_H
#define TOOLS_PARSE_H

#include <getopt.h>
#include <stdint.h>

/* The end of every tool's table of long options. The short ones are "vqh@". */
/* clang-format off */
#define TOOL_COMMON_OPTIONS                    \
	{ "verbose", no_argument, NULL, 'v' }, \
	{ "quiet", no_argument, NULL, 'q' },   \
	{ "help", no_argument, NULL, 'h' },    \
	{ "version", no_argument, NULL, '@' }, \
	{ 0 }
/* clang-format on */

struct tool_place {
	char *node, *port;
};

/* getopt_long(), for a @shorts that starts with a colon. */
int tool_next_option(int argc, char **argv, const char *shorts, const struct option *longs);

/* Act on one of TOOL_COMMON_OPTIONS. */
void tool_common_option(int option, const char *help, unsigned int *verbosity);

/* After the last option. */
void tool_no_more_arguments(int argc, char **argv);

/* The values of -s PORT, or of -S or -c ADDRESS PORT. */
struct tool_place tool_parse_place(int option, int argc, char **argv);

/* A decimal number within bounds. @what names it in the error. */
uint64_t tool_parse_number(const char *what, const char *text, uint64_t min, uint64_t max);

/* The same with an optional k, M or G, in either case, for powers of 1024. */
uint64_t tool_parse_size(const char *what, const char *text, uint64_t min, uint64_t max);

/* The same with a fraction or an exponent. */
double tool_parse_real(const char *what, const char *text, double min, double max);

/* A port number from @min up, or the name of a service. */
void tool_check_port(const char *text, unsigned int min);

#endif /* TOOLS_PARSE_H */
