/* SPDX-License-Identifier: MIT */
/* rreplay's command-line options. */
#ifndef RREPLAY_OPTIONS_H
#define RREPLAY_OPTIONS_H

#include "capture/options.h"
#include "common/parse.h"
#include "mask.h"

/* The most connections that are played side by side. Each has threads of its own. */
#define MAX_CONNECTIONS 1024

enum comparison {
	COMPARE_EXACT,
	COMPARE_9P,
	COMPARE_NONE
};

struct options {
	struct tool_host_port place;
	enum side side; /* the side that rreplay plays */
	const char **paths;
	unsigned int path_count;
	struct reader_options reader;
	bool list, json;
	bool all; /* play every stream */
	bool sends_only, until_hole, keep_going;
	enum comparison comparison;
	struct masks masks;
	uint32_t block_size; /* 0 takes the size from the file */
	unsigned int receives; /* 0 chooses the number from the buffer size */
	unsigned int loops, copies;
	double timeout;
	double speed; /* 0 plays as fast as the peer answers */
	unsigned int verbosity;
};

void options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

#endif /* RREPLAY_OPTIONS_H */
