/* SPDX-License-Identifier: MIT */
/* Listening, and the requests that wait to be accepted. */
#include "conn.h"
#include "engine.h"
#include "shared.h"

static void listener_stopped(msk_trans_t *trans, int err, void *arg)
{
	conn_of(trans)->request_callback(trans, NULL, arg);
}

static int try_listen(struct conn *conn, const sockaddr_union_t *addr)
{
	char text[ADDRESS_TEXT_SIZE];
	int err;

	conn->src = *addr;
	err = conn->provider->listen(conn);
	if (!err && conn->device)
		err = conn_attach_domain(conn);
	if (err)
		return err;
	/* If it outlives its children, the shared receives are called back through it. */
	if (conn->use_srq || conn->request_callback)
		conn->worker = conn->engine->workers;
	if (conn->use_srq)
		shared_count_user(conn);
	conn_log(conn, MSK_DEBUG_EVENT, "listening on %s", address_text(&conn->src, text));
	conn_set_phase(conn, PHASE_READY, MSK_LISTENING);
	/* Listening is a step that can only fail. */
	if (conn->request_callback)
		notice_expect(conn, (struct notice){ listener_stopped, conn->request_arg, false });
	return 0;
}

PUBLIC int msk_bind_server(msk_trans_t *trans)
{
	if (!trans || trans->server <= 0)
		return EINVAL;
	return conn_begin(conn_of(trans), try_listen, (struct notice){ 0 });
}

PUBLIC int msk_set_request_callback(msk_trans_t *listener, msk_request_callback_t callback,
				    void *arg)
{
	struct conn *conn = conn_of(listener);
	bool in_time;

	if (!listener || listener->server <= 0)
		return EINVAL;
	loop_lock(&conn->engine->cm);
	in_time = conn->phase == PHASE_NEW;
	if (in_time) {
		conn->request_callback = callback;
		conn->request_arg = arg;
	}
	loop_unlock(&conn->engine->cm);
	return in_time ? 0 : EBUSY;
}

static struct conn *pop_request(struct conn *listener)
{
	listener->request_count--;
	return list_pop(&listener->requests, struct conn, node);
}

/* Nobody else knows this child, and its listener keeps the engine alive. */
static void drop_request(struct conn *child)
{
	if (child->link)
		child->provider->release(child);
	conn_put(child);
}

void listener_drop_requests(struct conn *listener)
{
	while (listener->request_count)
		drop_request(pop_request(listener));
}

/* Clients that have given up must not keep others out. */
static void drop_withdrawn(struct conn *listener)
{
	struct list *node = listener->requests.next;

	while (node != &listener->requests) {
		struct conn *child = container_of(node, struct conn, node);

		node = node->next;
		if (child->link)
			continue;
		list_remove(&child->node);
		listener->request_count--;
		drop_request(child);
	}
}

/* All but what the caller may write, which is copied by the thread that accepts. */
static struct conn *child_new(struct conn *listener)
{
	const struct msk_trans *pub = &listener->pub;
	const struct msk_trans_attr model = {
		.debug = READ_ONCE(pub->debug),
		.server = MSK_SERVER_CHILD,
		.timeout = pub->timeout,
		.sq_depth = pub->sq_depth,
		.max_send_sge = pub->max_send_sge,
		.use_srq = listener->use_srq,
		.rq_depth = pub->rq_depth,
		.max_recv_sge = pub->max_recv_sge,
		.conn_type = pub->conn_type,
		.node = pub->node,
		.port = pub->port,
		.pd = pub->pd,
		.stats_prefix = listener->stats_prefix,
	};

	return conn_new(listener->engine, &model);
}

static void announce_requests(struct conn *listener)
{
	cond_broadcast(&listener->setup);
	if (!listener->request_callback)
		return;
	lock(&listener->lock);
	listener->requests_due = true;
	conn_schedule(listener);
	unlock(&listener->lock);
}

struct conn *listener_request(struct conn *listener, void *link, const void *data, size_t size)
{
	struct conn *child;

	if (listener->request_count == listener->pub.server)
		drop_withdrawn(listener);
	if (listener->request_count == listener->pub.server) {
		conn_log(listener, MSK_DEBUG_EVENT, "refusing a request: the backlog is full");
		return NULL;
	}
	child = child_new(listener);
	if (!child)
		return NULL;
	if (conn_set_peer_data(child, data, size)) {
		conn_put(child);
		return NULL;
	}
	child->provider = listener->provider;
	child->link = link;
	list_append(&listener->requests, &child->node);
	listener->request_count++;
	announce_requests(listener);
	return child;
}

/* cm. The oldest request whose client is still there, or NULL. */
static struct conn *take_request(struct conn *listener)
{
	while (listener->request_count) {
		struct conn *child = pop_request(listener);

		if (child->link)
			return child;
		drop_request(child);
	}
	return NULL;
}

/* cm */
static int await_request(struct conn *listener, const struct deadline *deadline, struct conn **out)
{
	bool in_time = true;

	if (listener->phase < PHASE_READY || listener->request_callback)
		return EINVAL;
	for (;;) {
		*out = take_request(listener);
		if (*out)
			return 0;
		if (listener->phase != PHASE_READY)
			return listener->reason ?: ECANCELED;
		if (!in_time)
			return ETIMEDOUT;
		in_time = cond_wait(&listener->setup, &listener->engine->cm.lock, deadline);
	}
}

/* cm */
static int open_child(struct conn *listener, struct conn *child)
{
	int err;

	child->pub.private_data = listener->pub.private_data;
	child->pub.disconnect_callback = listener->pub.disconnect_callback;
	child->pub.destroy_on_disconnect = listener->pub.destroy_on_disconnect;
	child->pub.debug = listener->pub.debug;
	child->options = listener->options;
	err = conn_open(child, MSK_CONNECT_REQUEST);
	if (err)
		conn_setup_failed(child, err);
	return err;
}

/* One for each turn, so that a flood of them cannot keep the worker from its connections. */
void listener_offer_request(struct conn *listener)
{
	msk_trans_t *offered = NULL;
	struct conn *child;
	int err = 0;

	loop_lock(&listener->engine->cm);
	child = take_request(listener);
	if (child) {
		offered = &child->pub;
		err = open_child(listener, child);
	}
	if (listener->request_count)
		announce_requests(listener);
	loop_unlock(&listener->engine->cm);
	if (err)
		msk_destroy_trans(&offered);
	else if (offered)
		listener->request_callback(&listener->pub, offered, listener->request_arg);
}

static msk_trans_t *accept_until(msk_trans_t *trans, const struct deadline *deadline)
{
	struct conn *listener = conn_of(trans), *child;
	msk_trans_t *accepted = NULL;
	int err;

	if (!trans || trans->server <= 0)
		return null_with_errno(EINVAL);
	if (listener->engine->threadless)
		return null_with_errno(ENOTSUP);
	conn_get(listener);
	worker_before_blocking();
	loop_lock(&listener->engine->cm);
	err = await_request(listener, deadline, &child);
	if (!err) {
		accepted = &child->pub;
		err = open_child(listener, child);
	}
	loop_unlock(&listener->engine->cm);
	if (err)
		msk_destroy_trans(&accepted);
	conn_put(listener);
	return err ? null_with_errno(err) : accepted;
}

PUBLIC msk_trans_t *msk_accept_one(msk_trans_t *trans)
{
	return accept_until(trans, NULL);
}

PUBLIC msk_trans_t *msk_accept_one_wait(msk_trans_t *trans, int msleep)
{
	struct deadline deadline = { .clock = CLOCK_MONOTONIC };

	if (msleep < 0)
		return null_with_errno(EINVAL);
	deadline.at = to_timespec(now_ns() + (uint64_t)msleep * MSEC);
	return accept_until(trans, msleep ? &deadline : NULL);
}

PUBLIC msk_trans_t *msk_accept_one_timedwait(msk_trans_t *trans, struct timespec *abstime)
{
	if (!abstime)
		return accept_until(trans, NULL);
	if (abstime->tv_nsec < 0 || abstime->tv_nsec >= (long)SEC)
		return null_with_errno(EINVAL);
	return accept_until(trans, &(struct deadline){ .clock = CLOCK_REALTIME, .at = *abstime });
}
