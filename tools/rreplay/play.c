/* SPDX-License-Identifier: MIT */
/* The messages in the order of the file: ours are sent, and the peer's awaited and compared. */
#include "play.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/transport.h"
#include "survey.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* With --speed, no pause is longer than this many seconds. */
#define LONGEST_GAP 5.0
#define HEX_CONTEXT 8
#define HEX_WIDTH 24

struct player {
	const struct options *options;
	struct link link;
	uint64_t counts[SIDES];
	double captured; /* the time of the latest message in the file */
	double due; /* and when that is here; lateness never enters into it, so nothing drifts */
};

static uint64_t position(const struct player *p)
{
	return p->counts[SIDE_CLIENT] + p->counts[SIDE_SERVER];
}

static int lost(struct player *p, int err, const char *doing)
{
	const char *why;

	if (!msk_get_reason(p->link.trans, &why) && err == ETIMEDOUT)
		return tool_error(err, "timed out after %g s while %s message %" PRIu64,
				  p->options->timeout, doing, position(p));
	if (!*why)
		return tool_perror(err, "failed while %s message %" PRIu64, doing, position(p));
	return tool_error(err, "the connection ended while %s message %" PRIu64 ": %s", doing,
			  position(p), why);
}

static void print_hex(const char *label, const uint8_t *data, uint32_t size, uint32_t offset)
{
	uint32_t start = offset - MIN(offset, HEX_CONTEXT), end = MIN(size, start + HEX_WIDTH);
	char text[3 * HEX_WIDTH + 1] = "";

	for (uint32_t i = start; i < end; i++)
		snprintf(text + 3 * (i - start), 4, "%c%02x", i == offset ? '>' : ' ', data[i]);
	tool_print("  %s at %u:%s%s", label, start, text, end == size ? " (end)" : "");
}

static bool size_is_lost(const struct capture_message *m)
{
	return m->stored < m->size && !strcmp(m->conversation->kind, "mooshika");
}

/* Of a truncated message, what was stored is all that can be compared. */
static int compare(struct player *p, const struct capture_message *m, const struct arrival *got)
{
	uint32_t common = MIN(m->stored, got->size), offset = 0;

	if (common && memcmp(m->data, got->data, common) != 0) {
		while (m->data[offset] == got->data[offset])
			offset++;
	} else if (got->size == m->size || (got->size > m->size && size_is_lost(m))) {
		return 0;
	} else {
		offset = MIN(got->size, m->size);
	}
	tool_error(EBADMSG,
		   "message %" PRIu64 " (the peer's %" PRIu64 ") differs at offset %u: "
		   "expected %u bytes, received %u",
		   position(p), p->counts[m->from], offset, m->size, got->size);
	print_hex("expected", m->data, m->stored, offset);
	print_hex("received", got->data, got->size, offset);
	return EBADMSG;
}

static int expect(struct player *p, const struct capture_message *m)
{
	struct arrival *arrival;
	int err = link_receive(&p->link, &arrival);

	if (err == EMSGSIZE)
		return tool_error(p->options->check ? EBADMSG : err,
				  "message %" PRIu64
				  " differs: expected %u bytes, and more than %u came; "
				  "a larger --block-size would show them",
				  position(p), m->size, p->link.geometry.receive_size);
	if (err)
		return lost(p, err, "waiting for");
	err = p->options->check ? compare(p, m, arrival) : 0;
	link_release(&p->link, arrival);
	return err;
}

static int say(struct player *p, const struct capture_message *m)
{
	int err;

	if (m->stored < m->size)
		return refuse_truncated(p->options, p->counts[m->from]);
	if (p->options->speed > 0)
		tool_sleep_until(p->due);
	err = link_send(&p->link, m->data, m->size);
	return err ? lost(p, err, "sending") : 0;
}

static int step(struct player *p, const struct capture_message *m)
{
	const struct geometry *g = &p->link.geometry;
	bool ours = m->from == p->options->side;

	p->counts[m->from]++;
	if (m->size > (ours ? g->send_size : g->receive_size))
		return tool_error(EINVAL,
				  "message %" PRIu64 " has %u bytes: give a larger --block-size",
				  position(p), m->size);
	if (p->options->speed > 0 && m->time > p->captured) {
		p->due += MIN((m->time - p->captured) / p->options->speed, LONGEST_GAP);
		p->captured = m->time;
	}
	return ours ? say(p, m) : expect(p, m);
}

static int converse(struct player *p, struct reader *reader, struct capture_message *m)
{
	const struct options *o = p->options;
	int err = 0;

	p->captured = m->time;
	p->due = tool_now();
	while (!err && m->conversation)
		err = step(p, m) ?: reader_next(reader, m) ?: refuse_if_ambiguous(o, reader);
	if (err)
		return err;
	err = link_finish(&p->link);
	if (err)
		return lost(p, err, "sending");
	/* That is no mismatch: a capture may simply have been stopped early. */
	if (p->link.inbox)
		tool_note("the peer sent more than the file holds");
	tool_note("sent %" PRIu64 " messages, and %s %" PRIu64, p->counts[o->side],
		  o->check ? "checked" : "received", p->counts[!o->side]);
	return report_cut(reader);
}

int play(const struct options *o, const struct geometry *geometry, msk_trans_t *listener)
{
	struct player p = { .options = o };
	struct capture_message first;
	struct reader *reader;
	int err = reader_open(&reader, o->path, &o->reader);

	if (err)
		return err;
	err = reader_next(reader, &first);
	if (!err && !first.conversation)
		err = refuse_absent(o, reader);
	else if (!err) {
		err = link_open(&p.link, o, geometry, listener,
				&first.conversation->parties[o->side]);
		if (!err) {
			tool_announce(p.link.trans);
			err = converse(&p, reader, &first);
		}
		link_close(&p.link);
	}
	reader_close(reader);
	return err;
}
