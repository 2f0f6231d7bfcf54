/* SPDX-License-Identifier: MIT */
/* rperf: measure latency, message rate and bandwidth. This file runs the sweep of tests. */
#include "common/message.h"
#include "common/transport.h"
#include "roles.h"

#define STREAM_DEPTH 50

/* A thread that makes blocking calls has only one in flight. */
static uint32_t default_depth(const struct options *o, const struct test *t)
{
	return t->mode == MODE_LATENCY || (is_call(t->op) && o->from_thread) ? 1 : STREAM_DEPTH;
}

static struct test test_at(const struct options *o, const unsigned int *index)
{
	uint32_t value[AXES];
	struct test t;

	for (int axis = 0; axis < AXES; axis++)
		value[axis] = o->sweep[axis].at[index[axis]];
	t = (struct test){
		.mode = value[AXIS_MODE],
		.op = value[AXIS_OP],
		.verify = o->verify,
		.size = value[AXIS_SIZE],
		.connections = value[AXIS_CONNECTIONS],
		.idle = o->idle,
		.workers = value[AXIS_WORKERS],
		.spin_us = o->spin_us,
		.registered = o->registered,
	};
	t.depth = value[AXIS_DEPTH] ?: default_depth(o, &t);
	/*
	 * A test of echoes needs more receives than its depth, because the server echoes from the
	 * receive buffer and can repost it only after the echo has completed.
	 */
	t.receives = o->receives ?: test_awaits_responses(&t) ? 2 * t.depth + 2 : t.depth;
	return t;
}

/* Step @index to the next combination, last axis first. Returns false after the last one. */
static bool next_combination(const struct options *o, unsigned int *index)
{
	for (int axis = AXES - 1; axis >= 0; axis--) {
		if (++index[axis] < o->sweep[axis].count)
			return true;
		index[axis] = 0;
	}
	return false;
}

static int sweep(const struct options *o)
{
	unsigned int index[AXES] = { 0 };
	static struct result result;
	int err;

	do {
		result = (struct result){ .test = test_at(o, index) };
		err = client_run(o, &result) ?: report(o, &result);
	} while (!err && next_combination(o, index));
	return err;
}

int main(int argc, char **argv)
{
	static struct options options;

	tool_init("rperf");
	options_parse(&options, argc, argv);
	tool_allow_many_files();
	return options.server ? server_run(&options) : sweep(&options);
}
