/* SPDX-License-Identifier: MIT */
/* The calls with which the application connects a client, and finalizes a client or a child. */
#include "base/error.h"
#include "setup.h"

static const char *kind_of(int server)
{
	return server > 0 ? "a listener" : server == MSK_CLIENT ? "a client" : "a listener's child";
}

/* @server is the kind of transport that the call is for, as in struct msk_trans. */
static int check_kind(msk_trans_t *trans, const char *action, int server)
{
	if (!trans)
		return error_set(NULL, EINVAL, "cannot %s: the transport is NULL", action);
	if (trans->server != server)
		return error_set(trans, EINVAL, "cannot %s: the transport is %s, not %s", action,
				 kind_of(trans->server), kind_of(server));
	if (engine_inherited(conn_of(trans)->engine))
		return error_set(trans, EINVAL, "cannot %s: " INHERITED, action);
	return 0;
}

static int check_start(msk_trans_t *trans, const char *action, int server,
		       msk_setup_callback_t callback)
{
	int err = check_kind(trans, action, server);

	if (!err && !callback)
		return error_set(trans, EINVAL, "cannot %s: the callback is NULL", action);
	return err;
}

static int take_step_and_wait(msk_trans_t *trans, const char *action, int server,
			      int (*take_step)(struct conn *conn, struct step step))
{
	int err;

	pthread_testcancel();
	err = check_kind(trans, action, server);
	if (err)
		return err;
	if (conn_of(trans)->engine->threadless)
		return error_set(trans, ENOTSUP,
				 "cannot %s: a call may not block on a transport without threads",
				 action);
	return take_step(conn_of(trans), (struct step){ 0 });
}

PUBLIC int msk_connect(msk_trans_t *trans)
{
	return take_step_and_wait(trans, "connect", MSK_CLIENT, setup_resolve);
}

PUBLIC int msk_finalize_connect(msk_trans_t *trans)
{
	return take_step_and_wait(trans, "finalize", MSK_CLIENT, setup_finalize);
}

PUBLIC int msk_finalize_accept(msk_trans_t *trans)
{
	return take_step_and_wait(trans, "finalize", MSK_SERVER_CHILD, setup_finalize);
}

PUBLIC int msk_start_connect(msk_trans_t *trans, msk_setup_callback_t callback, void *arg)
{
	return check_start(trans, "connect", MSK_CLIENT, callback)
		       ?: setup_resolve(conn_of(trans), (struct step){ callback, arg, false });
}

PUBLIC int msk_start_finalize(msk_trans_t *trans, msk_setup_callback_t callback, void *arg)
{
	int server = trans && trans->server == MSK_SERVER_CHILD ? MSK_SERVER_CHILD : MSK_CLIENT;

	return check_start(trans, "finalize", server, callback)
		       ?: setup_finalize(conn_of(trans), (struct step){ callback, arg, false });
}
