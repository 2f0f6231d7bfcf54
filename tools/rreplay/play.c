/* SPDX-License-Identifier: MIT */
/*
 * Playing a conversation in the order of the file: send each of our side's messages, and wait for
 * each of the peer's and compare it with the file.
 */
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
	double captured; /* the timestamp, in the file, of the latest message */
	/*
	 * When that message is due, as a value of tool_now(). It advances by the gaps in the file
	 * alone, so that being late for one message does not shift the later ones.
	 */
	double due;
};

static uint64_t position(const struct player *p)
{
	return p->counts[SIDE_CLIENT] + p->counts[SIDE_SERVER];
}

static int report_link_error(struct player *p, int err, const char *doing)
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

/* mooshika's files do not record the true size of a truncated message. */
static bool size_is_lost(const struct capture_message *m)
{
	return m->stored < m->size && !strcmp(m->conversation->kind, "mooshika");
}

/* Compare a received message with the file's. If that is truncated, only its stored bytes count. */
static int compare(struct player *p, const struct capture_message *m, const struct inbox_entry *got)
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

static int expect_message(struct player *p, const struct capture_message *m)
{
	struct inbox_entry *entry;
	int err = link_receive(&p->link, &entry);

	if (err == EMSGSIZE)
		return tool_error(p->options->check ? EBADMSG : err,
				  "message %" PRIu64
				  " differs: expected %u bytes, and more than %u came; "
				  "a larger --block-size would show them",
				  position(p), m->size, p->link.plan.receive_size);
	if (err)
		return report_link_error(p, err, "waiting for");
	err = p->options->check ? compare(p, m, entry) : 0;
	link_entry_free(&p->link, entry);
	return err;
}

static int send_message(struct player *p, const struct capture_message *m)
{
	int err;

	if (m->stored < m->size)
		return refuse_truncated(p->options, p->counts[m->from]);
	if (p->options->speed > 0)
		tool_sleep_until(p->due);
	err = link_send(&p->link, m->data, m->size);
	return err ? report_link_error(p, err, "sending") : 0;
}

static int step(struct player *p, const struct capture_message *m)
{
	const struct buffer_plan *plan = &p->link.plan;
	bool ours = m->from == p->options->side;

	p->counts[m->from]++;
	if (m->size > (ours ? plan->send_size : plan->receive_size))
		return tool_error(EINVAL,
				  "message %" PRIu64 " has %u bytes: give a larger --block-size",
				  position(p), m->size);
	if (p->options->speed > 0 && m->time > p->captured) {
		p->due += MIN((m->time - p->captured) / p->options->speed, LONGEST_GAP);
		p->captured = m->time;
	}
	return ours ? send_message(p, m) : expect_message(p, m);
}

static int play_messages(struct player *p, struct reader *reader, struct capture_message *m)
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
		return report_link_error(p, err, "sending");
	/* Extra messages are not a mismatch, because the capture may have been stopped early. */
	if (p->link.inbox)
		tool_note("the peer sent more than the file holds");
	tool_note("sent %" PRIu64 " messages, and %s %" PRIu64, p->counts[o->side],
		  o->check ? "checked" : "received", p->counts[!o->side]);
	return report_cut(reader);
}

int play(const struct options *o, const struct buffer_plan *plan, msk_trans_t *listener)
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
		err = link_open(&p.link, o, plan, listener, &first.conversation->parties[o->side]);
		if (!err) {
			tool_announce(p.link.trans);
			err = play_messages(&p, reader, &first);
		}
		link_close(&p.link);
	}
	reader_close(reader);
	return err;
}
