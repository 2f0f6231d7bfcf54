/* SPDX-License-Identifier: MIT */
/* The calls with which the application ends a transport. */
#include "close.h"
#include "setup.h"

static void end_from_this_side(struct conn *conn, bool destroy)
{
	loop_lock(&conn->engine->cm);
	close_request(conn, destroy);
	if (conn->phase < PHASE_RUNNING)
		setup_abort_and_release(conn, false);
	loop_unlock(&conn->engine->cm);
}

PUBLIC int msk_disconnect(msk_trans_t *trans)
{
	struct conn *conn = conn_of(trans);

	if (!trans)
		return EINVAL;
	conn_get(conn);
	end_from_this_side(conn, false);
	conn_put(conn);
	return 0;
}

PUBLIC void msk_destroy_trans(msk_trans_t **trans)
{
	struct conn *conn = trans ? conn_of(*trans) : NULL;

	if (!conn)
		return;
	conn_get(conn);
	end_from_this_side(conn, true);
	conn_lock(conn);
	close_await_destroy_drops_lock(conn);
	*trans = NULL;
	conn_put_and_unlock(conn);
}
