/* SPDX-License-Identifier: MIT */
/* The output of --list, for people and for programs. */
#include "listing.h"
#include "common/message.h"
#include "common/output.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* These notes put a conversation's very content in doubt, so they go into its row. */
#define ROW_NOTES (1U << NOTE_PAIRING_GUESSED | 1U << NOTE_UNPAIRED | 1U << NOTE_EVICTED)
#define MAX_NAMED 10

struct address_text {
	char text[sizeof(struct host_port) + sizeof("[]:65535")];
};

static struct address_text format_address(const struct host_port *address)
{
	struct address_text result;

	snprintf(result.text, sizeof(result.text), strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
		 address->host, address->port);
	return result;
}

static bool is_truncated(const struct conversation *c)
{
	return c->parties[SIDE_CLIENT].truncated || c->parties[SIDE_SERVER].truncated;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* The remarks of a row are separated by semicolons. *@gap is what goes before the next. */
static void begin_remark(FILE *out, const char **gap)
{
	fputs(*gap, out);
	*gap = "; ";
}

static void print_row(FILE *out, const struct conversation *c)
{
	const struct party *client = &c->parties[SIDE_CLIENT], *server = &c->parties[SIDE_SERVER];
	const char *gap = "  ";

	fprintf(out, "%-6u %-11s %-21s %-21s %10" PRIu64 " %12" PRIu64 " %10" PRIu64 " %12" PRIu64,
		c->number, kind_name(c->kind), format_address(&client->address).text,
		format_address(&server->address).text, client->counts[EVENT_SEND],
		client->bytes[EVENT_SEND], server->counts[EVENT_SEND], server->bytes[EVENT_SEND]);
	if (c->ending != ENDING_CLEAN || is_truncated(c)) {
		begin_remark(out, &gap);
		fprintf(out, "%s%s", c->ending == ENDING_CUT ? "cut off: " : "",
			c->ending == ENDING_CLEAN ? "truncated" : c->why);
	}
	for (enum note note = 0; note < NOTES; note++) {
		if (c->notes & ROW_NOTES & 1U << note) {
			begin_remark(out, &gap);
			fputs(note_wordings[note].phrase, out);
		}
	}
	fputc('\n', out);
}

void listing_table(FILE *out, const struct reader *reader)
{
	const struct conversation *c;

	fprintf(out, "%-6s %-11s %-21s %-21s %10s %12s %10s %12s\n", "stream", "kind", "client",
		"server", "messages>", "bytes>", "<messages", "<bytes");
	for (unsigned int number = 1; (c = reader_conversation(reader, number)); number++)
		print_row(out, c);
}

static void remark_on_operations(const struct conversation *c, enum side side)
{
	const struct party *party = &c->parties[side];
	char text[256] = "";
	size_t used = 0;

	for (enum event_type type = EVENT_WRITE; type < EVENT_TYPES; type++) {
		if (!party->counts[type])
			continue;
		used += snprintf(text + used, sizeof(text) - used, "%s%" PRIu64 " %s%s",
				 used ? ", " : "", party->counts[type], event_name(type),
				 plural(party->counts[type]));
		if (type != EVENT_ATOMIC)
			used += snprintf(text + used, sizeof(text) - used, " of %" PRIu64 " bytes",
					 party->bytes[type]);
	}
	if (party->immediates)
		snprintf(text + used, sizeof(text) - used,
			 "%simmediate data on %" PRIu64 " operation%s", used ? ", " : "",
			 party->immediates, plural(party->immediates));
	if (*text)
		tool_note("stream %u: the %s has %s", c->number, side_name(side), text);
}

static void remark_on_note(const struct reader *reader, enum note note)
{
	char numbers[MAX_NAMED * sizeof(", 4294967295")] = "", more[32] = "";
	const struct conversation *c;
	unsigned int count = 0;

	for (unsigned int number = 1; (c = reader_conversation(reader, number)); number++) {
		size_t used = strlen(numbers);

		if (c->notes & 1U << note && count++ < MAX_NAMED)
			snprintf(numbers + used, sizeof(numbers) - used, "%s%u", used ? ", " : "",
				 number);
	}
	if (count > MAX_NAMED)
		snprintf(more, sizeof(more), " and %u more", count - MAX_NAMED);
	if (count)
		tool_note("stream%s %s%s: %s", plural(count), numbers, more,
			  note_wordings[note].phrase);
}

static uint64_t count_skipped(const struct census *census)
{
	uint64_t total = 0;

	for (enum skip skip = 0; skip < SKIPS; skip++)
		total += census->skipped[skip];
	return total;
}

static void remark_on_refusals(const struct census *census)
{
	for (uint64_t i = 0; i < MIN(census->refused, MAX_NAMED); i++) {
		const struct refusal *r = &census->refusals[i];

		tool_note("refused: %s from %s to %s", kind_name(r->kind),
			  format_address(&r->addresses[SIDE_CLIENT]).text,
			  format_address(&r->addresses[SIDE_SERVER]).text);
	}
	if (census->refused > MAX_NAMED)
		tool_note("refused: %" PRIu64 " more; --json lists up to %u",
			  census->refused - MAX_NAMED, CAPTURE_MAX_REFUSALS);
}

void listing_remarks(const struct reader *reader)
{
	const struct census *census = reader_census(reader);
	const struct conversation *c;

	for (unsigned int number = 1; (c = reader_conversation(reader, number)); number++) {
		remark_on_operations(c, SIDE_CLIENT);
		remark_on_operations(c, SIDE_SERVER);
	}
	if (census->conversations > CAPTURE_MAX_LISTED)
		tool_note("%u more streams are not listed",
			  census->conversations - CAPTURE_MAX_LISTED);
	for (enum note note = 0; note < NOTES; note++)
		if (!(ROW_NOTES & 1U << note))
			remark_on_note(reader, note);
	remark_on_refusals(census);
	if (count_skipped(census))
		tool_note("skipped %" PRIu64 " of %" PRIu64 " packets:", count_skipped(census),
			  census->packets);
	for (enum skip skip = 0; skip < SKIPS; skip++)
		if (census->skipped[skip])
			tool_note("  %" PRIu64 " %s", census->skipped[skip],
				  skip_wordings[skip].phrase);
}

static void put_address(struct output *out, const struct host_port *address)
{
	output_string(out, "address", NULL, address->host);
	output_number(out, "port", address->port);
}

static void put_party(struct output *out, enum side side, const struct party *party)
{
	output_open_record(out, side_name(side));
	put_address(out, &party->address);
	output_number(out, "queue_pair", party->queue_pair);
	output_number(out, "messages", party->counts[EVENT_SEND]);
	output_number(out, "bytes", party->bytes[EVENT_SEND]);
	output_number(out, "writes", party->counts[EVENT_WRITE]);
	output_number(out, "write_bytes", party->bytes[EVENT_WRITE]);
	output_number(out, "reads", party->counts[EVENT_READ]);
	output_number(out, "read_bytes", party->bytes[EVENT_READ]);
	output_number(out, "atomics", party->counts[EVENT_ATOMIC]);
	output_number(out, "immediates", party->immediates);
	output_number(out, "invalidations", party->invalidations);
	output_close_record(out);
}

static void put_conversation(struct output *out, const struct conversation *c)
{
	output_open_record(out, NULL);
	output_number(out, "stream", c->number);
	output_string(out, "kind", NULL, kind_name(c->kind));
	put_party(out, SIDE_CLIENT, &c->parties[SIDE_CLIENT]);
	put_party(out, SIDE_SERVER, &c->parties[SIDE_SERVER]);
	output_string(out, "flaw", NULL, c->ending == ENDING_FLAWED ? c->why : "");
	output_string(out, "cut", NULL, c->ending == ENDING_CUT ? c->why : "");
	output_open_list(out, "notes");
	if (is_truncated(c))
		output_string(out, NULL, NULL, "truncated");
	for (enum note note = 0; note < NOTES; note++)
		if (c->notes & 1U << note)
			output_string(out, NULL, NULL, note_wordings[note].name);
	output_close_list(out);
	output_close_record(out);
}

static void put_refusal(struct output *out, const struct refusal *refusal)
{
	output_open_record(out, NULL);
	output_string(out, "kind", NULL, kind_name(refusal->kind));
	for (enum side side = 0; side < SIDES; side++) {
		output_open_record(out, side_name(side));
		put_address(out, &refusal->addresses[side]);
		output_close_record(out);
	}
	output_close_record(out);
}

static void put_census(struct output *out, const struct census *census)
{
	output_open_list(out, "refused");
	for (uint64_t i = 0; i < MIN(census->refused, CAPTURE_MAX_REFUSALS); i++)
		put_refusal(out, &census->refusals[i]);
	output_close_list(out);
	output_number(out, "stream_count", census->conversations);
	output_number(out, "refused_count", census->refused);
	output_number(out, "packets", census->packets);
	output_number(out, "used", census->packets - count_skipped(census));
	output_open_record(out, "skipped");
	for (enum skip skip = 0; skip < SKIPS; skip++)
		if (census->skipped[skip])
			output_number(out, skip_wordings[skip].name, census->skipped[skip]);
	output_close_record(out);
}

void listing_json(const struct reader *reader)
{
	struct output out = { .json = true, .empty = true };
	const struct conversation *c;

	output_open_record(&out, NULL);
	output_open_list(&out, "streams");
	for (unsigned int number = 1; (c = reader_conversation(reader, number)); number++)
		put_conversation(&out, c);
	output_close_list(&out);
	put_census(&out, reader_census(reader));
	output_string(&out, "cut", NULL, reader_cut(reader) ?: "");
	output_close_record(&out);
	putchar('\n');
}
