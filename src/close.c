/* SPDX-License-Identifier: MIT */
/*
 * The end of a transport, whatever its cause. Any thread may give the reason; the worker then walks
 * the phases from PHASE_RUNNING to PHASE_GONE. Where no callback is due, the thread that destroys
 * does so itself, and is not held up by a worker that is busy.
 */
#include <stdarg.h>

#include "conn.h"
#include "engine.h"
#include "shared.h"
#include "stats.h"

#define DRAIN_TICK (50 * MSEC)

static PRINTF(3, 0) void set_reason(struct conn *conn, int err, const char *fmt, va_list args)
{
	char text[sizeof(conn->sentence)];

	if (conn->reason)
		return;
	conn->reason = err;
	conn_update_plain(conn);
	vsnprintf(text, sizeof(text), fmt, args);
	log_escape(conn->sentence, sizeof(conn->sentence), text);
	conn_log(conn, MSK_DEBUG_EVENT, "%s", conn->sentence);
}

void conn_set_reason(struct conn *conn, int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	set_reason(conn, err, fmt, args);
	va_end(args);
}

void conn_fail(struct conn *conn, int err, const char *fmt, ...)
{
	va_list args;

	if (conn->broken)
		return;
	va_start(args, fmt);
	set_reason(conn, err, fmt, args);
	va_end(args);
	conn->broken = true;
	conn_schedule(conn);
}

void conn_stop_posts(struct conn *conn, enum msk_state state)
{
	conn_set_state(conn, state);
	cond_broadcast(&conn->sq.room);
	cond_broadcast(&conn->rq.room);
	if (conn->shared)
		shared_wake_sleepers(conn->shared);
}

unsigned int conn_sends_ahead(struct conn *conn, const struct ibv_mr *mr)
{
	unsigned int position = 0, last = 0;

	lock(&conn->lock);
	for (const struct request *req = conn->sq.pending.head; req; req = req->next) {
		position++;
		if (!mr || request_uses(req, mr))
			last = position;
	}
	if (conn->broken)
		last = 0;
	unlock(&conn->lock);
	return last;
}

uint64_t conn_advance(struct conn *conn, const struct ibv_mr *mr)
{
	uint64_t odometer;

	if (conn->phase != PHASE_RUNNING)
		return 0;
	lock(&conn->lock);
	if (conn->sq.unsent && !conn->broken)
		conn->provider->send(conn);
	unlock(&conn->lock);
	odometer = conn->provider->advance(conn);
	return odometer - conn_sends_ahead(conn, mr);
}

void conn_give_up(struct conn *conn)
{
	lock(&conn->lock);
	conn->abandoned = true;
	conn_fail(conn, ETIMEDOUT, "the peer has taken nothing for %d ms", conn->options.linger_ms);
	unlock(&conn->lock);
}

static void drain_tick(struct timer *timer)
{
	struct conn *conn = container_of(timer, struct conn, drain_timer);

	if (progress_stalled(&conn->drain, conn_advance(conn, NULL), conn_linger(conn)))
		conn_give_up(conn);
	else
		timer_start(&conn->worker->loop, timer, DRAIN_TICK);
}

void conn_init_timers(struct conn *conn)
{
	timer_init(&conn->drain_timer, drain_tick);
	timer_init(&conn->setup_timer, NULL);
	timer_init(&conn->keepalive.timer, NULL);
}

static void start_drain(struct conn *conn)
{
	conn->draining = true;
	unlock(&conn->lock);
	loop_lock(&conn->worker->loop);
	timer_start(&conn->worker->loop, &conn->drain_timer, DRAIN_TICK);
	loop_unlock(&conn->worker->loop);
	lock(&conn->lock);
}

static void close_link(struct conn *conn)
{
	conn->broken = true;
	conn->phase = PHASE_CLOSING;
	unlock(&conn->lock);
	loop_lock(&conn->engine->cm);
	loop_lock(&conn->worker->loop);
	timer_stop(&conn->drain_timer);
	timer_stop(&conn->keepalive.timer);
	conn->provider->close(conn);
	loop_unlock(&conn->worker->loop);
	loop_unlock(&conn->engine->cm);
	lock(&conn->lock);
}

static void cancel_queue(struct conn *conn, struct queue *queue)
{
	while (queue->pending.head) {
		struct request *req = fifo_pop(&queue->pending);

		req->status = req->status ?: IBV_WC_WR_FLUSH_ERR;
		fifo_push(&conn->done, req);
	}
	queue->unsent = NULL;
	queue->active = 0;
}

static void cancel_pending(struct conn *conn)
{
	cancel_queue(conn, &conn->rq);
	cancel_queue(conn, &conn->sq);
}

void conn_link_closed(struct conn *conn)
{
	lock(&conn->lock);
	conn->phase = PHASE_FLUSHING;
	conn_schedule(conn);
	unlock(&conn->lock);
	/* A timer may have brought this about behind the back of a worker inside a wait. */
	worker_poke(conn->worker);
}

static bool close_due(const struct conn *conn)
{
	return conn->phase == PHASE_RUNNING && (conn->broken || !conn->sq.pending.head);
}

bool conn_end_due(const struct conn *conn)
{
	return close_due(conn) || conn->phase == PHASE_FLUSHING;
}

bool conn_end_quietly(struct conn *conn)
{
	bool stepped = true;

	if (close_due(conn))
		close_link(conn);
	else if (conn->phase == PHASE_RUNNING && !conn->draining)
		start_drain(conn);
	else
		stepped = false;

	if (conn->phase == PHASE_FLUSHING) {
		/* More may have been posted since: the state says connected until now. */
		cancel_pending(conn);
		if (conn_state(conn) == MSK_CONNECTED && !conn->done.head)
			conn_stop_posts(conn, MSK_CLOSING);
	}
	return stepped;
}

/* cm */
static void release_link(struct conn *conn)
{
	if (!conn->link)
		return;
	if (conn->worker)
		loop_lock(&conn->worker->loop);
	conn->provider->release(conn);
	conn->link = NULL;
	if (conn->worker)
		loop_unlock(&conn->worker->loop);
}

/* Messages may have come in during a handshake that then failed. Nobody gets to see them. */
static void disown_messages(struct conn *conn)
{
	while (conn->shared && conn->done.head)
		shared_repost(conn->shared, fifo_pop(&conn->done));
	for (struct request *req = conn->done.head; req; req = req->next)
		req->status = IBV_WC_WR_FLUSH_ERR;
}

void conn_abort(struct conn *conn)
{
	lock(&conn->lock);
	conn->broken = true;
	conn->notice.due = false;
	conn_stop_posts(conn, conn->destroying ? MSK_CLOSING : MSK_ERROR);
	unlock(&conn->lock);

	timer_stop(&conn->setup_timer);
	listener_drop_requests(conn);
	if (!conn->rejecting)
		conn->own_data_size = 0; /* it was meant for an acceptance */
	release_link(conn);

	lock(&conn->lock);
	disown_messages(conn);
	cancel_pending(conn);
	if (conn->done.head || conn->notice.callback) {
		conn->phase = PHASE_FLUSHING;
		conn->worker = conn->worker ?: conn->engine->workers;
		conn_schedule(conn);
	} else {
		conn->phase = PHASE_OVER;
	}
	unlock(&conn->lock);
	cond_broadcast(&conn->setup);
}

/* conn, dropped meanwhile. Give back all but the memory. */
static void release(struct conn *conn)
{
	conn->phase = PHASE_RELEASED;
	conn->scheduled = true;
	unlock(&conn->lock);

	loop_lock(&conn->engine->cm);
	release_link(conn);
	stats_close(conn);
	if (conn->loads_worker) {
		conn_leave_senders(conn);
		conn->worker->load--;
	}
	shared_leave(conn);
	loop_unlock(&conn->engine->cm);
	lock(&conn->lock);
}

/* conn, which is released along with the reference that the caller of msk_init() had. */
static void depart(struct conn *conn)
{
	conn->phase = PHASE_GONE;
	/* msk_loop_destroy() may be waiting for that, on another thread. */
	if (!--conn->engine->leaving && conn->engine->threadless)
		worker_poke(conn->engine->workers);
	cond_broadcast(&conn->gone);
	conn_unlock_and_put(conn);
}

static void mark_destroying(struct conn *conn)
{
	if (!conn->destroying)
		conn->engine->leaving++;
	conn->destroying = true;
}

static void report_disconnect(struct conn *conn)
{
	disconnect_callback_t callback = conn->pub.disconnect_callback;

	conn_set_state(conn, MSK_CLOSED);
	unlock(&conn->lock);
	if (callback)
		callback(&conn->pub);
	lock(&conn->lock);
	if (conn->pub.destroy_on_disconnect)
		mark_destroying(conn);
}

bool conn_end(struct conn *conn)
{
	conn_end_quietly(conn);
	if (conn->phase == PHASE_FLUSHING && !conn->done.head) {
		if (conn->established)
			report_disconnect(conn);
		else
			notice_give_failure(conn);
		conn->phase = PHASE_OVER;
	}
	if (conn->phase == PHASE_OVER && conn->destroying)
		release(conn);
	if (conn->phase != PHASE_RELEASED)
		return true;

	unlock(&conn->lock);
	shared_cancel_orphans(conn);
	lock(&conn->lock);
	depart(conn);
	return false;
}

/* cm. Close it from this side. */
static void hang_up(struct conn *conn, bool destroy)
{
	lock(&conn->lock);
	if (destroy)
		mark_destroying(conn);
	conn_set_reason(conn, ECANCELED, "closed by this side");
	if (conn_state(conn) == MSK_CONNECTED || (destroy && conn_state(conn) != MSK_CLOSED))
		conn_stop_posts(conn, MSK_CLOSING);
	if (conn->phase >= PHASE_RUNNING && conn->phase < PHASE_OVER)
		conn_schedule(conn);
	unlock(&conn->lock);
	if (conn->phase < PHASE_RUNNING)
		conn_abort(conn);
}

PUBLIC int msk_disconnect(msk_trans_t *trans)
{
	struct conn *conn = conn_of(trans);

	if (!trans)
		return EINVAL;
	conn_get(conn);
	loop_lock(&conn->engine->cm);
	hang_up(conn, false);
	loop_unlock(&conn->engine->cm);
	conn_put(conn);
	return 0;
}

PUBLIC int msk_reject(msk_trans_t *child, const void *data, size_t size)
{
	struct conn *conn = conn_of(child);
	int err;

	if (!child || child->server != MSK_SERVER_CHILD)
		return EINVAL;
	loop_lock(&conn->engine->cm);
	err = conn_set_own_data(conn, data, size, MSK_MAX_REJECT_DATA);
	if (!err) {
		conn->rejecting = true;
		hang_up(conn, false);
	}
	loop_unlock(&conn->engine->cm);
	return err;
}

/* conn. Do the rest here, if the worker has nothing to do with it. */
static void continue_destroy(struct conn *conn)
{
	if (conn->phase != PHASE_OVER || conn->scheduled)
		return;
	release(conn);
	if (list_empty(&conn->orphans)) {
		depart(conn);
		lock(&conn->lock);
	} else {
		conn->scheduled = false;
		conn_schedule(conn);
	}
}

PUBLIC void msk_destroy_trans(msk_trans_t **trans)
{
	struct conn *conn = trans ? conn_of(*trans) : NULL;

	if (!conn)
		return;
	conn_get(conn);
	loop_lock(&conn->engine->cm);
	hang_up(conn, true);
	loop_unlock(&conn->engine->cm);
	lock(&conn->lock);
	continue_destroy(conn);
	while (!this_worker && !conn->engine->threadless && conn->phase != PHASE_GONE)
		cond_wait(&conn->gone, &conn->lock, NULL);
	*trans = NULL;
	conn_unlock_and_put(conn);
}
