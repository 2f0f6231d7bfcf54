/* SPDX-License-Identifier: MIT */
/*
 * The provider sees to it that the peer's host is asked now and then, in a way that needs nothing
 * of the program there. This file only counts how long the host has left it without an answer.
 */
#include "keepalive.h"

/*
 * A period has eight ticks. Silence is noticed up to a tick late, so to report within the period
 * six silent ticks must be enough. A probe must also be unanswered at two ticks in a row, or a
 * worker that comes back from a long callback would judge a probe that it has only just sent.
 */
#define TICKS 8
#define SILENT_TICKS (TICKS - 2)
#define UNANSWERED_TICKS 2

static uint64_t tick_ns(const struct link *link)
{
	return (uint64_t)link->options.keepalive_ms * MSEC / TICKS;
}

static void tick(struct timer *timer)
{
	struct keepalive *k = container_of(timer, struct keepalive, timer);
	struct link *link = &container_of(k, struct conn, keepalive)->link;
	enum probe_result result = link->provider->ops.probe(link);

	k->silent_ticks = result == PROBE_HEARD ? 0 : k->silent_ticks + 1;
	k->unanswered_ticks = result == PROBE_UNANSWERED ? k->unanswered_ticks + 1 : 0;
	if (k->silent_ticks < SILENT_TICKS || k->unanswered_ticks < UNANSWERED_TICKS)
		timer_start_tick(&link->worker->loop, timer, tick_ns(link), 1, tick);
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
	timer_start_tick(&link->worker->loop, &conn->keepalive.timer, tick_ns(link), 1, tick);
	loop_unlock(&link->worker->loop);
}
