/* SPDX-License-Identifier: MIT */
#include "base/progress.h"
#include "drain.h"
#include "uses.h"

/* Return the length of the send queue up to its last request that uses @mr, or any if NULL. */
static unsigned int sends_ahead(struct conn *conn, const struct ibv_mr *mr)
{
	unsigned int position = 0, last = 0;

	conn_lock(conn);
	for (const struct request *req = conn->link.sq.pending.head; req; req = req->next) {
		position++;
		if (!mr || request_uses(req, mr))
			last = position;
	}
	if (conn->link.broken)
		last = 0;
	if (mr && !last)
		uses_remove(conn, mr->lkey);
	conn_unlock(conn);
	return last;
}

uint64_t drain_advance(struct conn *conn, const struct ibv_mr *mr)
{
	struct link *link = &conn->link;
	uint64_t position;

	assert_poll_held(link);
	if (!conn_is_open(conn))
		return 0;
	conn_lock(conn);
	link_send_drops_lock(link);
	conn_unlock(conn);
	position = link->provider->ops.advance(link);
	return position - sends_ahead(conn, mr);
}

void drain_give_up(struct conn *conn)
{
	link_abandon(&conn->link, "the peer has taken nothing for %d ms",
		     conn->link.options.linger_ms);
}

/*
 * Push along every connection with a send from @mr, and give up those that have stalled too long.
 * Returns true if any is left. This thread polls for them itself, because their workers may be in a
 * callback that waits for it.
 */
static bool advance_senders(struct pd *pd, const struct ibv_mr *mr, struct progress *progress)
{
	uint64_t position = 0, linger = UINT64_MAX;
	bool waiting = false;
	struct list users;

	uses_list(pd, mr->lkey, &users);
	while (!list_empty(&users)) {
		struct conn *conn = list_pop(&users, struct conn, user_node);

		if (!sends_ahead(conn, mr))
			continue;
		linger = min(linger, link_linger_ns(&conn->link));
		loop_lock(&conn->link.worker->loop);
		if (progress->stalled_for >= link_linger_ns(&conn->link))
			drain_give_up(conn);
		else
			position += drain_advance(conn, mr);
		loop_unlock(&conn->link.worker->loop);
		waiting |= sends_ahead(conn, mr) > 0;
	}
	if (waiting)
		progress_stalled(progress, position, linger);
	return waiting;
}

/* No completion wakes this thread, so it looks again after ever longer pauses. */
void drain_region_drops_lock(struct pd *pd, const struct ibv_mr *mr)
{
	struct progress progress = { 0 };
	uint64_t pause = 50 * USEC;

	while (advance_senders(pd, mr, &progress)) {
		struct timespec nap = to_timespec(pause);

		loop_unlock(&pd->engine->cm);
		worker_before_blocking();
		nanosleep(&nap, NULL);
		pause = min(2 * pause, MSEC);
		loop_lock(&pd->engine->cm);
	}
}
