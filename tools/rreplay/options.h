/* SPDX-License-Identifier: MIT */
#ifndef RREPLAY_OPTIONS_H
#define RREPLAY_OPTIONS_H

#include "capture/reader.h"
#include "common/parse.h"

struct options {
	struct tool_place place;
	enum side side; /* the one that we play */
	const char *path;
	struct reader_options reader;
	bool list;
	bool check;
	uint32_t block_size; /* 0 to take it from the file */
	unsigned int receives; /* 0 to choose */
	unsigned int loops;
	double timeout;
	double speed; /* 0 for as fast as the peer answers */
	unsigned int verbosity;
};

void options_parse(struct options *options, int argc, char **argv);

#endif /* RREPLAY_OPTIONS_H */
