/* SPDX-License-Identifier: MIT */
/*
 * Print what the tools' parser makes of a value, so that a suite need not infer it from traffic.
 *
 * usage: parse size TEXT | parse time TEXT | parse place ARGUMENT...
 * A bare time is in milliseconds. A place has the options -c, -s, -S and -p, and no default port.
 */
#include "common/message.h"
#include "common/parse.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_place(int argc, char **argv)
{
	static const struct option none[] = { { 0 } };
	struct tool_host_port place = { 0 };
	int option;

	while ((option = tool_next_option(argc, argv, ":c:s:S:p:", none)) != -1)
		tool_place_option(&place, option, argc, argv);
	tool_place_operands(&place, argc, argv);
	tool_place_finish(&place, place.option == 's' || place.option == 'S' ? "all" : NULL, NULL);
	printf("%s %s\n", place.node, place.port);
}

int main(int argc, char **argv)
{
	tool_init("parse");
	if (argc < 3)
		tool_usage_error("give size, time or place, and a value");
	if (!strcmp(argv[1], "size"))
		printf("%" PRIu64 "\n", tool_parse_size("it", argv[2], 1, INT64_MAX));
	else if (!strcmp(argv[1], "time"))
		printf("%.9g\n", tool_parse_seconds("it", argv[2], 1e-3, 1e-6, 3600));
	else
		print_place(argc - 1, argv + 1);
	return 0;
}
