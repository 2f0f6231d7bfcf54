/* SPDX-License-Identifier: MIT */
/* Reading a capture through without playing it, to list its conversations or to check one. */
#include "survey.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

bool survey_possible(const struct options *o)
{
	struct stat st;

	/* A missing file counts as possible, so that the survey reports the error. */
	return strcmp(o->path, "-") != 0 && (stat(o->path, &st) || S_ISREG(st.st_mode));
}

static void print_conversations(FILE *out, const struct reader *reader)
{
	const struct conversation *c;

	fprintf(out, "%-6s %-11s %-21s %-21s %10s %12s %10s %12s\n", "stream", "kind", "client",
		"server", "messages>", "bytes>", "<messages", "<bytes");
	for (unsigned int number = 1; (c = reader_conversation(reader, number)); number++) {
		const struct party *client = &c->parties[SIDE_CLIENT],
				   *server = &c->parties[SIDE_SERVER];
		char flaw[4 * sizeof(c->flaw)];

		tool_escape(flaw, sizeof(flaw), c->flaw, strlen(c->flaw));
		if (!*flaw && (client->first_truncated || server->first_truncated))
			strcpy(flaw, "truncated");
		fprintf(out,
			"%-6u %-11s %-21s %-21s %10" PRIu64 " %12" PRIu64 " %10" PRIu64
			" %12" PRIu64 "%s%s\n",
			number, c->kind, tool_format_address((const void *)&client->address).text,
			tool_format_address((const void *)&server->address).text, client->messages,
			client->bytes, server->messages, server->bytes, *flaw ? "  " : "", flaw);
	}
}

int refuse_if_ambiguous(const struct options *o, const struct reader *reader)
{
	if (o->reader.stream || !reader_conversation(reader, 2))
		return 0;
	tool_error(EINVAL, "the file holds several conversations: choose one with --stream");
	print_conversations(stderr, reader);
	return EINVAL;
}

int refuse_absent(const struct options *o, const struct reader *reader)
{
	const char *cut = reader_cut(reader);

	if (cut && reader_conversation(reader, o->reader.stream ?: 1))
		return report_cut(reader);
	if (!reader_conversation(reader, 1))
		return tool_error(EINVAL, "the file holds no conversation%s%s", cut ? ": " : "",
				  cut ?: "");
	tool_error(EINVAL, "the file has no stream %u", o->reader.stream);
	print_conversations(stderr, reader);
	return EINVAL;
}

int refuse_truncated(const struct options *o, uint64_t number)
{
	return tool_error(EINVAL,
			  "the %s's message %" PRIu64
			  " is truncated in the file, so it cannot be sent",
			  o->side == SIDE_CLIENT ? "client" : "server", number);
}

int report_cut(const struct reader *reader)
{
	const char *cut = reader_cut(reader);

	return cut ? tool_error(ENODATA, "the file is cut off: %s", cut) : 0;
}

static int survey(const struct options *o, struct reader **reader)
{
	struct reader_options options = o->reader;
	struct capture_message message;
	int err;

	options.survey = true;
	err = reader_open(reader, o->path, &options);
	if (err)
		return err;
	do
		err = reader_next(*reader, &message);
	while (!err && message.conversation);
	if (err)
		reader_close(*reader);
	return err;
}

int survey_list(const struct options *o)
{
	struct reader *reader;
	int err = survey(o, &reader);

	if (err)
		return err;
	print_conversations(stdout, reader);
	err = fflush(stdout) ? tool_perror(errno, "cannot write to standard output")
			     : report_cut(reader);
	reader_close(reader);
	return err;
}

static int check_playable(const struct options *o, const struct reader *reader,
			  uint32_t largest[SIDES])
{
	const struct conversation *c = reader_conversation(reader, o->reader.stream ?: 1);

	if (!c)
		return refuse_absent(o, reader);
	if (refuse_if_ambiguous(o, reader))
		return EINVAL;
	if (*c->flaw)
		return tool_error(EINVAL, "stream %u cannot be replayed: %s", c->number, c->flaw);
	if (c->parties[o->side].first_truncated)
		return refuse_truncated(o, c->parties[o->side].first_truncated);
	for (enum side side = 0; side < SIDES; side++) {
		largest[side] = c->parties[side].largest;
		if (o->block_size && largest[side] > o->block_size)
			return tool_error(EINVAL, "a message has %u bytes, more than --block-size",
					  largest[side]);
	}
	/* mooshika's files do not always know how large a truncated message was. */
	if (c->parties[!o->side].first_truncated && largest[!o->side] < TOOL_BLOCK_SIZE)
		largest[!o->side] = TOOL_BLOCK_SIZE;
	return 0;
}

int survey_check(const struct options *o, uint32_t largest[SIDES])
{
	struct reader *reader;
	int err = survey(o, &reader);

	if (err)
		return err;
	err = check_playable(o, reader, largest);
	reader_close(reader);
	return err;
}
