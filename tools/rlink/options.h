/* SPDX-License-Identifier: MIT */
/* rlink's command line. */
#ifndef RLINK_OPTIONS_H
#define RLINK_OPTIONS_H

#include "commands.h"

struct command {
	const char *name;
	int (*run)(const struct invocation *in);
	int min_args, max_args; /* not counting the command's name */
	bool names_device; /* the first argument, if given, names an existing device */
};

/* Fill in @in, and return its command. Exits after --help or --version, and on a usage error. */
const struct command *options_parse(struct invocation *in, int argc, char **argv);

#endif /* RLINK_OPTIONS_H */
