/* SPDX-License-Identifier: MIT */
/*
 * Any thread may give a transport its reason to end. The worker then takes it through the phases
 * from PHASE_RUNNING to PHASE_GONE. Where no callback is owed, the thread that destroys the
 * transport takes it through the last ones, so that a busy worker does not hold it up.
 */
#include <stdlib.h>

#include "alarm.h"
#include "base/progress.h"
#include "close.h"
#include "drain.h"
#include "holds.h"
#include "hooks.h"
#include "placement.h"
#include "probes.h"
#include "provider/srq.h"
#include "shared.h"
#include "uses.h"

#define DRAIN_TICK (50 * MSEC)
#define CM_PATIENCE MSEC

struct closing {
	struct conn *conn;
	struct errand errand; /* takes a step for which the worker could not get the CM lock */

	/* The link lock guards these. */
	bool destroying;
	struct cond gone;

	/* The poll lock guards these. */
	struct timer drain_timer;
	struct progress drain;
};

int close_init(struct conn *conn)
{
	conn->closing = calloc(1, sizeof(*conn->closing));
	if (!conn->closing)
		return ENOMEM;
	conn->closing->conn = conn;
	return 0;
}

static void drain_tick(struct timer *timer)
{
	struct closing *closing = container_of(timer, struct closing, drain_timer);
	struct conn *conn = closing->conn;

	/*
	 * The drain is over, and the errand that will stop this timer is waiting for the CM lock.
	 */
	if (!conn_is_open(conn))
		return;
	if (progress_stalled(&closing->drain, drain_advance(conn, NULL),
			     link_linger_ns(&conn->link)))
		drain_give_up(conn);
	else
		timer_start(&conn->link.worker->loop, timer, DRAIN_TICK, drain_tick);
}

static void start_drain_drops_lock(struct conn *conn)
{
	struct loop *poll = &conn->link.worker->loop;

	conn_set_phase(conn, PHASE_DRAINING);
	conn_unlock(conn);
	loop_lock(poll);
	timer_start(poll, &conn->closing->drain_timer, DRAIN_TICK, drain_tick);
	loop_unlock(poll);
	conn_lock(conn);
}

/*
 * Another thread may hold the CM lock through a firmware command, and the worker's other
 * connections must not wait for that. So if the lock does not come soon, the step is left to the
 * errand @run.
 */
static bool lock_cm_or_delegate(struct conn *conn, void (*run)(struct errand *errand))
{
	struct engine *engine = conn->engine;
	bool locked = engine->cm_is_slow ? try_lock(&engine->cm.lock)
					 : lock_within(&engine->cm.lock, CM_PATIENCE);

	engine->cm_is_slow = !locked;
	if (!locked)
		errand_start(&engine->errands, LANE_URGENT, &conn->closing->errand, run);
	return locked;
}

static void close_link_and_unlock_cm(struct conn *conn)
{
	struct link *link = &conn->link;
	struct loop *cm = &conn->engine->cm, *poll = &link->worker->loop;

	loop_lock(poll);
	timer_stop(&conn->closing->drain_timer);
	timer_stop(&conn->keepalive.timer);
	link->provider->ops.close(link);
	loop_unlock(poll);
	loop_unlock(cm);
}

static void close_link_as_errand(struct errand *errand)
{
	struct conn *conn = container_of(errand, struct closing, errand)->conn;

	loop_lock(&conn->engine->cm);
	close_link_and_unlock_cm(conn);
}

static void close_link_drops_lock(struct conn *conn)
{
	conn->link.broken = true;
	conn_set_phase(conn, PHASE_CLOSING);
	conn_unlock(conn);
	if (lock_cm_or_delegate(conn, close_link_as_errand))
		close_link_and_unlock_cm(conn);
	conn_lock(conn);
}

static void cancel_pending(struct link *link)
{
	assert_held(&link->lock);
	while (link->rq.pending.head)
		request_cancel(fifo_pop(&link->rq.pending), &link->done);
	while (link->sq.pending.head)
		request_cancel(fifo_pop(&link->sq.pending), &link->done);
	queue_reset(&link->rq);
	queue_reset(&link->sq);
}

static bool ready_to_close(const struct conn *conn)
{
	return conn_is_open(conn) && (conn->link.broken || !conn->link.sq.pending.head);
}

bool close_resume_nested_drops_lock(struct conn *conn)
{
	bool stepped = true;

	if (ready_to_close(conn))
		close_link_drops_lock(conn);
	else if (conn->phase == PHASE_RUNNING)
		start_drain_drops_lock(conn);
	else
		stepped = false;

	if (conn->phase == PHASE_CLOSING && conn->link.closed)
		conn_set_phase(conn, PHASE_FLUSHING);
	if (conn->phase == PHASE_FLUSHING) {
		/* This is repeated, because posts are accepted until the state changes. */
		cancel_pending(&conn->link);
		if (conn_state(conn) == MSK_CONNECTED && !conn->link.done.head &&
		    !conn->receives_in_hand.left && !conn->sends_in_hand.left)
			conn_stop_posts(conn, MSK_CLOSING);
	}
	return stepped;
}

static void release_link(struct link *link)
{
	if (!link->priv)
		return;
	assert_cm_held(link);
	link->provider->ops.release(link);
	link->priv = NULL;
}

/* Messages may have arrived during a handshake that then failed. The application sees none. */
static void discard_messages(struct link *link)
{
	while (link->srq && link->done.head)
		srq_repost(fifo_pop(&link->done));
	for (struct request *req = link->done.head; req; req = req->next)
		req->status = IBV_WC_WR_FLUSH_ERR;
}

void close_abort_and_release(struct conn *conn)
{
	struct link *link = &conn->link;

	conn_lock(conn);
	link->broken = true;
	conn->step.succeeded = false;
	conn_stop_posts(conn, conn->closing->destroying ? MSK_CLOSING : MSK_ERROR);
	conn_unlock(conn);

	release_link(link);
	conn->hooks->ended(conn);

	conn_lock(conn);
	link->closed = true;
	discard_messages(link);
	cancel_pending(link);
	if (link->done.head || conn->step.callback || conn->due) {
		conn_set_phase(conn, PHASE_FLUSHING);
		placement_for_last_callbacks(conn);
		link_schedule(link);
	} else {
		conn_set_phase(conn, PHASE_ENDED);
	}
	conn_unlock(conn);
}

/* Give back everything but the memory. Receives that an SRQ leaves appear on the done list. */
static void release_and_unlock_cm(struct conn *conn)
{
	release_link(&conn->link);
	conn->hooks->released(conn);
	uses_clear(conn);
	alarm_release(conn);
	placement_leave(conn);
	shared_leave(conn);
	loop_unlock(&conn->engine->cm);
}

static void begin_release_and_unlock(struct conn *conn)
{
	conn_set_phase(conn, PHASE_RELEASED);
	conn->link.task.scheduled = true; /* this keeps the worker away from now on */
	conn_unlock(conn);
}

static void hand_back_to_worker(struct conn *conn)
{
	conn->link.task.scheduled = false;
	link_schedule(&conn->link);
}

/* The last reference may be the engine's last, and an errand cannot wait for its own end. */
static void release_as_errand(struct errand *errand)
{
	struct conn *conn = container_of(errand, struct closing, errand)->conn;

	loop_lock(&conn->engine->cm);
	release_and_unlock_cm(conn);
	conn_lock(conn);
	hand_back_to_worker(conn);
	conn_unlock(conn);
}

/* The reference that goes here is the application's, which the transport was made with. */
static void finish_put_and_unlock(struct conn *conn)
{
	conn_set_phase(conn, PHASE_GONE);
	conn->engine->transports--;
	/* msk_loop_destroy() may be waiting for this on another thread. */
	if (!--conn->engine->destroying && conn->engine->threadless)
		worker_notify(conn->engine->workers.at);
	cond_broadcast(&conn->closing->gone);
	holds_disown_put_and_unlock(conn);
}

static void mark_destroying(struct conn *conn)
{
	assert_held(&conn->link.lock);
	if (!conn->closing->destroying)
		conn->engine->destroying++;
	conn->closing->destroying = true;
}

static void report_disconnect_drops_lock(struct conn *conn)
{
	disconnect_callback_t callback = conn->pub.disconnect_callback;
	const char *sentence;
	int reason = conn_reason(conn, &sentence);

	probe_close(conn, reason, sentence);
	conn_set_state(conn, MSK_CLOSED);
	conn_unlock(conn);
	conn->hooks->ended(conn);
	assert_no_locks();
	if (callback)
		callback(&conn->pub);
	worker_after_callback(conn->link.worker);
	conn_lock(conn);
	if (conn->pub.destroy_on_disconnect)
		mark_destroying(conn);
}

void close_resume_and_unlock_may_free(struct conn *conn)
{
	struct link *link = &conn->link;

	close_resume_nested_drops_lock(conn);
	if (conn->phase == PHASE_FLUSHING && !link->done.head && !conn->due) {
		if (link->established)
			report_disconnect_drops_lock(conn);
		conn_set_phase(conn, PHASE_ENDED);
	}
	/* A failed step of setting up is called back after the transport's own receives. */
	while (conn->phase == PHASE_ENDED && conn->step.callback)
		conn_end_step_drops_lock(conn, conn->reason);
	if (conn->phase == PHASE_ENDED && conn->closing->destroying) {
		begin_release_and_unlock(conn);
		if (!lock_cm_or_delegate(conn, release_as_errand))
			return;
		release_and_unlock_cm(conn);
		conn_lock(conn);
	}

	if (conn->phase == PHASE_RELEASED && !link->done.head)
		finish_put_and_unlock(conn);
	else
		conn_end_turn_and_unlock(conn,
					 link->done.head || conn->due || ready_to_close(conn));
}

void close_request(struct conn *conn, bool destroy)
{
	assert_held(&conn->engine->cm.lock);
	conn_lock(conn);
	if (destroy)
		mark_destroying(conn);
	conn_set_reason(conn, ECANCELED, "closed by this side");
	if (conn_state(conn) == MSK_CONNECTED || (destroy && conn_state(conn) != MSK_CLOSED))
		conn_stop_posts(conn, MSK_CLOSING);
	if (conn->phase >= PHASE_RUNNING && conn->phase < PHASE_ENDED)
		link_schedule(&conn->link);
	conn_unlock(conn);
}

void close_at_once(struct conn *conn, int err, const char *sentence)
{
	struct link *link = &conn->link;

	conn_lock(conn);
	/* A reason found during the handshake has been hidden, and so does not stand yet. */
	if (conn->phase == PHASE_HANDSHAKE)
		conn->reason = 0;
	conn_set_reason(conn, err, "%s", sentence);
	if (link->established && conn->phase < PHASE_FLUSHING && !link->abandoned)
		conn->aborted = link->abandoned = link->broken = true;
	conn_unlock(conn);
	close_request(conn, false);
}

/* The caller has a hold of its own, so the memory stays and the gone callback does not run. */
static void destroy_without_worker_drops_lock(struct conn *conn)
{
	begin_release_and_unlock(conn);
	loop_lock(&conn->engine->cm);
	release_and_unlock_cm(conn);
	conn_lock(conn);
	if (conn->link.done.head) {
		hand_back_to_worker(conn);
	} else {
		finish_put_and_unlock(conn);
		conn_lock(conn);
	}
}

void close_await_destroy_drops_lock(struct conn *conn)
{
	assert_held(&conn->link.lock);
	if (conn->phase == PHASE_ENDED && !conn->link.task.scheduled)
		destroy_without_worker_drops_lock(conn);
	while (!this_worker && !conn->engine->threadless && conn->phase != PHASE_GONE)
		cond_wait(&conn->closing->gone, &conn->link.lock, NULL);
}
