/* SPDX-License-Identifier: MIT */
/* The private data that goes with a connection request, an acceptance or a refusal. */
#include <string.h>

#include "base/cancel.h"
#include "base/error.h"
#include "close.h"
#include "setup.h"

/* @action is for the sentence. */
static int set_local_data(struct conn *conn, const void *data, size_t size, size_t limit,
			  const char *action)
{
	msk_trans_t *trans = &conn->pub;

	assert_held(&conn->engine->cm.lock);
	if (size > limit)
		return error_set(trans, EMSGSIZE, "cannot %s: %zu bytes are over the limit of %zu",
				 action, size, limit);
	if (size && !data)
		return error_set(trans, EINVAL, "cannot %s: data is NULL, but size is %zu", action,
				 size);
	if (conn->phase >= PHASE_HANDSHAKE)
		return error_set(trans, EBUSY,
				 "cannot %s: the transport has begun to finalize, or has ended",
				 action);
	conn->link.local_data_size = size;
	if (size)
		memcpy(conn->link.local_data, data, size);
	return 0;
}

PUBLIC int msk_set_private_data(msk_trans_t *trans, const void *data, size_t size)
{
	struct conn *conn = conn_of(trans);
	int err;

	if (!trans || trans->server > 0)
		return error_set(trans, EINVAL, "cannot set private data: the transport is %s",
				 trans ? "a listener" : "NULL");
	loop_lock(&conn->engine->cm);
	err = set_local_data(conn, data, size,
			     trans->server == MSK_CLIENT ? MSK_MAX_CONNECT_DATA
							 : MSK_MAX_ACCEPT_DATA,
			     "set private data");
	loop_unlock(&conn->engine->cm);
	return err;
}

PUBLIC int msk_reject(msk_trans_t *child, const void *data, size_t size)
{
	struct conn *conn = conn_of(child);
	CANCEL_GUARD(guard);
	int err;

	if (!child || child->server != MSK_SERVER_CHILD)
		return error_set(child, EINVAL, "cannot refuse a request: the transport is %s",
				 child ? "not a child" : "NULL");
	if (engine_inherited(conn->engine))
		return error_set(child, EINVAL, "cannot refuse a request: " INHERITED);
	loop_lock(&conn->engine->cm);
	err = set_local_data(conn, data, size, MSK_MAX_REJECT_DATA, "refuse a request");
	if (!err) {
		close_request(conn, false);
		setup_abort_and_release(conn, true);
	}
	loop_unlock(&conn->engine->cm);
	return err;
}

PUBLIC const void *msk_get_private_data(msk_trans_t *trans, size_t *size)
{
	struct conn *conn = conn_of(trans);
	const void *data;

	if (size)
		*size = 0;
	if (!trans || !size)
		return error_null(trans, EINVAL, "cannot get private data: %s is NULL",
				  trans ? "size" : "the transport");
	loop_lock(&conn->engine->cm);
	data = conn->link.peer_data;
	*size = conn->link.peer_data_size;
	loop_unlock(&conn->engine->cm);
	return data ?: null_with_errno(error_routine(ENODATA, "the peer has sent no private data"));
}
