/* SPDX-License-Identifier: MIT */
/* The private data that goes with a connection request, an acceptance or a refusal. */
#include <string.h>

#include "close.h"
#include "setup.h"

static int set_local_data(struct conn *conn, const void *data, size_t size, size_t limit)
{
	assert_held(&conn->engine->cm.lock);
	if (size > limit)
		return EMSGSIZE;
	if (size && !data)
		return EINVAL;
	if (conn->phase >= PHASE_HANDSHAKE)
		return EBUSY;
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
		return EINVAL;
	loop_lock(&conn->engine->cm);
	err = set_local_data(conn, data, size,
			     trans->server == MSK_CLIENT ? MSK_MAX_CONNECT_DATA
							 : MSK_MAX_ACCEPT_DATA);
	loop_unlock(&conn->engine->cm);
	return err;
}

PUBLIC int msk_reject(msk_trans_t *child, const void *data, size_t size)
{
	struct conn *conn = conn_of(child);
	int err;

	if (!child || child->server != MSK_SERVER_CHILD)
		return EINVAL;
	loop_lock(&conn->engine->cm);
	err = set_local_data(conn, data, size, MSK_MAX_REJECT_DATA);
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
		return null_with_errno(EINVAL);
	loop_lock(&conn->engine->cm);
	data = conn->link.peer_data;
	*size = conn->link.peer_data_size;
	loop_unlock(&conn->engine->cm);
	return data ?: null_with_errno(ENODATA);
}
