/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "srq.h"

/* A region that has been deregistered. Its key may since have gone to another. */
struct revocation {
	struct table_node node;
	uint32_t number;
};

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

static void enqueue(struct srq *srq, struct request *req)
{
	list_append(&srq->posted, &req->recv.node);
	srq->posted_count++;
	queue_append(&srq->queue, req);
	offer(srq);
}

void srq_submit_locked(struct srq *srq, struct request *req)
{
	req->recv.srq = srq;
	req->recv.revocations = srq->revocations;
	enqueue(srq, req);
}

void srq_retire_locked(struct srq *srq, struct request *req)
{
	assert_held(&srq->lock);
	list_remove(&req->recv.node);
	queue_note_left(&srq->queue, --srq->posted_count);
	/* If the provider was full, it now has room for a receive from the backlog. */
	if (srq->queue.active-- == srq->queue.depth && srq->queue.unsent)
		offer(srq);
}

void srq_retire(struct request *req)
{
	struct srq *srq = req->recv.srq;

	lock(&srq->lock);
	srq_retire_locked(srq, req);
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
	enqueue(srq, req);
	unlock(&srq->lock);
}

bool srq_withdraw(struct srq *srq, ctx_callback_t callback, const void *arg)
{
	struct request *req;

	lock(&srq->lock);
	req = srq->closed ? NULL : queue_withdraw(&srq->queue, callback, arg);
	if (req) {
		list_remove(&req->recv.node);
		srq->posted_count--;
		queue_put_slot(&srq->queue, req);
	}
	unlock(&srq->lock);
	return req;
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

static bool revoked_since(struct srq *srq, uint32_t key, uint32_t since)
{
	for (struct table_node *node = table_find(&srq->revoked, key); node;
	     node = table_next(node))
		if ((int32_t)(container_of(node, struct revocation, node)->number - since) >= 0)
			return true;
	return false;
}

void srq_mark_if_revoked_locked(struct srq *srq, struct request *req)
{
	for (int i = 0; i < req->num_sge; i++)
		if (req->sge[i].length &&
		    revoked_since(srq, req->sge[i].lkey, req->recv.revocations))
			req->status = IBV_WC_LOC_PROT_ERR;
	req->recv.revocations = srq->revocations;
}

void srq_condemn(struct request *req)
{
	struct srq *srq = req->recv.srq;

	lock(&srq->lock);
	req->status = IBV_WC_LOC_PROT_ERR;
	unlock(&srq->lock);
}

void srq_mark_if_revoked(struct request *req)
{
	struct srq *srq = req->recv.srq;

	lock(&srq->lock);
	srq_mark_if_revoked_locked(srq, req);
	unlock(&srq->lock);
}

static void free_revocation(struct table_node *node, void *arg)
{
	free(container_of(node, struct revocation, node));
}

static void forget_revocations(struct srq *srq)
{
	table_walk(&srq->revoked, free_revocation, NULL);
	table_reset(&srq->revoked);
}

/* The receives are searched only once as many regions have gone, which spreads the cost. */
void srq_revoke(struct srq *srq, const struct ibv_mr *mr)
{
	struct revocation *revocation = malloc(sizeof(*revocation));
	struct request *req;

	lock(&srq->lock);
	if (revocation) {
		revocation->number = srq->revocations++;
		table_add(&srq->revoked, &revocation->node, mr->lkey);
	}
	if (!revocation || srq->revoked.count > srq->posted_count) {
		list_for_each(req, &srq->posted, recv.node) {
			srq_mark_if_revoked_locked(srq, req);
			if (request_uses(req, mr))
				req->status = IBV_WC_LOC_PROT_ERR;
		}
		forget_revocations(srq);
	}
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
	forget_revocations(srq);
	queue_free(&srq->queue);
	free(srq);
}
