/* SPDX-License-Identifier: MIT */
/* Reading a capture through without playing it, to list its conversations or to check them. */
#include "survey.h"
#include "common/message.h"
#include "listing.h"

#include <errno.h>
#include <inttypes.h>

int survey_open(const struct options *o, enum selection selection, struct reader **reader)
{
	struct reader_options options = o->reader;

	options.selection = selection;
	return reader_open(reader, o->paths, o->path_count, &options);
}

int survey_run(const struct options *o, struct reader **reader)
{
	struct capture_event none;
	int err = survey_open(o, SELECT_NONE, reader) ?: reader_next(*reader, &none);

	if (err) {
		reader_close(*reader);
		*reader = NULL;
	}
	return err;
}

static const char *cut_of(const struct reader *reader, const struct conversation *c)
{
	return reader_cut(reader) ?: c && c->ending == ENDING_CUT ? c->why : NULL;
}

static int report_cut(const struct reader *reader, const struct conversation *c)
{
	const char *cut = cut_of(reader, c);

	return cut ? tool_error(ENODATA, "the file is cut off: %s", cut) : 0;
}

int survey_list(const struct options *o)
{
	struct reader *reader;
	int err = survey_run(o, &reader);

	if (err)
		return err;
	if (o->json)
		listing_json(reader);
	else
		listing_table(stdout, reader);
	if (fflush(stdout))
		err = tool_perror(errno, "cannot write to standard output");
	if (!err && !o->json)
		listing_remarks(reader);
	err = err ?: report_cut(reader, reader_conversation(reader, o->reader.stream ?: 1));
	reader_close(reader);
	return err;
}

int refuse_if_ambiguous(const struct options *o, const struct reader *reader)
{
	if (o->all || o->reader.stream || !reader_conversation(reader, 2))
		return 0;
	tool_error(EINVAL,
		   "the file holds several conversations: choose one with --stream, or give --all");
	listing_table(stderr, reader);
	return EINVAL;
}

static int refuse(const struct conversation *c, const char *why)
{
	return tool_error(EINVAL, "stream %u cannot be replayed: %s", c->number, why);
}

int refuse_absent(const struct options *o, const struct reader *reader)
{
	const struct conversation *c = reader_conversation(reader, o->reader.stream ?: 1);
	const char *cut = reader_cut(reader);

	if (c && c->ending == ENDING_FLAWED)
		return refuse(c, c->why);
	if (c)
		return report_cut(reader, c) ?: refuse(c, "it has nothing that can be played");
	if (reader_conversation(reader, 1)) {
		tool_error(EINVAL, "the file has no stream %u", o->reader.stream);
		listing_table(stderr, reader);
		return EINVAL;
	}
	tool_error(EINVAL, "the file holds no conversation%s%s", cut ? ": " : "", cut ?: "");
	listing_remarks(reader);
	return EINVAL;
}

int report_obstacle(const struct options *o, const struct conversation *c, const char *why)
{
	if (o->until_hole) {
		tool_note("stream %u is played only in part: %s", c->number, why);
		return 0;
	}
	refuse(c, why);
	tool_note("--until-hole would play what comes before that");
	return EINVAL;
}

int report_truncated(const struct options *o, const struct conversation *c, uint64_t number)
{
	char why[128];

	snprintf(why, sizeof(why),
		 "the %s's message %" PRIu64 " is truncated in the file, so it cannot be sent",
		 side_name(o->side), number);
	return report_obstacle(o, c, why);
}

int refuse_if_unplayable(const struct options *o, const struct conversation *c)
{
	for (enum side side = 0; side < SIDES; side++)
		if (o->block_size && c->parties[side].largest > o->block_size)
			return tool_error(EINVAL, "a message has %u bytes, more than --block-size",
					  c->parties[side].largest);
	if (o->until_hole)
		return 0;
	if (c->ending == ENDING_FLAWED)
		return report_obstacle(o, c, c->why);
	if (!c->parties[o->side].first_truncated)
		return 0;
	return report_truncated(o, c, c->parties[o->side].first_truncated);
}

int report_ending(const struct options *o, const struct reader *reader,
		  const struct conversation *c)
{
	if (c->ending == ENDING_FLAWED)
		return report_obstacle(o, c, c->why);
	if (o->until_hole && cut_of(reader, c))
		return report_obstacle(o, c, cut_of(reader, c));
	return report_cut(reader, c);
}

void report_doubts(const struct options *o, const struct conversation *c)
{
	const struct party *ours = &c->parties[o->side], *theirs = &c->parties[!o->side];
	uint64_t others = ours->immediates + theirs->immediates;

	for (enum note note = 0; note < NOTES; note++)
		if (c->notes & 1U << note)
			tool_note("stream %u: %s", c->number, note_wordings[note].phrase);
	for (enum event_type type = EVENT_WRITE; type < EVENT_TYPES; type++)
		others += ours->counts[type] + theirs->counts[type];
	if (o->sends_only && others)
		tool_note("stream %u: its reads, writes, atomics and immediate data are left out",
			  c->number);
	if (ours->invalidations)
		tool_note("stream %u: %" PRIu64 " Sends with Invalidate go out as plain Sends",
			  c->number, ours->invalidations);
	if (theirs->invalidations)
		tool_note("stream %u: the captured %s invalidates keys; if the live one does too, "
			  "that ends the connection",
			  c->number, side_name(!o->side));
}
