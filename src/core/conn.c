/* SPDX-License-Identifier: MIT */
/* A transport's phase, its reason for ending, and its references. */
#include <stdlib.h>

#include "base/error.h"
#include "conn.h"
#include "hooks.h"
#include "overdue.h"
#include "provider/srq.h"

#define TO(phase) (1U << PHASE_##phase)
/* A transport that never ran skips closing, and also flushing if it owes no callback. */
#define ABORTED (TO(FLUSHING) | TO(ENDED))

static const unsigned int next_phases[] = {
	[PHASE_NEW] = TO(RESOLVING) | TO(READY) | ABORTED,
	[PHASE_RESOLVING] = TO(READY) | ABORTED,
	[PHASE_READY] = TO(HANDSHAKE) | ABORTED,
	[PHASE_HANDSHAKE] = TO(RUNNING) | ABORTED,
	[PHASE_RUNNING] = TO(DRAINING) | TO(CLOSING),
	[PHASE_DRAINING] = TO(CLOSING),
	[PHASE_CLOSING] = TO(FLUSHING),
	[PHASE_FLUSHING] = TO(ENDED),
	[PHASE_ENDED] = TO(RELEASED),
	[PHASE_RELEASED] = TO(GONE),
	[PHASE_GONE] = 0,
};

void conn_set_phase(struct conn *conn, enum phase phase)
{
	assert_held(&conn->link.lock);
	if (conn->phase < PHASE_RUNNING)
		assert_held(&conn->engine->cm.lock);
	ASSERT(next_phases[conn->phase] & 1U << phase);
	conn->phase = phase;
}

void conn_stop_posts(struct conn *conn, enum msk_state state)
{
	conn_set_state(conn, state);
	cond_broadcast(&conn->link.sq.room);
	cond_broadcast(&conn->link.rq.room);
	if (conn->link.srq)
		srq_wake_sleepers(conn->link.srq);
}

void conn_on_fail(struct link *link, int err, const char *fmt, va_list args)
{
	struct conn *conn = conn_of_link(link);
	char text[sizeof(conn->reason_text)];

	assert_held(&link->lock);
	if (conn->reason)
		return;
	conn->reason = err;
	conn_update_fast_posts(conn);
	vsnprintf(text, sizeof(text), fmt, args);
	log_escape(conn->reason_text, sizeof(conn->reason_text), text);
	link_log(link, MSK_DEBUG_EVENT, "%s", conn->reason_text);
}

/* The application may be reading reason_text, so that stays as it is. */
void conn_on_explain(struct link *link, const char *cause)
{
	struct conn *conn = conn_of_link(link);
	char *text = malloc(sizeof(conn->reason_text));

	if (!text)
		return;
	log_escape(text, sizeof(conn->reason_text), cause);
	link_log(link, MSK_DEBUG_EVENT, "%s", text);
	conn_lock(conn);
	ASSERT(!conn->long_reason);
	/* After an abort there has been no silence to explain. */
	if (conn->aborted)
		free(text);
	else
		conn->long_reason = text;
	conn_unlock(conn);
}

void conn_set_reason(struct conn *conn, int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	conn_on_fail(&conn->link, err, fmt, args);
	va_end(args);
}

int conn_reason(const struct conn *conn, const char **sentence)
{
	assert_held(&conn->link.lock);
	if (conn->reason == ECANCELED && conn->link.abandoned && !conn->aborted) {
		*sentence =
			conn->long_reason
				?: "closed by this side, before the peer had taken all that was sent";
		return ETIMEDOUT;
	}
	*sentence = conn->long_reason ?: conn->reason_text;
	return conn->reason;
}

void conn_end_step_drops_lock(struct conn *conn, int err)
{
	struct worker *worker = this_worker;
	struct step step = conn->step;

	if (!step.callback)
		return;
	conn->step = (struct step){ 0 };
	if (err)
		error_copy(conn->long_reason ?: conn->reason_text);
	conn_unlock(conn);
	assert_no_locks();
	step.callback(&conn->pub, err, step.arg);
	worker_after_callback(worker);
	conn_lock(conn);
}

static void conn_free(struct conn *conn)
{
	conn->hooks->freed(conn);
	while (!list_empty(&conn->closed_srqs)) {
		struct srq *srq = list_pop(&conn->closed_srqs, struct srq, node);

		overdue_clear((struct overdue_list){ &srq->overdue, &srq->lock });
		srq_put(srq);
	}
	overdue_clear((struct overdue_list){ &conn->overdue, &conn->link.lock });
	if (conn->link.srq)
		srq_put(conn->link.srq);
	queue_free(&conn->link.sq);
	queue_free(&conn->link.rq);
	privport_forget(&conn->link);
	free(conn->link.peer_data);
	free(conn->long_reason);
	free(conn->events);
	free(conn->attempts);
	for (int i = 0; i < PROVIDER_COUNT; i++)
		free(conn->lineup.at[i].cause);
	free(conn->setup);
	free(conn->listener);
	free(conn->binding);
	free(conn->closing);
	free(conn);
}

/* References go under the lock, so a thread that has the lock cannot see the memory freed. */
void conn_put_and_unlock(struct conn *conn)
{
	struct engine *engine = conn->engine;
	bool last = atomic_fetch_sub(&conn->refs, 1) == 1;

	conn_unlock(conn);
	if (!last)
		return;
	/* One that has been destroyed was taken off the count then. */
	if (!conn_is_gone(conn))
		engine->transports--;
	conn_free(conn);
	engine_put(engine);
}

/* Only the last reference needs the lock, to wait for a thread that has yet to unlock it. */
void conn_put(struct conn *conn)
{
	unsigned int refs = atomic_load_explicit(&conn->refs, memory_order_relaxed);

	while (refs > 1)
		if (atomic_compare_exchange_weak(&conn->refs, &refs, refs - 1))
			return;
	conn_lock(conn);
	conn_put_and_unlock(conn);
}
