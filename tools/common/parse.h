/* SPDX-License-Identifier: MIT */
/* The command line. Each function ends the program with a usage error if it is given nonsense. */
#ifndef TOOLS_PARSE_H
#define TOOLS_PARSE_H

#include <getopt.h>
#include <stdint.h>

/* getopt_long(), for a @shorts that starts with a colon. */
int tool_next_option(int argc, char **argv, const char *shorts, const struct option *longs);

/* A decimal number within bounds. @what names it in the error. */
uint64_t tool_parse_number(const char *what, const char *text, uint64_t min, uint64_t max);

/* The same with an optional k, M or G, in either case, for powers of 1024. */
uint64_t tool_parse_size(const char *what, const char *text, uint64_t min, uint64_t max);

/* A port number from @min up, or the name of a service. */
void tool_check_port(const char *text, unsigned int min);

#endif /* TOOLS_PARSE_H */
