/* SPDX-License-Identifier: MIT */
/* rperf's command-line options. */
#ifndef RPERF_OPTIONS_H
#define RPERF_OPTIONS_H

#include "common/parse.h"
#include "protocol.h"

#define MAX_VALUES 64

/* The values that one parameter takes in a sweep. */
struct values {
	uint32_t at[MAX_VALUES];
	unsigned int count;
};

/* The parameters that a sweep varies, in the order of their loops, outermost first. */
enum axis {
	AXIS_MODE,
	AXIS_OP,
	AXIS_WORKERS,
	AXIS_CONNECTIONS,
	AXIS_DEPTH, /* a depth of 0 selects the mode's default */
	AXIS_SIZE,
	AXES
};

struct options {
	bool server;
	bool once;
	struct tool_host_port place;
	unsigned int verbosity;

	struct values sweep[AXES];
	uint32_t receives;
	uint32_t idle;
	int32_t spin_us;
	uint64_t time_ms;
	const char *time_text; /* the value of -t as it was typed, or NULL */
	uint64_t count;
	bool from_thread;
	bool registered;
	bool verify;
	bool json;
};

extern const char *const mode_names[];
extern const char *const operation_names[];

void options_parse(struct options *options, int argc, char **argv);

#endif /* RPERF_OPTIONS_H */
