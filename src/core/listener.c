/* SPDX-License-Identifier: MIT */
/*
 * Each connection request becomes a child at once, and waits in the listen backlog without queues
 * or a worker. It gets those when the application takes it. If its client leaves before that, the
 * provider releases its link, and the listener drops it unseen.
 */
#include <stdlib.h>

#include "alarm.h"
#include "base/cancel.h"
#include "base/error.h"
#include "binding.h"
#include "deliver.h"
#include "hooks.h"
#include "listener.h"
#include "placement.h"
#include "setup.h"
#include "shared.h"
#include "transport.h"

struct listener {
	/* The CM lock guards this group. */
	struct list children; /* the listen backlog, oldest first */
	atomic_int child_count; /* listener_backlog() reads it without the lock */
	struct cond changed; /* a child has come, or listening has ended */
	msk_request_callback_t callback; /* constant once it listens */
	void *arg;

	bool offer_due; /* under the link lock: there is a child for the callback */
};

static struct conn *remove_child(struct listener *listener, struct list *node)
{
	listener->child_count--;
	list_remove(node);
	return container_of(node, struct conn, request_node);
}

/* Nobody else knows this child. Its listener keeps the engine, so the CM lock may be held. */
static void refuse_and_put(struct conn *child)
{
	if (child->link.priv)
		child->link.provider->ops.release(&child->link);
	conn_put(child);
}

/* Free the children whose clients have left, or with @all, every one. */
static void free_children(struct listener *listener, bool all)
{
	struct list *node, *next;

	for (node = listener->children.next; node != &listener->children; node = next) {
		next = node->next;
		if (all || !container_of(node, struct conn, request_node)->link.priv)
			refuse_and_put(remove_child(listener, node));
	}
}

/* Return the oldest child whose client is still there, or NULL. */
static struct conn *take_child(struct conn *conn)
{
	struct listener *listener = conn->listener;

	assert_held(&conn->engine->cm.lock);
	while (listener->child_count) {
		struct conn *child = remove_child(listener, listener->children.next);

		if (child->link.priv)
			return child;
		refuse_and_put(child);
	}
	return NULL;
}

static int open_child_may_release(struct conn *conn, struct conn *child)
{
	int err;

	transport_inherit(child, conn);
	log_label_set_peer(&child->label, &child->link.dst);
	err = setup_open(child, MSK_CONNECT_REQUEST);
	if (err)
		setup_fail_and_release(&child->link, err);
	return err;
}

static void announce_children(struct conn *conn)
{
	cond_broadcast(&conn->listener->changed);
	if (!conn->listener->callback)
		return;
	conn_lock(conn);
	conn->listener->offer_due = true;
	link_schedule(&conn->link);
	conn_unlock(conn);
}

struct link *listener_on_connect_request(struct link *link, const void *data, size_t size)
{
	struct conn *conn = conn_of((msk_trans_t *)link->trans), *child;
	struct listener *listener = conn->listener;

	assert_cm_held(link);
	/* Clients that have given up must not keep others out. */
	if (listener->child_count == conn->pub.server)
		free_children(listener, false);
	if (listener->child_count == conn->pub.server) {
		link_log(link, MSK_DEBUG_EVENT, "refusing a request: the backlog is full");
		conn->hooks->refused(conn);
		return NULL;
	}
	/* The members that the application may write are copied by the thread that accepts. */
	child = transport_new_like(conn, MSK_SERVER_CHILD, conn->pub.pd);
	if (!child)
		return NULL;
	child->link.provider = link->provider;
	if (link_set_peer_data(&child->link, data, size)) {
		conn_put(child);
		return NULL;
	}
	list_append(&listener->children, &child->request_node);
	listener->child_count++;
	announce_children(conn);
	return &child->link;
}

static void offer_child(struct conn *conn)
{
	msk_trans_t *offered = NULL;
	struct conn *child;
	int err = 0;

	loop_lock(&conn->engine->cm);
	child = take_child(conn);
	if (child) {
		offered = &child->pub;
		err = open_child_may_release(conn, child);
	}
	if (conn->listener->child_count)
		announce_children(conn);
	loop_unlock(&conn->engine->cm);
	assert_no_locks();
	if (err)
		msk_destroy_trans(&offered);
	else if (offered)
		conn->listener->callback(&conn->pub, offered, conn->listener->arg);
	worker_after_callback(conn->link.worker);
}

/* A turn offers one child, so that a flood of them cannot keep the worker from its connections. */
static void listener_turn_may_free(struct task *task)
{
	struct conn *conn = conn_of_task(task);

	conn_lock(conn);
	if (conn->listener->offer_due) {
		conn->listener->offer_due = false;
		conn_unlock(conn);
		offer_child(conn);
		conn_lock(conn);
	}
	alarm_deliver_drops_lock(conn);
	if (conn->phase < PHASE_RUNNING) {
		conn_end_turn_and_unlock(conn, conn->listener->offer_due || conn->due);
		return;
	}
	conn_unlock(conn);
	deliver_turn_may_free(task);
}

static void stop_listening(struct conn *conn)
{
	free_children(conn->listener, true);
	binding_close(conn);
	cond_broadcast(&conn->listener->changed);
}

int listener_init(struct conn *conn)
{
	conn->listener = calloc(1, sizeof(*conn->listener));
	if (!conn->listener)
		return ENOMEM;
	list_init(&conn->listener->children);
	conn->link.task.run = listener_turn_may_free;
	setup_on_abort(conn, stop_listening);
	return binding_init(conn);
}

int listener_backlog(const struct conn *conn)
{
	return conn->listener->child_count;
}

static void report_stop(msk_trans_t *trans, int err, void *arg)
{
	conn_of(trans)->listener->callback(trans, NULL, arg);
}

static int start_listening(struct conn *conn)
{
	struct listener *listener = conn->listener;
	int err = binding_open(conn) ?: conn->hooks->opened(conn);

	if (err)
		return err;
	/* A listener that outlives its children calls back the shared receives that are left. */
	if (conn->use_srq || listener->callback)
		placement_take(conn);
	if (conn->use_srq)
		shared_count_user(conn);
	setup_ready(conn, MSK_LISTENING);
	/* When listening ends, this step "fails", which gives the callback its last call. */
	if (listener->callback)
		setup_expect(conn, (struct step){ report_stop, listener->arg, false });
	return 0;
}

/* Check the transport of a call that only a listener takes. @action is for the sentence. */
static int check_listener(msk_trans_t *trans, const char *action)
{
	if (!trans)
		return error_set(NULL, EINVAL, "cannot %s: the transport is NULL", action);
	if (trans->server <= 0)
		return error_set(trans, EINVAL, "cannot %s: the transport is a %s, not a listener",
				 action, trans->server == MSK_CLIENT ? "client" : "child");
	if (engine_inherited(conn_of(trans)->engine))
		return error_set(trans, EINVAL, "cannot %s: " INHERITED, action);
	return 0;
}

PUBLIC int msk_bind_server(msk_trans_t *trans)
{
	int err = check_listener(trans, "listen");

	if (err)
		return err;
	return setup_begin(conn_of(trans), start_listening, (struct step){ 0 });
}

PUBLIC int msk_set_request_callback(msk_trans_t *listener, msk_request_callback_t callback,
				    void *arg)
{
	struct conn *conn = conn_of(listener);
	int err = check_listener(listener, "set the request callback");
	bool in_time;

	if (err)
		return err;
	loop_lock(&conn->engine->cm);
	in_time = conn->phase == PHASE_NEW;
	if (in_time) {
		conn->listener->callback = callback;
		conn->listener->arg = arg;
	}
	loop_unlock(&conn->engine->cm);
	if (!in_time)
		return error_set(listener, EBUSY,
				 "cannot set the request callback: the listener is bound already");
	return 0;
}

static void accept_cancelled(void *arg)
{
	struct conn *conn = arg;

	loop_unlock(&conn->engine->cm);
	conn_put(conn);
}

static int refuse_stopped(struct conn *conn)
{
	const char *why;

	msk_get_reason(&conn->pub, &why);
	return error_set(&conn->pub, conn->reason ?: ECANCELED,
			 "cannot accept: the listener has stopped: %s", why);
}

static int await_child_drops_lock(struct conn *conn, const struct deadline *deadline,
				  struct cancel_guard guard, struct conn **out)
{
	bool in_time = true;

	if (conn->phase < PHASE_READY)
		return error_set(&conn->pub, EINVAL,
				 "cannot accept: the listener is not bound; see msk_bind_server()");
	if (conn->listener->callback)
		return error_set(&conn->pub, EINVAL,
				 "cannot accept: requests go to the listener's request callback");
	for (;;) {
		*out = take_child(conn);
		if (*out)
			return 0;
		if (conn->phase != PHASE_READY)
			return refuse_stopped(conn);
		if (!in_time)
			return error_routine(ETIMEDOUT, "cannot accept: no request came in time");
		in_time = cond_wait_cancellable(&conn->listener->changed, &conn->engine->cm.lock,
						deadline, guard, accept_cancelled, conn);
	}
}

static msk_trans_t *accept_guarded(struct conn *conn, const struct deadline *deadline)
{
	msk_trans_t *accepted = NULL;
	CANCEL_GUARD(guard);
	struct conn *child;
	const char *why;
	int err;

	conn_get(conn);
	worker_before_blocking();
	loop_lock(&conn->engine->cm);
	err = await_child_drops_lock(conn, deadline, guard, &child);
	if (!err) {
		accepted = &child->pub;
		err = open_child_may_release(conn, child);
	}
	loop_unlock(&conn->engine->cm);
	if (err && accepted) {
		msk_get_reason(accepted, &why);
		error_copy(why);
		msk_destroy_trans(&accepted);
	}
	conn_put(conn);
	return err ? null_with_errno(err) : accepted;
}

static msk_trans_t *accept_until(msk_trans_t *trans, const struct deadline *deadline)
{
	int err;

	pthread_testcancel();
	err = check_listener(trans, "accept");
	if (err)
		return null_with_errno(err);
	if (conn_of(trans)->engine->threadless)
		return error_null(trans, ENOTSUP, "cannot accept: " THREADLESS);
	return accept_guarded(conn_of(trans), deadline);
}

PUBLIC msk_trans_t *msk_accept_one(msk_trans_t *trans)
{
	return accept_until(trans, NULL);
}

PUBLIC msk_trans_t *msk_accept_one_wait(msk_trans_t *trans, int msleep)
{
	struct deadline deadline = { .clock = CLOCK_MONOTONIC };

	if (msleep < 0)
		return error_null(trans, EINVAL, "cannot accept: the wait of %d ms is negative",
				  msleep);
	deadline.at = to_timespec(now_ns() + (uint64_t)msleep * MSEC);
	return accept_until(trans, msleep ? &deadline : NULL);
}

PUBLIC msk_trans_t *msk_accept_one_timedwait(msk_trans_t *trans, struct timespec *abstime)
{
	if (!abstime)
		return accept_until(trans, NULL);
	if (abstime->tv_nsec < 0 || abstime->tv_nsec >= (long)SEC)
		return error_null(trans, EINVAL,
				  "cannot accept: tv_nsec is %ld, not from 0 to 999999999",
				  (long)abstime->tv_nsec);
	return accept_until(trans, &(struct deadline){ .clock = CLOCK_REALTIME, .at = *abstime });
}
