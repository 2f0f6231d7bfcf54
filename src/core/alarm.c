/* SPDX-License-Identifier: MIT */
/*
 * The application's timer is called back in the transport's own turns, so it keeps the rules of its
 * callbacks. Only a delay needs the poll lock. To cancel, or to replace it with none, leaves the
 * event loop's timer running, and its expiry then does nothing.
 */
#include <string.h>

#include "alarm.h"
#include "base/cancel.h"
#include "base/error.h"
#include "placement.h"

#define refuse(err, ...) error_set(&conn->pub, err, "cannot set the timer: " __VA_ARGS__)

/* If timers were taken any later, one that sets itself again could put the end off for ever. */
static bool has_ended(const struct conn *conn)
{
	return conn->phase >= PHASE_FLUSHING;
}

static void disarm(struct conn *conn)
{
	assert_held(&conn->link.lock);
	conn->alarm.armed = false;
	conn->due &= ~(unsigned int)DUE_ALARM;
}

static void make_due(struct conn *conn)
{
	conn->alarm.armed = false;
	conn->due |= DUE_ALARM;
	link_schedule(&conn->link);
}

static void expired(struct timer *timer)
{
	struct conn *conn = container_of(timer, struct conn, alarm.timer);

	conn_lock(conn);
	if (conn->alarm.armed && !has_ended(conn))
		make_due(conn);
	conn_unlock(conn);
}

void alarm_deliver_drops_lock(struct conn *conn)
{
	struct notice notice = conn->alarm.notice;

	if (!(conn->due & DUE_ALARM))
		return;
	disarm(conn);
	conn_unlock(conn);
	assert_no_locks();
	notice.callback(&conn->pub, notice.arg);
	worker_after_callback(conn->link.worker);
	conn_lock(conn);
}

void alarm_release(struct conn *conn)
{
	if (!conn->alarm.used)
		return;
	link_lock_poll(&conn->link);
	timer_stop(&conn->alarm.timer);
	link_unlock_poll(&conn->link);
}

/* A transport that has ended gets no worker, and the caller finds out why. */
static int find_worker_drops_lock(struct conn *conn)
{
	struct engine *engine = conn->engine;
	int err = 0;

	conn_unlock(conn);
	loop_lock(&engine->cm);
	if (!has_ended(conn)) {
		err = engine_start_workers(engine);
		if (!err)
			placement_take(conn);
	}
	loop_unlock(&engine->cm);
	conn_lock(conn);
	return err;
}

static int refuse_ended(struct conn *conn)
{
	return refuse(EINVAL, "the transport has ended: %s", conn->reason_text);
}

static int set_later_drops_lock(struct conn *conn, int ms, struct notice notice)
{
	struct loop *poll = &conn->link.worker->loop;
	bool in_time;

	conn_unlock(conn);
	loop_lock(poll);
	conn_lock(conn);
	in_time = !has_ended(conn);
	if (in_time) {
		disarm(conn);
		conn->alarm.notice = notice;
		conn->alarm.armed = conn->alarm.used = true;
		timer_start(poll, &conn->alarm.timer, (uint64_t)ms * MSEC, expired);
	}
	loop_unlock(poll);
	return in_time ? 0 : refuse_ended(conn);
}

static int set_drops_lock(struct conn *conn, int ms, struct notice notice)
{
	int err = conn->link.worker ? 0 : find_worker_drops_lock(conn);

	if (err)
		return refuse(err, "starting the threads: %s", strerror(err));
	if (has_ended(conn))
		return refuse_ended(conn);
	if (ms)
		return set_later_drops_lock(conn, ms, notice);
	conn->alarm.notice = notice;
	make_due(conn);
	return 0;
}

PUBLIC int msk_set_timer(msk_trans_t *trans, int ms, msk_trans_callback_t callback, void *arg)
{
	CANCEL_GUARD_UNLESS(guard, this_worker);
	struct conn *conn = conn_of(trans);
	int err = 0;

	if (!trans)
		return error_set(NULL, EINVAL, "cannot set the timer: the transport is NULL");
	if (engine_inherited(conn->engine))
		return refuse(EINVAL, INHERITED);
	if (ms >= 0 && !callback)
		return refuse(EINVAL, "the callback is NULL");
	conn_lock(conn);
	if (ms < 0)
		disarm(conn);
	else
		err = set_drops_lock(conn, ms, (struct notice){ callback, arg });
	conn_unlock(conn);
	return err;
}
