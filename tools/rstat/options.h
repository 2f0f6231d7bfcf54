/* SPDX-License-Identifier: MIT */
/* rstat's command line. */
#ifndef RSTAT_OPTIONS_H
#define RSTAT_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define MAX_PIDS 1024

struct options {
	const char *directory;
	pid_t pids[MAX_PIDS];
	size_t pid_count; /* 0 for every process */
	double interval; /* in seconds, or 0 for a single listing */
	double timeout;
	uint64_t count; /* of rounds, or 0 for no end */
	bool json, metrics, summary;
	unsigned int verbosity;
};

/* Fill in @options, which starts as zeros, or exit with a usage error. */
void options_parse(struct options *options, int argc, char **argv);

#endif /* RSTAT_OPTIONS_H */
