/* SPDX-License-Identifier: MIT */
/*
 * The entry points of rperf's client, server and report. Each returns the exit status, having
 * printed any failure.
 */
#ifndef RPERF_ROLES_H
#define RPERF_ROLES_H

#include "common/histogram.h"
#include "options.h"

struct result {
	struct test test;
	const char *provider, *path;
	bool from_thread;
	uint64_t operations;
	double seconds;
	struct histogram times; /* in a latency test, the round-trip time of each operation */
};

/* Serve tests one after another, or with --once only one. */
int server_run(const struct options *options);
/* Run the test in result->test, and fill in the rest of @result. */
int client_run(const struct options *options, struct result *result);
int report(const struct options *options, const struct result *result);

#endif /* RPERF_ROLES_H */
