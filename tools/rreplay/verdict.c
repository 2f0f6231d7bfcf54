/* SPDX-License-Identifier: MIT */
/* Finding differences, and showing them so that the user can tell what to do next. */
#include "verdict.h"
#include "capture/ninep.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

#define HEX_CONTEXT 8
#define HEX_WIDTH 24
/* Without -v, only this many differences are shown, over all connections. */
#define MAX_SHOWN 10
#define NO_DIFFERENCE UINT64_MAX

static atomic_uint_fast64_t differences_so_far;

const char *ninep_name_of(const uint8_t *bytes, uint32_t stored, uint32_t size)
{
	return ninep_is_message((struct span){ bytes, stored, size })
		       ? ninep_name(ninep_type(bytes))
		       : NULL;
}

static const char *captured_name(const struct step *step)
{
	const struct capture_event *e = &step->event;

	return e->type == EVENT_SEND ? ninep_name_of(e->data, e->stored, e->size) : NULL;
}

/* Count a difference, and return whether it is to be shown. */
static bool count(struct judge *j, const struct step *step)
{
	uint64_t earlier = atomic_fetch_add(&differences_so_far, 1);

	j->tally.differences[step->event.type]++;
	if (captured_name(step))
		j->tally.ninep_differences[ninep_type(step->event.data)]++;
	if (earlier == MAX_SHOWN && !j->options->verbosity)
		tool_note("further differences are only counted; -v would show them");
	return earlier < MAX_SHOWN || j->options->verbosity;
}

static void print_difference(const struct judge *j, const struct step *step, const char *text)
{
	const char *name = captured_name(step);
	char detail[64] = "";

	if (step->event.type == EVENT_SEND && name)
		snprintf(detail, sizeof(detail), " (the peer's %" PRIu64 ", %s with tag %u)",
			 j->tally.received, name, ninep_tag(step->event.data));
	else if (step->event.type == EVENT_SEND)
		snprintf(detail, sizeof(detail), " (the peer's %" PRIu64 ")", j->tally.received);
	tool_print("%s%s%s %s", j->who, step_name(step).text, detail, text);
}

static int result_of_difference(const struct judge *j)
{
	return j->options->keep_going ? 0 : EBADMSG;
}

int judge_difference(struct judge *j, const struct step *step, const char *format, ...)
{
	char text[TOOL_MAX_LINE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (count(j, step))
		print_difference(j, step, text);
	return result_of_difference(j);
}

/* mooshika's files do not record the true size of a truncated message. */
static bool size_is_lost(const struct capture_event *e)
{
	return e->stored < e->size && e->conversation->kind == KIND_MOOSHIKA;
}

static uint64_t first_difference(const struct judge *j, const struct step *step,
				 const uint8_t *expected, const uint8_t *got, uint32_t size)
{
	const struct capture_event *e = &step->event;
	const struct masks *masks = &j->options->masks;
	uint32_t common = MIN(e->stored, size);
	uint64_t at = 0;

	if (common && memcmp(expected, got, common) != 0) {
		while (at < common) {
			uint64_t next = expected[at] == got[at]
						? at + 1
						: masks_skip(masks, e, step->number, at);

			if (next == at)
				return at;
			at = next;
		}
	}
	if (size == e->size || (size > e->size && size_is_lost(e)))
		return NO_DIFFERENCE;
	at = masks_skip(masks, e, step->number, MIN(size, e->size));
	return at < MAX(size, e->size) ? at : NO_DIFFERENCE;
}

bool judge_agrees(const struct judge *j, const struct step *step, const uint8_t *expected,
		  const uint8_t *got, uint32_t size)
{
	return first_difference(j, step, expected, got, size) == NO_DIFFERENCE;
}

static void print_hex(const char *label, const uint8_t *data, uint32_t size, uint32_t offset)
{
	uint32_t start = offset - MIN(offset, HEX_CONTEXT), end = MIN(size, start + HEX_WIDTH);
	char text[3 * HEX_WIDTH + 1] = "";

	for (uint32_t i = start; i < end; i++)
		snprintf(text + 3 * (i - start), 4, "%c%02x", i == offset ? '>' : ' ', data[i]);
	tool_print("  %s at %u:%s%s", label, start, text, end == size ? " (end)" : "");
}

struct description {
	char text[256];
};

static bool is_error(const uint8_t *message)
{
	return ninep_type(message) == NINEP_RLERROR || ninep_type(message) == NINEP_RERROR;
}

/* Describe a 9P message by its name, and if it is an error, by that too. */
static struct description describe(struct span message)
{
	struct span body = message;
	const uint8_t *header = span_pull(&body, NINEP_HEADER);
	struct description d = { "no 9P message" };
	char quoted[160];

	if (!ninep_is_message(message))
		return d;
	snprintf(d.text, sizeof(d.text), "%s", ninep_name(ninep_type(header)));
	if (ninep_type(header) == NINEP_RLERROR && body.stored >= 4)
		snprintf(d.text, sizeof(d.text), "Rlerror %u (%s)", get_le32(body.data),
			 strerror((int)get_le32(body.data)));
	if (ninep_type(header) == NINEP_RERROR && body.stored >= 2)
		snprintf(d.text, sizeof(d.text), "Rerror '%s'",
			 tool_escape(quoted, sizeof(quoted), body.data + 2,
				     MIN(get_le16(body.data), body.stored - 2)));
	return d;
}

static struct span captured_bytes(const struct step *step)
{
	return (struct span){ step->event.data, step->event.stored, step->event.size };
}

int judge_bytes(struct judge *j, const struct step *step, const uint8_t *expected,
		const uint8_t *got, uint32_t size)
{
	uint64_t offset = first_difference(j, step, expected, got, size);
	char text[128];

	j->tally.compared++;
	if (offset == NO_DIFFERENCE)
		return 0;
	if (!count(j, step))
		return result_of_difference(j);
	snprintf(text, sizeof(text),
		 "differs at offset %" PRIu64 ": expected %u bytes, received %u", offset,
		 step->event.size, size);
	flockfile(stderr);
	print_difference(j, step, text);
	print_hex("expected", expected, step->event.stored, (uint32_t)offset);
	/* Of a write, only as much has been fetched from the stand-in as the file has. */
	print_hex("received", got, step->event.type == EVENT_WRITE ? step->event.stored : size,
		  (uint32_t)offset);
	if (captured_name(step))
		tool_print("  received %s; --compare 9p would compare only types, tags and errors",
			   describe(span_of(got, size)).text);
	funlockfile(stderr);
	return result_of_difference(j);
}

/* All that follows the header of an error message is the error. */
int judge_9p(struct judge *j, const struct step *step, const uint8_t *got, uint32_t size)
{
	const struct capture_event *e = &step->event;

	j->tally.compared++;
	if (ninep_type(got) == ninep_type(e->data) &&
	    (!is_error(got) || (size == e->size && !memcmp(got, e->data, e->stored))))
		return 0;
	return judge_difference(j, step, "differs: expected %s, received %s",
				describe(captured_bytes(step)).text,
				describe(span_of(got, size)).text);
}

void judge_nothing(struct judge *j, const struct step *step, const uint8_t *got, uint32_t size)
{
	j->tally.new_errors += captured_name(step) && !is_error(step->event.data) &&
			       ninep_name_of(got, size, size) && is_error(got);
}
