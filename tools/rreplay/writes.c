/* SPDX-License-Identifier: MIT */
/*
 * Waiting for the peer's writes, which nothing signals, by watching their memory; and judging them.
 */
#include "player.h"

/*
 * A message that follows a write in the file normally follows it in the replay too. But a peer with
 * several requests under way may serve them in another order, so it gets this many seconds more. So
 * does a write that has stopped halfway. A peer that has used them up once gets only a moment.
 */
#define GRACE 2.0
#define SHORT_GRACE 0.02
#define FIRST_POLL 20e-6
#define LONGEST_POLL 2e-3

static double grace_ends(const struct player *p)
{
	return tool_now() + MIN(p->options->timeout, p->grace_used ? SHORT_GRACE : GRACE);
}

/* The scratch buffer has the bytes of @write, of which @changed are not as they were primed. */
static bool is_good(struct player *p, const struct step *write, uint32_t changed)
{
	const struct capture_event *e = &write->event;

	return !e->stored ||
	       (changed && (p->options->comparison == COMPARE_NONE ||
			    judge_agrees(&p->judge, write, e->data, p->scratch, e->size)));
}

/* Return whether a wrong write seems to be all there. One byte in 256 is the primer's by chance. */
static bool is_whole(const struct step *write, uint32_t changed, uint32_t before)
{
	return changed == before && changed >= write->event.stored - write->event.stored / 64;
}

/*
 * Wait until @write is in the scratch buffer. It is @confirmed if a later message has come. Returns
 * 0, or why the wait has ended.
 */
static int await_write(struct player *p, const struct step *write, bool confirmed,
		       uint32_t *changed)
{
	double deadline = confirmed ? grace_ends(p) : tool_now() + p->options->timeout;
	double pause = FIRST_POLL;
	uint32_t before = 0;
	int err = 0;

	for (;;) {
		*changed = live_fetch(&p->live, write, p->scratch);
		if (is_good(p, write, *changed) || (confirmed && is_whole(write, *changed, before)))
			return 0;
		if (err)
			return err;
		if (write->primed && *changed > before)
			deadline = grace_ends(p);
		before = *changed;
		err = tool_now() < deadline ? link_pause(&p->link, tool_now() + pause) : ETIMEDOUT;
		pause = MIN(2 * pause, LONGEST_POLL);
	}
}

static int judge_write(struct player *p, const struct step *write, uint32_t changed)
{
	const struct capture_event *e = &write->event;
	bool overrun = live_take_overrun(&p->live, write) &&
		       masks_skip(&p->options->masks, e, write->number, e->size) == e->size;

	if (!overrun && (changed || judge_agrees(&p->judge, write, e->data, p->scratch, e->size)))
		return judge_bytes(&p->judge, write, e->data, p->scratch, e->size);
	p->judge.tally.compared++;
	return judge_difference(&p->judge, write, "differs: expected %u bytes, and %s were written",
				e->size, overrun ? "more" : "none");
}

static int expect_write(struct player *p, const struct step *write, bool confirmed)
{
	bool checks = p->options->comparison != COMPARE_NONE;
	uint32_t changed;
	int err;

	p->judge.tally.unchecked += checks && (write->overwritten || write->repeats);
	if (write->overwritten || (confirmed && !checks))
		return 0;
	if (!player_scratch(p, write->event.stored))
		return ENOMEM;
	err = await_write(p, write, confirmed, &changed);
	if (err && !confirmed && !changed)
		return player_link_error(p, err, "waiting for", write);
	p->grace_used |= err == ETIMEDOUT;
	return checks ? judge_write(p, write, changed) : 0;
}

int expect_writes(struct player *p)
{
	int err = 0;

	for (; !err && p->first_unchecked < p->position; p->first_unchecked++) {
		const struct step *step = &p->part->script.steps[p->first_unchecked];

		if (is_access(step) && step->event.type == EVENT_WRITE &&
		    step->event.from != p->options->side)
			err = expect_write(p, step, p->last_heard >= p->first_unchecked);
	}
	return err;
}
