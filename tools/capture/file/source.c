/* SPDX-License-Identifier: MIT */
/* Going through the files of a set, the members of each, and the records of each member. */
#include "source.h"
#include "common/message.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define DATING_RECORDS 64
/* The year 1990. */
#define EARLIEST_DATE 631152000.0

void source_open(struct source *s, const char *const *paths, unsigned int count)
{
	*s = (struct source){ .paths = paths, .count = count, .parser.input = &s->input };
}

void source_close(struct source *s)
{
	input_close(&s->input);
	free(s->parser.interfaces);
	free(s->parser.buffer);
}

static int not_a_capture(struct source *s, const char *why)
{
	return tool_error(EINVAL, "%s is not a capture: %s", s->input.name, s->input.damage ?: why);
}

static int read_header(struct source *s)
{
	uint8_t magic[MAGIC_SIZE] = { 0 };
	struct record none;
	enum parsed result;

	parser_read(&s->parser, magic, sizeof(magic));
	result = s->parse(&s->parser, magic, &none);
	if (result == PARSED_NO_MEMORY)
		return tool_perror(ENOMEM, "cannot read %s", s->input.name);
	if (result != PARSED_OTHER)
		return not_a_capture(s, result == PARSED_BAD ? s->parser.why
							     : "it ends inside its header");
	return 0;
}

/* An archive may hold other files beside captures. */
static int pass_over_member(struct source *s)
{
	if (!s->input.member || s->input.damage)
		return not_a_capture(s, "it is not pcap, pcapng or ERF; "
					"editcap converts most other formats");
	tool_note("%s in %s is not a capture, and is left out", s->input.member, s->input.name);
	return 0;
}

static int begin_member(struct source *s)
{
	struct parser *p = &s->parser;

	memset(p->opening, 0, sizeof(p->opening));
	p->unread = span_of(p->opening, (uint32_t)input_read(&s->input, p->opening, OPENING_SIZE));
	if (pcap_has_magic(p->opening))
		s->parse = pcap_parse;
	else if (pcapng_has_magic(p->opening))
		s->parse = pcapng_parse;
	else if (erf_may_begin(p->opening))
		s->parse = erf_parse;
	else
		return pass_over_member(s);
	p->interface_count = 0;
	s->records = 0;
	s->member_dated = false;
	s->captures++;
	return s->parse == erf_parse ? 0 : read_header(s);
}

/* Go to the next member of the open file, or close the file if it has no more. */
static int next_member(struct source *s)
{
	bool found;
	int err = input_next_member(&s->input, &found);

	if (err || found)
		return err ?: begin_member(s);
	if (s->captures == s->captures_before && s->input.member)
		return tool_error(EINVAL, "%s holds no capture", s->input.name);
	/* A rotated set may end with a file that its writer has not flushed yet. */
	if (s->captures == s->captures_before && (s->count == 1 || !s->captures))
		return tool_error(EINVAL, "%s is empty", s->input.name);
	s->captures_before = s->captures;
	input_close(&s->input);
	return 0;
}

static void note_cut(struct source *s)
{
	const char *name = s->count > 1 ? s->input.name : "it";

	if (s->input.damage)
		snprintf(s->cut, sizeof(s->cut), "%s cannot be read to its end: %s", name,
			 s->input.damage);
	else
		snprintf(s->cut, sizeof(s->cut), "%s ends inside a record", name);
}

/* The members of an archive can only be read as they are stored. */
static void check_member_order(struct source *s, double time)
{
	if (!s->input.member || s->member_dated || time < EARLIEST_DATE)
		return;
	if (time < s->member_time)
		tool_note("%s in %s is older than the member before it; unpack them to have them "
			  "read in order",
			  s->input.member, s->input.name);
	s->member_dated = true;
	s->member_time = time;
}

/* Parse one item of the current member. That need not be a record. */
static int parse_item(struct source *s, struct record *record)
{
	uint8_t first[MAGIC_SIZE] = { 0 };
	size_t size = parser_read_some(&s->parser, first, sizeof(first));
	enum parsed result =
		size < sizeof(first) ? PARSED_CUT : s->parse(&s->parser, first, record);

	if (result == PARSED_RECORD) {
		s->records++;
		check_member_order(s, record->time);
		return 0;
	}
	*record = (struct record){ 0 };
	if (result == PARSED_NO_MEMORY)
		return tool_perror(ENOMEM, "cannot read %s", s->input.name);
	if (result == PARSED_BAD)
		return tool_error(EINVAL, "cannot read record %" PRIu64 " of %s: %s",
				  s->records + 1, s->input.name, s->parser.why);
	if (result == PARSED_CUT) {
		if (size || s->input.damage)
			note_cut(s);
		s->parse = NULL;
	}
	return 0;
}

int source_next(struct source *s, struct record *record)
{
	int err = 0;

	*record = (struct record){ 0 };
	while (!err && !record->bytes.data) {
		if (s->parse)
			err = parse_item(s, record);
		else if (s->input.archive)
			err = next_member(s);
		else if (s->opened < s->count)
			err = input_open(&s->input, s->paths[s->opened++]);
		else
			break;
	}
	return err;
}

bool source_can_repeat(const char *const *paths, unsigned int count)
{
	struct stat st;

	/* A missing file passes, so that the first attempt to read it reports the error. */
	for (unsigned int i = 0; i < count; i++)
		if (!strcmp(paths[i], "-") || (!stat(paths[i], &st) && !S_ISREG(st.st_mode)))
			return false;
	return true;
}

struct dated_path {
	const char *path;
	double time;
	unsigned int place;
};

static int by_time(const void *left, const void *right)
{
	const struct dated_path *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->place < b->place ? -1 : 1;
}

static int by_value(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/*
 * Date a file by the median of its first timestamps, so that a wild one does no harm. Those from a
 * clock that counts from boot, as Soft-RoCE gives to one direction, count only if there is no
 * other. A file without records goes last.
 */
static int date_file(const char *path, double *time)
{
	double times[DATING_RECORDS];
	struct source source;
	struct record record;
	size_t count = 0, undated = 0;
	struct stat st;
	int err = 0;

	*time = __builtin_inf();
	if (!stat(path, &st) && !st.st_size)
		return 0;
	source_open(&source, &path, 1);
	while (count < DATING_RECORDS && !(err = source_next(&source, &record)) &&
	       record.bytes.data) {
		times[count++] = record.time;
		undated += record.time < EARLIEST_DATE;
	}
	source_close(&source);
	qsort(times, count, sizeof(*times), by_value);
	if (count)
		*time = times[undated < count ? (undated + count) / 2 : count / 2];
	return err;
}

int source_sort(const char **paths, unsigned int count)
{
	struct dated_path *dated;
	bool moved = false;
	int err = 0;

	if (count < 2 || !source_can_repeat(paths, count))
		return 0;
	dated = calloc(count, sizeof(*dated));
	if (!dated)
		return tool_perror(ENOMEM, "cannot sort the files");
	for (unsigned int i = 0; !err && i < count; i++) {
		dated[i] = (struct dated_path){ .path = paths[i], .place = i };
		err = date_file(paths[i], &dated[i].time);
		/* Among files with dates, one without can only stay behind its predecessor. */
		if (i && dated[i].time < EARLIEST_DATE && dated[i - 1].time >= EARLIEST_DATE)
			dated[i].time = dated[i - 1].time;
	}
	if (!err)
		qsort(dated, count, sizeof(*dated), by_time);
	for (unsigned int i = 0; !err && i < count; i++) {
		moved |= dated[i].place != i;
		paths[i] = dated[i].path;
	}
	if (moved)
		tool_note("reading the files in the order of their timestamps, from %s", paths[0]);
	free(dated);
	return err;
}
