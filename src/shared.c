/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "conn.h"
#include "domain.h"
#include "engine.h"
#include "shared.h"
#include "wait.h"

/* What the srq member shows. The provider's own queue may be replaced, or be no ibv_srq at all. */
static struct ibv_srq srq_marker;

struct request *shared_take(struct shared *shared)
{
	struct request *req = queue_take(&shared->queue);

	if (req)
		fifo_pop(&shared->queue.pending);
	return req;
}

void shared_untake(struct shared *shared, struct request *req)
{
	shared->queue.active--;
	queue_append(&shared->queue, req);
}

void shared_submit(struct shared *shared, struct request *req)
{
	list_append(&shared->posted, &req->shared_node);
	shared->posted_count++;
	queue_append(&shared->queue, req);
	shared->provider->shared_post(shared);
}

/* The provider is done with @req, which leaves room for one from the backlog. */
static bool retire(struct shared *shared, struct request *req)
{
	bool revoked;

	lock(&shared->lock);
	list_remove(&req->shared_node);
	queue_note_left(&shared->queue, --shared->posted_count);
	revoked = req->status;
	if (shared->queue.active-- == shared->queue.depth && shared->queue.unsent)
		shared->provider->shared_post(shared);
	unlock(&shared->lock);
	return revoked;
}

void shared_repost(struct shared *shared, struct request *req)
{
	uint64_t capacity = 0;

	for (int i = 0; i < req->num_sge; i++)
		capacity += req->sge[i].length;
	req->length = (uint32_t)min(capacity, UINT32_MAX);
	if (req->status == STATUS_IMMEDIATE)
		req->status = 0;
	lock(&shared->lock);
	shared_submit(shared, req);
	unlock(&shared->lock);
}

void shared_complete(struct conn *conn, struct request *req, uint32_t length, const uint32_t *imm)
{
	bool too_late;

	retire(conn->shared, req);
	/* If the region has gone since, the message was still in before that. */
	req->status = 0;
	req->length = length;
	if (unlikely(imm))
		request_set_imm(req, *imm);
	lock(&conn->lock);
	too_late = conn->phase >= PHASE_FLUSHING;
	if (likely(!too_late)) {
		fifo_push(&conn->done, req);
		conn_schedule(conn);
	}
	unlock(&conn->lock);
	if (unlikely(too_late))
		shared_repost(conn->shared, req);
}

void shared_return(struct conn *conn, struct request *req)
{
	bool handed_over = false;

	if (retire(conn->shared, req)) {
		lock(&conn->lock);
		/* It is called back when the connection's own requests are cancelled. */
		handed_over = conn->phase < PHASE_FLUSHING;
		if (handed_over)
			fifo_push(&conn->rq.pending, req);
		unlock(&conn->lock);
	}
	if (!handed_over)
		shared_repost(conn->shared, req);
}

void shared_restart(struct shared *shared)
{
	struct queue *queue = &shared->queue;
	struct request *req;

	fifo_init(&queue->pending);
	queue->unsent = NULL;
	queue->active = 0;
	list_for_each(req, &shared->posted, shared_node)
		queue_append(queue, req);
	shared->provider->shared_post(shared);
}

void shared_put_slot(struct shared *shared, struct request *req)
{
	lock(&shared->lock);
	queue_put_slot(&shared->queue, req);
	unlock(&shared->lock);
}

void shared_wake_sleepers(struct shared *shared)
{
	lock(&shared->lock);
	cond_broadcast(&shared->queue.room);
	unlock(&shared->lock);
}

void shared_revoke(struct shared *shared, const struct ibv_mr *mr)
{
	struct request *req;

	lock(&shared->lock);
	list_for_each(req, &shared->posted, shared_node)
		if (request_uses(req, mr))
			req->status = IBV_WC_LOC_PROT_ERR;
	unlock(&shared->lock);
}

void shared_put(struct shared *shared)
{
	if (atomic_fetch_sub(&shared->refs, 1) != 1)
		return;
	queue_free(&shared->queue);
	free(shared);
}

static int shared_new(struct conn *conn)
{
	struct shared *shared = calloc(1, sizeof(*shared));
	struct domain *domain = conn->domain;
	int err;

	if (!shared)
		return ENOMEM;
	shared->refs = 1;
	shared->provider = conn->provider;
	shared->domain = domain;
	list_init(&shared->posted);
	fifo_init(&shared->queue.pending);
	err = queue_alloc(&shared->queue, conn->pub.rq_depth, conn->pub.max_recv_sge);
	if (!err && shared->provider->shared_open)
		err = shared->provider->shared_open(shared);
	if (err) {
		shared_put(shared);
		return conn_blame(conn, "making the shared receive queue", err);
	}
	domain->pub.srq = domain->pub.srq ?: &srq_marker;
	domain->shared = shared;
	return 0;
}

void shared_count_user(struct conn *conn)
{
	conn->uses_shared = true;
	conn->engine->shared_users++;
	conn->pub.srq = &srq_marker;
}

int shared_join(struct conn *conn)
{
	int err = conn->domain->shared ? 0 : shared_new(conn);

	if (err)
		return err;
	conn->shared = conn->domain->shared;
	conn->shared->refs++;
	shared_count_user(conn);
	return 0;
}

void shared_leave(struct conn *conn)
{
	struct engine *engine = conn->engine;
	struct domain *domain;

	if (!conn->uses_shared || --engine->shared_users)
		return;
	list_for_each(domain, &engine->domains, node) {
		struct shared *shared = domain->shared;

		if (!shared)
			continue;
		lock(&shared->lock);
		shared->closed = true;
		unlock(&shared->lock);
		if (shared->provider->shared_close)
			shared->provider->shared_close(shared);
		domain->shared = NULL;
		domain->pub.srq = NULL;
		list_append(&conn->orphans, &shared->node);
	}
}

/* The queue is closed and the provider has let go, so the list is this thread's alone. */
static void cancel_all(struct shared *shared, struct conn *conn)
{
	while (!list_empty(&shared->posted)) {
		struct request *req = list_pop(&shared->posted, struct request, shared_node);
		struct waiter *waiter = request_waiter(req);
		ctx_callback_t callback = req->err_callback;
		msk_data_t *data = req->data;
		void *arg = req->arg;

		if (waiter)
			waiter->err = ECANCELED;
		data->status = req->status ?: IBV_WC_WR_FLUSH_ERR;
		shared_put_slot(shared, req);
		if (callback)
			callback(&conn->pub, data, arg);
	}
}

void shared_cancel_orphans(struct conn *conn)
{
	while (!list_empty(&conn->orphans)) {
		struct shared *shared = list_pop(&conn->orphans, struct shared, node);

		cancel_all(shared, conn);
		shared_put(shared);
	}
}
