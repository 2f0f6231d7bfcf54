/* SPDX-License-Identifier: MIT */
/* Adding up and printing the totals of a replay. */
#include "tally.h"
#include "capture/ninep.h"
#include "common/message.h"
#include "common/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
	const char *name;
	double fraction;
} percentiles[] = {
	{ "p50", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "p99.9", 0.999 }, { "max", 1 }
};

#define PERCENTILES (sizeof(percentiles) / sizeof(*percentiles))

void tally_add(struct tally *sum, const struct tally *part)
{
	if (part->connections) {
		sum->began = sum->connections ? MIN(sum->began, part->began) : part->began;
		sum->ended = MAX(sum->ended, part->ended);
	}
	sum->connections += part->connections;
	sum->failures += part->failures;
	sum->sent += part->sent;
	sum->received += part->received;
	sum->bytes += part->bytes;
	sum->compared += part->compared;
	sum->unchecked += part->unchecked;
	sum->unasked += part->unasked;
	sum->new_errors += part->new_errors;
	for (enum event_type type = 0; type < EVENT_TYPES; type++) {
		sum->counts[type] += part->counts[type];
		sum->differences[type] += part->differences[type];
	}
	for (unsigned int type = 0; type <= UINT8_MAX; type++)
		sum->ninep_differences[type] += part->ninep_differences[type];
	histogram_merge(&sum->latency, &part->latency);
}

uint64_t tally_differences(const struct tally *t)
{
	return t->differences[EVENT_SEND] + t->differences[EVENT_WRITE] +
	       t->differences[EVENT_READ];
}

static double per_second(const struct tally *t, uint64_t count)
{
	return t->ended > t->began ? (double)count / (t->ended - t->began) : 0;
}

/* Add "@count @name" to the list in @text, unless the count is 0. */
static void append(char text[TOOL_MAX_LINE], uint64_t count, const char *name, bool plural)
{
	size_t used = strlen(text);

	if (count)
		snprintf(text + used, TOOL_MAX_LINE - used, "%s%" PRIu64 " %s%s", used ? ", " : "",
			 count, name, plural && count > 1 ? "s" : "");
}

static void print_totals(const struct tally *t)
{
	char text[TOOL_MAX_LINE] = "";

	append(text, t->connections, "connection", true);
	for (enum event_type type = 0; type < EVENT_TYPES; type++)
		append(text, t->counts[type], event_name(type), true);
	tool_note("total: %s, %" PRIu64 " bytes in %.3f s: %.0f messages/s, %.2f MB/s", text,
		  t->bytes, t->ended - t->began, per_second(t, t->counts[EVENT_SEND]),
		  per_second(t, t->bytes) / 1e6);
}

static void print_latency(const struct tally *t)
{
	char text[TOOL_MAX_LINE] = "";

	for (size_t i = 0; i < PERCENTILES; i++) {
		size_t used = strlen(text);

		snprintf(text + used, sizeof(text) - used, "%s%s %.1f us", used ? ", " : "",
			 percentiles[i].name,
			 histogram_quantile(&t->latency, percentiles[i].fraction) / 1e3);
	}
	tool_note("latency: %s", text);
}

static void print_differences(const struct tally *t)
{
	uint64_t others = t->differences[EVENT_SEND];
	char text[TOOL_MAX_LINE] = "";

	for (unsigned int type = 0; type <= UINT8_MAX; type++) {
		append(text, t->ninep_differences[type], ninep_name(type), false);
		others -= t->ninep_differences[type];
	}
	append(text, others, event_name(EVENT_SEND), true);
	append(text, t->differences[EVENT_WRITE], event_name(EVENT_WRITE), true);
	append(text, t->differences[EVENT_READ], event_name(EVENT_READ), true);
	tool_print("%" PRIu64 " of %" PRIu64 " compared differ: %s", tally_differences(t),
		   t->compared, text);
}

void tally_print(const struct tally *t)
{
	if (!t->connections)
		return;
	print_totals(t);
	if (t->latency.count)
		print_latency(t);
	if (t->unchecked)
		tool_note(
			"writes that cannot be checked, as they are overwritten at once or change "
			"nothing: %" PRIu64,
			t->unchecked);
	if (t->unasked)
		tool_note("replies not waited for, since the file lacks their requests: %" PRIu64,
			  t->unasked);
	if (t->new_errors)
		tool_note("9P errors in place of other replies: %" PRIu64
			  "; --compare 9p would name them",
			  t->new_errors);
	if (tally_differences(t) && t->compared > 1)
		print_differences(t);
	if (t->failures && t->connections > 1)
		tool_print("connections that failed: %" PRIu64, t->failures);
}

static void put_differences(struct output *out, const struct tally *t)
{
	output_number(out, "compared", t->compared);
	output_number(out, "differences", tally_differences(t));
	output_open_record(out, "differences_by_type");
	for (enum event_type type = 0; type < EVENT_TYPES; type++)
		if (t->differences[type])
			output_number(out, event_name(type), t->differences[type]);
	for (unsigned int type = 0; type <= UINT8_MAX; type++)
		if (t->ninep_differences[type])
			output_number(out, ninep_name(type), t->ninep_differences[type]);
	output_close_record(out);
	output_number(out, "unchecked_writes", t->unchecked);
}

void tally_print_json(const struct tally *t)
{
	struct output out = { .json = true, .empty = true };

	output_open_record(&out, NULL);
	output_number(&out, "connections", t->connections);
	output_number(&out, "failures", t->failures);
	output_number(&out, "sent", t->sent);
	output_number(&out, "received", t->received);
	output_number(&out, "writes", t->counts[EVENT_WRITE]);
	output_number(&out, "reads", t->counts[EVENT_READ]);
	output_number(&out, "bytes", t->bytes);
	output_number(&out, "nanoseconds", (uint64_t)((t->ended - t->began) * 1e9));
	output_number(&out, "messages_per_second", (uint64_t)per_second(t, t->counts[EVENT_SEND]));
	output_number(&out, "bytes_per_second", (uint64_t)per_second(t, t->bytes));
	put_differences(&out, t);
	output_open_record(&out, "latency_ns");
	output_number(&out, "count", t->latency.count);
	for (size_t i = 0; t->latency.count && i < PERCENTILES; i++)
		output_number(&out, percentiles[i].name,
			      (uint64_t)histogram_quantile(&t->latency, percentiles[i].fraction));
	output_close_record(&out);
	output_close_record(&out);
	putchar('\n');
}
