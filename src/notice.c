/* SPDX-License-Identifier: MIT */
/* The callbacks of setting up. The CM thread marks them due, and a worker runs them. */
#include "conn.h"

void notice_expect(struct conn *conn, struct notice notice)
{
	lock(&conn->lock);
	conn->notice = notice;
	unlock(&conn->lock);
}

void notice_succeeded(struct conn *conn)
{
	if (!conn->notice.callback)
		return;
	conn->notice.due = true;
	conn_schedule(conn);
}

/* conn, which is dropped for the callback. That may start the next step. */
static void give_notice(struct conn *conn, int err)
{
	struct notice notice = conn->notice;

	conn->notice = (struct notice){ 0 };
	unlock(&conn->lock);
	notice.callback(&conn->pub, err, notice.arg);
	lock(&conn->lock);
}

void notice_give_failure(struct conn *conn)
{
	if (conn->notice.callback)
		give_notice(conn, conn->reason);
}

bool notice_serve(struct conn *conn)
{
	if (conn->requests_due) {
		conn->requests_due = false;
		unlock(&conn->lock);
		listener_offer_request(conn);
		lock(&conn->lock);
	}
	while (conn->notice.due)
		give_notice(conn, 0);
	if (conn->phase >= PHASE_RUNNING) {
		conn->setting_up = false;
		return true;
	}
	conn_end_turn(conn, conn->requests_due);
	return false;
}
