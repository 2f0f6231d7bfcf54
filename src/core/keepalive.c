/* SPDX-License-Identifier: MIT */
/*
 * The provider sees to it that the peer's host is asked now and then, in a way that needs nothing
 * of the program there. This file only counts how long the host has left it without an answer.
 */
#include <limits.h>

#include "keepalive.h"

/*
 * A period has eight ticks. Silence is noticed up to a tick late, so to report within the period
 * six silent ticks must be enough. A probe must also be unanswered at two ticks in a row, or a
 * worker that comes back from a long callback would judge a probe that it has only just sent.
 */
#define TICKS 8
#define SILENT_TICKS (TICKS - 2)
#define UNANSWERED_TICKS 2
/* Nothing that a probe finds before this many silent ticks bears on the verdict. */
#define HARMLESS_TICKS (SILENT_TICKS - UNANSWERED_TICKS + 1)
#define UNKNOWN UINT_MAX

static uint64_t tick_ns(const struct link *link)
{
	return (uint64_t)link->options.keepalive_ms * MSEC / TICKS;
}

static void tick(struct timer *timer);

static void look_again_after(struct keepalive *k, struct link *link, unsigned int ticks)
{
	k->step = ticks;
	timer_start_tick(&link->worker->loop, &k->timer, tick_ns(link), ticks, tick);
}

static void tick(struct timer *timer)
{
	struct keepalive *k = container_of(timer, struct keepalive, timer);
	struct link *link = &container_of(k, struct conn, keepalive)->link;
	unsigned int silent_ms = UNKNOWN;
	enum probe_result result = link->provider->ops.probe(link, &silent_ms);

	/* A host that was heard since the last look has been silent for less than that step. */
	if (result == PROBE_HEARD)
		k->silent_ticks = min(silent_ms * MSEC / tick_ns(link), k->step - 1);
	else
		k->silent_ticks += k->step;
	k->unanswered_ticks = result == PROBE_UNANSWERED ? k->unanswered_ticks + 1 : 0;
	if (silent_ms != UNKNOWN && k->silent_ticks < HARMLESS_TICKS)
		look_again_after(k, link, HARMLESS_TICKS - k->silent_ticks);
	else if (k->silent_ticks < SILENT_TICKS || k->unanswered_ticks < UNANSWERED_TICKS)
		look_again_after(k, link, 1);
	else
		link_abandon(link, "the peer's host has stopped answering (keepalive of %d ms)",
			     link->options.keepalive_ms);
}

void keepalive_start(struct conn *conn)
{
	struct link *link = &conn->link;

	if (!link->options.keepalive_ms)
		return;
	loop_lock(&link->worker->loop);
	look_again_after(&conn->keepalive, link, 1);
	loop_unlock(&link->worker->loop);
}
