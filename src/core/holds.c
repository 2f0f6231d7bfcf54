/* SPDX-License-Identifier: MIT */
/*
 * A transport has one hold until it is gone, one for each msk_ref(), and one for each destroy that
 * is under way. They are counted apart from conn.refs, which every blocked call raises too: the
 * gone callback must neither wait for such a call nor run inside one.
 */
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "holds.h"

/*
 * Returns false in the child of a callback that has forked, which must leave the engine alone. The
 * thread need not be a worker, so only the process ID tells.
 */
static bool call_gone(struct conn *conn, struct notice gone)
{
	pid_t process = getpid();

	assert_no_locks();
	gone.callback(&conn->pub, gone.arg);
	return getpid() == process;
}

/* The callback is taken away first, since it may itself take a hold and drop it again. */
static void put_and_unlock(struct conn *conn)
{
	struct notice gone = conn->gone;

	if (atomic_fetch_sub(&conn->holds, 1) != 1 || !gone.callback) {
		conn_put_and_unlock(conn);
		return;
	}
	conn->gone.callback = NULL;
	conn_unlock(conn);
	if (call_gone(conn, gone))
		conn_put(conn);
}

void holds_put(struct conn *conn)
{
	conn_lock(conn);
	put_and_unlock(conn);
}

void holds_disown_put_and_unlock(struct conn *conn)
{
	struct worker *worker = this_worker;

	put_and_unlock(conn);
	if (worker)
		worker_after_callback(worker);
}

PUBLIC void msk_ref(msk_trans_t *trans)
{
	if (trans)
		holds_get(conn_of(trans));
}

PUBLIC void msk_unref(msk_trans_t *trans)
{
	CANCEL_GUARD_UNLESS(guard, this_worker);

	if (trans && !engine_inherited(conn_of(trans)->engine))
		holds_put(conn_of(trans));
}

#define refuse(why) error_set(trans, EINVAL, "cannot set the gone callback: " why)

PUBLIC int msk_set_gone_callback(msk_trans_t *trans, msk_trans_callback_t callback, void *arg)
{
	struct conn *conn = conn_of(trans);
	bool in_time;

	if (!trans)
		return refuse("the transport is NULL");
	if (engine_inherited(conn->engine))
		return refuse(INHERITED);
	conn_lock(conn);
	in_time = !conn_is_gone(conn);
	if (in_time)
		conn->gone = (struct notice){ callback, arg };
	conn_unlock(conn);
	return in_time ? 0 : refuse(DESTROYED);
}
