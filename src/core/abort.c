/* SPDX-License-Identifier: MIT */
/* Ending a transport without a drain, for a reason that the application gives. */
#include "base/cancel.h"
#include "base/error.h"
#include "setup.h"

static void give_reason(struct conn *conn, int err, const char *sentence)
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
}

PUBLIC int msk_abort(msk_trans_t *trans, int err, const char *sentence)
{
	struct conn *conn = conn_of(trans);
	CANCEL_GUARD(guard);

	if (!trans)
		return error_set(NULL, EINVAL, "cannot abort: the transport is NULL");
	if (err <= 0)
		return error_set(trans, EINVAL, "cannot abort: %d is not an errno value", err);
	if (engine_inherited(conn->engine))
		return 0;
	conn_get(conn);
	loop_lock(&conn->engine->cm);
	give_reason(conn, err, sentence && *sentence ? sentence : "aborted by this side");
	setup_end_from_this_side(conn, false);
	loop_unlock(&conn->engine->cm);
	conn_put(conn);
	return 0;
}
