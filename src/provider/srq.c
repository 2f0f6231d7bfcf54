/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "srq.h"

static void offer(struct srq *srq)
{
	assert_held(&srq->lock);
	srq->domain->provider->ops.srq_post(srq);
}

struct request *srq_take(struct srq *srq)
{
	struct request *req;

	assert_held(&srq->lock);
	req = queue_take(&srq->queue);
	if (req)
		fifo_pop(&srq->queue.pending);
	return req;
}

void srq_untake(struct srq *srq, struct request *req)
{
	assert_held(&srq->lock);
	srq->queue.active--;
	queue_append(&srq->queue, req);
}

void srq_restart(struct srq *srq)
{
	struct request *req;

	queue_reset(&srq->queue);
	list_for_each(req, &srq->posted, recv.node)
		queue_append(&srq->queue, req);
	offer(srq);
}

void srq_submit_locked(struct srq *srq, struct request *req)
{
	req->recv.srq = srq;
	list_append(&srq->posted, &req->recv.node);
	srq->posted_count++;
	queue_append(&srq->queue, req);
	offer(srq);
}

void srq_retire(struct request *req)
{
	struct srq *srq = req->recv.srq;

	lock(&srq->lock);
	list_remove(&req->recv.node);
	queue_note_left(&srq->queue, --srq->posted_count);
	/* If the provider was full, it now has room for a receive from the backlog. */
	if (srq->queue.active-- == srq->queue.depth && srq->queue.unsent)
		offer(srq);
	unlock(&srq->lock);
}

void srq_repost(struct request *req)
{
	struct srq *srq = req->recv.srq;
	uint64_t capacity = 0;

	for (int i = 0; i < req->num_sge; i++)
		capacity += req->sge[i].length;
	req->length = (uint32_t)min(capacity, UINT32_MAX);
	if (req->status == STATUS_IMMEDIATE)
		req->status = IBV_WC_SUCCESS;
	lock(&srq->lock);
	srq_submit_locked(srq, req);
	unlock(&srq->lock);
}

void srq_put_slot(struct request *req)
{
	struct srq *srq = req->recv.srq;

	lock(&srq->lock);
	queue_put_slot(&srq->queue, req);
	unlock(&srq->lock);
}

void srq_wake_sleepers(struct srq *srq)
{
	lock(&srq->lock);
	cond_broadcast(&srq->queue.room);
	unlock(&srq->lock);
}

void srq_revoke(struct srq *srq, const struct ibv_mr *mr)
{
	struct request *req;

	lock(&srq->lock);
	list_for_each(req, &srq->posted, recv.node)
		if (request_uses(req, mr))
			req->status = IBV_WC_LOC_PROT_ERR;
	unlock(&srq->lock);
}

int srq_open(struct domain *domain, int depth, int max_sge, struct srq **out)
{
	struct srq *srq = calloc(1, sizeof(*srq));
	int err;

	assert_held(&domain->provider->cm->lock);
	if (!srq)
		return ENOMEM;
	srq->lock.rank = RANK_SRQ;
	srq->refs = 1;
	srq->domain = domain;
	list_init(&srq->posted);
	queue_reset(&srq->queue);
	err = queue_alloc(&srq->queue, depth, max_sge) ?: domain->provider->ops.srq_open(srq);
	if (err)
		srq_put(srq);
	else
		*out = srq;
	return err;
}

void srq_close(struct srq *srq)
{
	assert_held(&srq->domain->provider->cm->lock);
	lock(&srq->lock);
	srq->closed = true;
	unlock(&srq->lock);
	srq->domain->provider->ops.srq_close(srq);
}

void srq_put(struct srq *srq)
{
	if (atomic_fetch_sub(&srq->refs, 1) != 1)
		return;
	queue_free(&srq->queue);
	free(srq);
}
