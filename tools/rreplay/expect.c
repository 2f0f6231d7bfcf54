/* SPDX-License-Identifier: MIT */
/* Waiting for each message that the peer has in the file, and having it judged. */
#include "capture/ninep.h"
#include "player.h"

#include <string.h>

static int learn(struct player *p, const struct step *step, const uint8_t *bytes, uint32_t size)
{
	if (live_learn(&p->live, step, bytes, size))
		return 0;
	return tool_error(EBADMSG,
			  "%s%s has only %u bytes, so it lacks a key or an address "
			  "that it announces in the file",
			  p->judge.who, step_name(step).text, size);
}

int expect_private_data(struct player *p, const struct step *step)
{
	uint8_t padded[CAPTURE_MAX_PRIVATE_DATA] = { 0 };
	size_t size;
	const void *bytes = msk_get_private_data(p->link.trans, &size);

	/* The capture may have had padding, and rreplay at the other end may have dropped that. */
	if (size)
		memcpy(padded, bytes, MIN(size, sizeof(padded)));
	return learn(p, step, padded, size ? sizeof(padded) : 0);
}

static void time_answer(struct player *p, double asked, const struct inbox_entry *entry)
{
	if (asked > 0 && entry->arrival >= asked)
		histogram_add(&p->judge.tally.latency, (uint64_t)((entry->arrival - asked) * 1e9));
}

static int compare_immediate(struct player *p, const struct step *step,
			     const struct inbox_entry *got)
{
	const struct capture_event *e = &step->event;

	p->judge.tally.compared++;
	if (!got->has_immediate)
		return judge_difference(&p->judge, step, "differs: it lacks the immediate data %#x",
					e->immediate);
	if (!e->has_immediate)
		return judge_difference(&p->judge, step,
					"differs: it has the immediate data %#x, and none is due",
					got->immediate);
	return judge_difference(&p->judge, step,
				"differs: expected the immediate data %#x, received %#x",
				e->immediate, got->immediate);
}

static int compare(struct player *p, const struct step *step, const struct inbox_entry *got)
{
	const struct capture_event *e = &step->event;
	uint8_t *expected;

	if (!p->options->sends_only && (got->has_immediate != e->has_immediate ||
					(e->has_immediate && got->immediate != e->immediate)))
		return compare_immediate(p, step, got);
	if (e->type == EVENT_WRITE)
		return got->size ? judge_difference(&p->judge, step, "came as a Send of %u bytes",
						    got->size)
				 : 0;
	if (step->first_field == NONE)
		return judge_bytes(&p->judge, step, e->data, got->data, got->size);
	expected = player_scratch(p, e->stored);
	if (!expected)
		return ENOMEM;
	live_expect(&p->live, step, memcpy(expected, e->data, e->stored), got->data, got->size);
	return judge_bytes(&p->judge, step, expected, got->data, got->size);
}

static int receive_failed(struct player *p, const struct step *step, int err)
{
	const struct inbox_entry *other = tags_any_early(&p->tags);

	/*
	 * A device reports that like other faults of a receive, so the file must tell which it was.
	 */
	if (step->event.invalidates && err != ETIMEDOUT && err != ECONNRESET)
		return tool_error(ENOTSUP,
				  "%s%s ended the connection: in the file it is a Send with "
				  "Invalidate, and the key of a stand-in cannot be invalidated",
				  p->judge.who, step_name(step).text);
	if (err == EMSGSIZE)
		return tool_error(p->options->comparison == COMPARE_NONE ? err : EBADMSG,
				  "%s%s differs: expected %u bytes, and more than %u came; "
				  "a larger --block-size would show them",
				  p->judge.who, step_name(step).text, step->event.size,
				  p->link.plan.receive_size);
	player_link_error(p, err, "waiting for", step);
	if (p->tags.table && step->event.type == EVENT_SEND)
		tool_print("  that is %s with tag %u", ninep_name(ninep_type(step->event.data)),
			   ninep_tag(step->event.data));
	if (other)
		tool_print("  the peer has sent %s with tag %u",
			   ninep_name(ninep_type(other->data)), ninep_tag(other->data));
	return err;
}

static int report_stray(struct player *p, const struct step *step, const struct inbox_entry *got)
{
	const char *name = ninep_name_of(got->data, got->size, got->size);

	p->judge.tally.compared++;
	if (!name)
		return judge_difference(&p->judge, step,
					"differs: received %u bytes that are not 9P", got->size);
	return judge_difference(&p->judge, step,
				"differs: received %s with tag %u, which is not due", name,
				ninep_tag(got->data));
}

static int expect_9p(struct player *p, const struct step *step)
{
	enum tag_result result = TAG_STRAY;
	struct inbox_entry *entry;
	double asked = 0;
	int err = 0;

	while (!err && result == TAG_STRAY) {
		err = tags_receive(&p->tags, step->event.data, &entry, &result, &asked);
		if (err)
			return receive_failed(p, step, err);
		p->judge.tally.unasked += result == TAG_UNASKED;
		if (!entry)
			break;
		p->judge.tally.received++;
		if (result == TAG_FOUND)
			time_answer(p, asked, entry);
		err = result == TAG_STRAY
			      ? report_stray(p, step, entry)
			      : judge_9p(&p->judge, step, entry->data, entry->size) ?:
					learn(p, step, entry->data, entry->size);
		link_entry_free(&p->link, entry);
	}
	return err;
}

int expect_message(struct player *p, const struct step *step)
{
	struct inbox_entry *entry;
	int err;

	if (p->tags.table && step->event.type == EVENT_SEND)
		return expect_9p(p, step);
	err = link_receive(&p->link, &entry);
	if (err)
		return receive_failed(p, step, err);
	p->judge.tally.received += step->event.type == EVENT_SEND;
	time_answer(p, p->asked, entry);
	p->asked = 0;
	if (p->options->comparison == COMPARE_NONE)
		judge_nothing(&p->judge, step, entry->data, entry->size);
	else
		err = compare(p, step, entry);
	err = err ?: learn(p, step, entry->data, entry->size);
	link_entry_free(&p->link, entry);
	return err;
}
