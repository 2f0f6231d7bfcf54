/* SPDX-License-Identifier: MIT */
/* rcat's command-line options. */
#ifndef RCAT_OPTIONS_H
#define RCAT_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/parse.h"

struct options {
	struct tool_host_port place;
	char *stats_prefix;
	uint32_t block_size;
	uint32_t window; /* -r: how many blocks the peer may have in flight */
	double wait_seconds;
	unsigned int verbosity;
	bool server;
	bool multi;
	bool srq;
	bool counters;
	bool progress;
	bool send_only;
	bool recv_only; /* -m implies this too */
};

/* Fill in @options. Exits after --help or --version, and on a usage error. */
void options_parse(struct options *options, int argc, char **argv);

#endif /* RCAT_OPTIONS_H */
