/* SPDX-License-Identifier: MIT */
#ifndef RPERF_ROLES_H
#define RPERF_ROLES_H

#include "histogram.h"
#include "options.h"

struct result {
	struct test test;
	const char *provider;
	bool from_thread;
	uint64_t operations;
	double seconds;
	struct histogram times; /* of whole operations, in a latency test */
};

/* Each returns the exit status, having printed any failure. */
int server_run(const struct options *options);
/* Run result.test, and fill in the rest. */
int client_run(const struct options *options, struct result *result);
int report(const struct options *options, const struct result *result);

#endif /* RPERF_ROLES_H */
