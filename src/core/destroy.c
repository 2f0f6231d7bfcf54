/* SPDX-License-Identifier: MIT */
/* The calls with which the application ends a transport. */
#include "base/cancel.h"
#include "base/error.h"
#include "base/futex.h"
#include "close.h"
#include "holds.h"
#include "setup.h"

/* A call of msk_destroy_trans() that waits for callbacks. The CM lock guards it. */
struct destroyer {
	struct list node; /* in engine.destroyers */
	msk_trans_t **place; /* the pointer that it has yet to clear, or NULL */
};

PUBLIC int msk_disconnect(msk_trans_t *trans)
{
	struct conn *conn = conn_of(trans);
	CANCEL_GUARD(guard);

	if (!trans)
		return error_set(NULL, EINVAL, "cannot disconnect: the transport is NULL");
	if (engine_inherited(conn->engine))
		return 0;
	conn_get(conn);
	loop_lock(&conn->engine->cm);
	setup_end_from_this_side(conn, false);
	loop_unlock(&conn->engine->cm);
	conn_put(conn);
	return 0;
}

/* A callback that destroys through @place may go on to free it, so others must leave it alone. */
static void relieve_destroyers(struct engine *engine, msk_trans_t **place)
{
	struct destroyer *destroyer;

	list_for_each(destroyer, &engine->destroyers, node)
		if (destroyer->place == place)
			destroyer->place = NULL;
}

/* The pointer is cleared first, since the last callback may free it on another worker at once. */
static void destroy_at_once(struct conn *conn, msk_trans_t **place)
{
	loop_lock(&conn->engine->cm);
	relieve_destroyers(conn->engine, place);
	WRITE_ONCE(*place, NULL);
	setup_end_from_this_side(conn, true);
	loop_unlock(&conn->engine->cm);
	conn_lock(conn);
	close_await_destroy_drops_lock(conn);
	conn_unlock(conn);
}

/*
 * A callback may have freed the memory at @place without a word, and nothing tells that for sure.
 * But if the memory has been unmapped, the kernel says so; and if its new owner has put anything
 * there, that cannot be this transport's address, to which the caller still has a reference.
 */
static void clear_unless_disposed_of(msk_trans_t **place, msk_trans_t *trans)
{
	/* With a limit of 0 this only reads the word. Every transport's address is even. */
	if (futex((atomic_uint *)place, FUTEX_WAIT, 1, &(struct timespec){ 0 }) != EFAULT &&
	    READ_ONCE(*place) == trans)
		__atomic_compare_exchange_n(place, &trans, NULL, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
}

/* The pointer is cleared last, since callbacks may read it. */
static void destroy_and_wait(struct conn *conn, msk_trans_t **place)
{
	struct destroyer destroyer = { .place = place };

	loop_lock(&conn->engine->cm);
	list_append(&conn->engine->destroyers, &destroyer.node);
	setup_end_from_this_side(conn, true);
	loop_unlock(&conn->engine->cm);

	conn_lock(conn);
	close_await_destroy_drops_lock(conn);
	conn_unlock(conn);

	loop_lock(&conn->engine->cm);
	list_remove(&destroyer.node);
	if (destroyer.place)
		clear_unless_disposed_of(place, &conn->pub);
	loop_unlock(&conn->engine->cm);
}

PUBLIC void msk_destroy_trans(msk_trans_t **trans)
{
	struct conn *conn = trans ? conn_of(READ_ONCE(*trans)) : NULL;
	CANCEL_GUARD(guard);

	if (!conn)
		return;
	if (engine_inherited(conn->engine)) {
		*trans = NULL;
		return;
	}
	/* The hold puts the gone callback off until *trans, which it may free, has been cleared. */
	holds_get(conn);
	if (this_worker || conn->engine->threadless)
		destroy_at_once(conn, trans);
	else
		destroy_and_wait(conn, trans);
	holds_put(conn);
}
