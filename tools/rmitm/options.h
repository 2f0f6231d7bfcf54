/* SPDX-License-Identifier: MIT */
/* rmitm's command-line options. */
#ifndef RMITM_OPTIONS_H
#define RMITM_OPTIONS_H

#include <vahana.h>

#include "capture/writer.h"
#include "common/parse.h"

struct options {
	struct tool_host_port listen, target;
	/* With NULL, --provider or $VAHANA_PROVIDER decides. */
	const char *listen_provider, *target_provider;
	struct writer_options file;
	uint32_t block_size;
	unsigned int receives;
	double rand_byte, flip_bit;
	uint64_t seed;
	double delay; /* in seconds */
	unsigned int verbosity;
};

void options_parse(struct options *options, int argc, char **argv);

#endif /* RMITM_OPTIONS_H */
