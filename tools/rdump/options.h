/* SPDX-License-Identifier: MIT */
/* rdump's command-line options. */
#ifndef RDUMP_OPTIONS_H
#define RDUMP_OPTIONS_H

#include <sys/types.h>

#include "capture/writer.h"

#define MAX_PEERS 64

struct options {
	const char *directory;
	pid_t pid; /* 0 for the only process in the directory */
	struct writer_options file;
	uint32_t buffer;
	/* The addresses of --peer, all with one port. A host or a port of zeros matches any. */
	struct endpoint peers[MAX_PEERS];
	unsigned int peer_count;
	unsigned int verbosity;
};

void options_parse(struct options *options, int argc, char **argv);
/* Return whether a connection with @peer is to be recorded. */
bool options_select(const struct options *options, const struct endpoint *peer);

#endif /* RDUMP_OPTIONS_H */
