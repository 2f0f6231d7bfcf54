/* SPDX-License-Identifier: MIT */
/* rcat's command-line options. */
#ifndef RCAT_OPTIONS_H
#define RCAT_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/parse.h"

#define MAX_NODES 8

struct options {
	struct tool_host_port place;
	int family; /* AF_INET for -4, AF_INET6 for -6, or AF_UNSPEC */
	char *nodes[MAX_NODES + 1]; /* what to try for the place's host; see family.h */
	/*
	 * A client listens here, and a server connects to it. Without forwarding, its node is NULL.
	 */
	struct tool_host_port tcp;
	char *command;
	char *stats_prefix;
	uint32_t block_size;
	uint32_t window; /* -r: how many blocks the peer may have in flight */
	double wait_seconds;
	unsigned int verbosity;
	bool server;
	bool keep_open; /* there is more than one connection: -k, -m, or forwarding */
	bool side_by_side; /* and they are served at the same time */
	bool probe; /* -z */
	bool srq;
	bool counters;
	bool progress;
	bool send_only;
	bool recv_only; /* -m implies this too, if its clients share standard output */
};

/* Fill in @options. Exits after --help or --version, and on a usage error. */
void options_parse(struct options *options, int argc, char **argv);

#endif /* RCAT_OPTIONS_H */
