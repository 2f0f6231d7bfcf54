/* SPDX-License-Identifier: MIT */
/* rreplay's command-line options. */
#ifndef RREPLAY_OPTIONS_H
#define RREPLAY_OPTIONS_H

#include "capture/reader.h"
#include "common/parse.h"

struct options {
	struct tool_host_port place;
	enum side side; /* the side that rreplay plays */
	const char *path;
	struct reader_options reader;
	bool list;
	bool check;
	uint32_t block_size; /* 0 takes the size from the file */
	unsigned int receives; /* 0 chooses the number from the buffer size */
	unsigned int loops;
	double timeout;
	double speed; /* 0 plays as fast as the peer answers */
	unsigned int verbosity;
};

void options_parse(struct options *options, int argc, char **argv);

#endif /* RREPLAY_OPTIONS_H */
