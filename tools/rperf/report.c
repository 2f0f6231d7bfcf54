/* SPDX-License-Identifier: MIT */
/* Printing the result of a test, as a row of the table or as JSON. */
#include "common/message.h"
#include "roles.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static const struct {
	const char *name;
	double fraction;
} quantiles[] = { { "p50_us", 0.5 }, { "p99_us", 0.99 }, { "p999_us", 0.999 } };

#define QUANTILES (sizeof(quantiles) / sizeof(*quantiles))

/*
 * The latency of a send is half the measured time, because its echo is a second send. A read or
 * write counts in full, because the response is part of the operation. So do an echo and a call.
 */
static double latency_us(const struct result *r, size_t which)
{
	return histogram_quantile(&r->times, quantiles[which].fraction) /
	       (r->test.op == OP_SEND ? 2000 : 1000);
}

static void print_json(const struct result *r, double rate)
{
	const struct test *t = &r->test;

	printf("{\"provider\": \"%s\", \"mode\": \"%s\", \"operation\": \"%s\", \"size\": %u, "
	       "\"depth\": %u, \"connections\": %u, \"idle\": %u, \"workers\": %u, "
	       "\"posted_from\": \"%s\", \"verified\": %s, \"operations\": %" PRIu64 ", "
	       "\"seconds\": %.6f, \"per_second\": %.1f, \"bytes_per_second\": %.0f",
	       r->provider, mode_names[t->mode], operation_names[t->op], t->size, t->depth,
	       t->connections, t->idle, t->workers, r->from_thread ? "thread" : "callback",
	       t->verify ? "true" : "false", r->operations, r->seconds, rate, rate * t->size);
	for (size_t i = 0; i < QUANTILES && t->mode == MODE_LATENCY; i++)
		printf(", \"%s\": %.3f", quantiles[i].name, latency_us(r, i));
	if (is_call(t->op))
		printf(", \"registered\": %s", t->registered ? "true" : "false");
	printf(", \"path\": \"%s\"}\n", r->path);
}

static int operation_width(const struct values *ops)
{
	size_t width = strlen("write");

	for (unsigned int i = 0; i < ops->count; i++)
		width = MAX(width, strlen(operation_names[ops->at[i]]));
	return (int)width;
}

static void print_row(const struct result *r, double rate, int width)
{
	const struct test *t = &r->test;
	static bool header_printed;

	if (!header_printed)
		printf("%-7s %-*s %10s %5s %5s %7s %11s %9s %9s %9s %9s\n", "mode", width, "op",
		       "size", "depth", "conns", "workers", "ops/s", "MB/s", "p50 us", "p99 us",
		       "p99.9 us");
	header_printed = true;
	printf("%-7s %-*s %10u %5u %5u %7u %11.0f %9.1f", mode_names[t->mode], width,
	       operation_names[t->op], t->size, t->depth, t->connections, t->workers, rate,
	       rate * t->size / 1e6);
	for (size_t i = 0; i < QUANTILES && t->mode == MODE_LATENCY; i++)
		printf(" %9.2f", latency_us(r, i));
	putchar('\n');
}

int report(const struct options *options, const struct result *r)
{
	double rate = (double)r->operations / r->seconds;

	if (options->json)
		print_json(r, rate);
	else
		print_row(r, rate, operation_width(&options->sweep[AXIS_OP]));
	return fflush(stdout) ? tool_perror(errno, "cannot write to standard output") : 0;
}
