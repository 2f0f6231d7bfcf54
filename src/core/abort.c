/* SPDX-License-Identifier: MIT */
/* Ending a transport without a drain, for a reason that the application gives. */
#include "base/cancel.h"
#include "base/error.h"
#include "close.h"
#include "setup.h"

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
	close_at_once(conn, err, sentence && *sentence ? sentence : "aborted by this side");
	if (conn->phase < PHASE_RUNNING)
		setup_abort_and_release(conn, false);
	loop_unlock(&conn->engine->cm);
	conn_put(conn);
	return 0;
}
