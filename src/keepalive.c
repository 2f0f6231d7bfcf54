/* SPDX-License-Identifier: MIT */
/*
 * When to give up on a peer's host. The provider sees to it that the host is asked now and then,
 * in a way that needs nothing of the program there, and says whether it answers.
 */
#include "conn.h"

/*
 * Silence is noticed up to a tick late. A question must have been open at two ticks, or a worker
 * that comes back from a long callback would judge one that it has only just put.
 */
#define TICKS 8
#define SILENT_TICKS (TICKS - 2)
#define UNANSWERED_TICKS 2

static void schedule_tick(struct conn *conn)
{
	timer_start(&conn->worker->loop, &conn->keepalive.timer,
		    (uint64_t)conn->options.keepalive_ms * MSEC / TICKS);
}

static void tick(struct timer *timer)
{
	struct conn *conn = container_of(timer, struct conn, keepalive.timer);
	struct keepalive *k = &conn->keepalive;
	enum pulse pulse = conn->provider->pulse(conn);

	k->silent = pulse == PULSE_HEARD ? 0 : k->silent + 1;
	k->unanswered = pulse == PULSE_UNANSWERED ? k->unanswered + 1 : 0;
	if (k->silent < SILENT_TICKS || k->unanswered < UNANSWERED_TICKS) {
		schedule_tick(conn);
		return;
	}
	lock(&conn->lock);
	conn->abandoned = true;
	conn_fail(conn, ETIMEDOUT, "the peer's host has stopped answering (keepalive of %d ms)",
		  conn->options.keepalive_ms);
	unlock(&conn->lock);
}

void keepalive_start(struct conn *conn)
{
	if (!conn->options.keepalive_ms)
		return;
	loop_lock(&conn->worker->loop);
	conn->keepalive.timer.expired = tick;
	schedule_tick(conn);
	loop_unlock(&conn->worker->loop);
}
