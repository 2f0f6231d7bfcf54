/* SPDX-License-Identifier: MIT */
/*
 * Playing a conversation in the order of the file: post each of our side's operations, and wait for
 * each of the peer's and have it compared with the file.
 */
#include "play.h"
#include "common/transport.h"
#include "survey.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct step private_data_of(const struct player *p, const struct conversation *c,
				   enum side side)
{
	return p->part->script.count ? p->part->script.steps[side] : step_of_private_data(c, side);
}

static int establish(struct player *p, const struct step *ours)
{
	uint8_t bytes[CAPTURE_MAX_PRIVATE_DATA];

	if (ours->event.size)
		memcpy(bytes, ours->event.data, ours->event.size);
	live_prepare(&p->live, ours);
	live_patch(&p->live, ours, bytes);
	return link_establish(&p->link, bytes, ours->event.size);
}

int play_connect(struct player *p, const struct conversation *c, msk_trans_t *listener)
{
	const struct options *o = p->options;
	const struct step ours = private_data_of(p, c, o->side);
	const struct step theirs = private_data_of(p, c, !o->side);
	int err;

	p->judge.options = o;
	err = link_open(&p->link, o, &p->part->buffers, listener)
		      ?: live_open(&p->live, &p->part->script, &p->part->plan, o->side,
				   p->link.trans);
	if (!err && o->comparison == COMPARE_9P && tags_init(&p->tags, &p->link))
		err = tool_perror(ENOMEM, "cannot compare by tags");
	if (!err && listener)
		err = expect_private_data(p, &theirs) ?: establish(p, &ours);
	else if (!err)
		err = establish(p, &ours) ?: expect_private_data(p, &theirs);
	if (err)
		return err;
	if (!*p->judge.who)
		tool_announce(p->link.trans);
	p->judge.tally.connections = 1;
	p->judge.tally.began = p->judge.tally.ended = tool_now();
	return 0;
}

void play_close(struct player *p)
{
	tags_free(&p->tags);
	link_close(&p->link);
	live_close(&p->live);
	free(p->scratch);
}

static int post_failed(struct player *p, const struct step *step, int err)
{
	if (!p->link.refused)
		return player_link_error(
			p, err, step->event.type == EVENT_SEND ? "sending" : "posting", step);
	tool_error(err, "%s%s cannot be replayed: %s", p->judge.who, step_name(step).text,
		   msk_last_error());
	if (err == ENOTSUP)
		tool_note("--sends-only would leave out reads, writes and immediate data");
	return err;
}

static void fill(struct player *p, const struct step *step, uint8_t *buffer)
{
	const struct capture_event *e = &step->event;

	if (e->type != EVENT_READ && e->size)
		memcpy(buffer, e->data, e->size);
	live_patch(&p->live, step, buffer);
	if (!is_message(step))
		return;
	live_prepare(&p->live, step);
	p->asked = tool_now();
	if (p->tags.table && e->type == EVENT_SEND)
		tags_sent(&p->tags, e->data, e->size);
}

static int perform(struct player *p, const struct step *step)
{
	const struct capture_event *e = &step->event;
	msk_rloc_t target = live_target(&p->live, step);
	uint8_t *buffer;
	int err = is_message(step) ? expect_writes(p) : 0;

	if (err)
		return err;
	pace_keep(&p->pace, e->time);
	err = link_claim(&p->link, &buffer);
	if (!err) {
		fill(p, step, buffer);
		err = link_post(&p->link, e, &target);
	}
	if (err)
		return post_failed(p, step, err);
	p->judge.tally.sent += e->type == EVENT_SEND;
	if (e->type != EVENT_READ || p->options->comparison == COMPARE_NONE)
		return 0;
	return judge_bytes(&p->judge, step, e->data, buffer, e->size);
}

static int observe(struct player *p, const struct step *step)
{
	pace_pass(&p->pace);
	if (step->event.type == EVENT_READ)
		p->last_read = p->position;
	if (!is_message(step))
		return 0;
	p->last_heard = p->position;
	return expect_message(p, step);
}

static int play_step(struct player *p, const struct step *step)
{
	const struct capture_event *e = &step->event;
	struct tally *tally = &p->judge.tally;
	int err;

	if (p->tags.table && e->type == EVENT_SEND && !ninep_name_of(e->data, e->stored, e->size))
		return tool_error(EINVAL,
				  "%s%s in the file is not 9P, so --compare 9p cannot be used",
				  p->judge.who, step_name(step).text);
	err = e->from == p->options->side ? perform(p, step) : observe(p, step);
	tally->counts[e->type] += !err;
	tally->bytes += err ? 0 : e->size;
	tally->ended = tool_now();
	return err;
}

/* Nothing shows when a read is over but a later message, or the end of the connection. */
static void wait_for_last_reads(struct player *p)
{
	if (p->last_read > p->last_heard && !link_pause(&p->link, tool_now() + p->options->timeout))
		tool_note("%sthe peer has neither closed nor shown that its last reads are done",
			  p->judge.who);
}

static int finish(struct player *p, const struct step *last)
{
	struct tally *tally = &p->judge.tally;
	int err = expect_writes(p);

	if (err)
		return err;
	tally->ended = tool_now();
	wait_for_last_reads(p);
	err = link_finish(&p->link);
	if (err)
		return player_link_error(p, err, "sending", last);
	/* Extra messages are not a mismatch, because the capture may have been stopped early. */
	if (p->link.inbox || tags_any_early(&p->tags))
		tool_note("%sthe peer sent more than the file holds", p->judge.who);
	if (!*p->judge.who)
		tool_note("sent %" PRIu64 " messages, and %s %" PRIu64, tally->sent,
			  p->options->comparison == COMPARE_NONE ? "received" : "checked",
			  tally->received);
	return 0;
}

int play_script(struct player *p)
{
	const struct script *script = &p->part->script;
	int err = 0;

	p->pace = pace_start(p->options->speed, script->steps[FIRST_EVENT].event.time);
	for (p->position = FIRST_EVENT; !err && p->position < script->count; p->position++) {
		script_pass(script, p->position);
		err = play_step(p, &script->steps[p->position]);
	}
	return err ?: finish(p, &script->steps[script->count - 1]);
}

/* A pipe has not been surveyed, so each of its messages must be checked as it comes. */
static int check_streamed(struct player *p, const struct step *step, bool *stop)
{
	const struct capture_event *e = &step->event;
	bool ours = e->from == p->options->side;

	if (e->type != EVENT_SEND)
		return tool_error(EINVAL, "the file has changed since it was surveyed");
	if (e->size > (ours ? p->link.plan.send_size : p->link.plan.receive_size))
		return tool_error(EINVAL, "%s has %u bytes: give a larger --block-size",
				  step_name(step).text, e->size);
	*stop = ours && e->stored < e->size;
	return *stop ? report_truncated(p->options, e->conversation, p->judge.tally.sent + 1) : 0;
}

int play_stream(struct player *p, struct reader *reader, struct capture_event *event)
{
	const struct conversation *c = event->conversation;
	uint64_t numbers[EVENT_TYPES] = { 0 };
	struct step step = { 0 };
	bool stop = false;
	int err = 0;

	p->pace = pace_start(p->options->speed, event->time);
	while (!err && !stop && event->conversation) {
		step = step_of(event, numbers);
		err = check_streamed(p, &step, &stop);
		if (!err && !stop)
			err = play_step(p, &step) ?: next_event(p->options, reader, event);
	}
	err = err ?: finish(p, &step);
	return err || stop ? err : report_ending(p->options, reader, c);
}
