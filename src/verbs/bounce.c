/* SPDX-License-Identifier: MIT */
/*
 * Shared receives on a device that has no shared receive queue. The program's buffers cannot be
 * lent to queue pairs, since idle clients would then keep them all. So each queue pair receives
 * into a small ring of buffers of its own, from which the worker copies a message once the program
 * has a buffer for it. The poll lock guards a ring.
 */
#include <string.h>
#include <unistd.h>

#include "verbs.h"

/* A ring has as many buffers as fit in this, but at least two. */
#define RING_BYTES (256 * 1024)

struct ring {
	struct ibv_mr *mr;
	size_t size; /* of each buffer */
	unsigned int count;
	/* These three only grow, and each follows the one before it. */
	uint64_t posted, arrived, delivered;
	struct arrival {
		uint32_t length, imm;
		bool has_imm;
	} arrivals[];
};

static char *buffer_of(const struct ring *ring, uint64_t number)
{
	return (char *)ring->mr->addr + number % ring->count * ring->size;
}

/* On iWARP a message cannot wait, so the ring must take all that the shared queue could. */
static struct ring *ring_new(struct verbs_qp *pair, size_t largest)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (largest + page - 1) / page * page;
	unsigned int depth = pair->shared->core->queue.depth, count = depth;
	struct ring *ring;

	if (!is_iwarp(pair->qp->context))
		count = (unsigned int)min(max(RING_BYTES / size, (size_t)2), (size_t)depth);
	if (size > SIZE_MAX / count)
		return null_with_errno(ENOMEM);
	ring = calloc(1, sizeof(*ring) + count * sizeof(struct arrival));
	if (!ring)
		return NULL;
	ring->size = size;
	ring->count = count;
	ring->mr = verbs_own_region_new(pair->qp->pd, size * count, IBV_ACCESS_LOCAL_WRITE);
	if (ring->mr)
		return ring;
	free(ring);
	return NULL;
}

void bounce_free(struct verbs_qp *pair)
{
	if (!pair->bounce.ring)
		return;
	verbs_own_region_free(pair->bounce.ring->mr);
	free(pair->bounce.ring);
	pair->bounce.ring = NULL;
}

static void call(struct verbs_qp *pair)
{
	pair->bounce.queued = false;
	pair->bounce.called = true;
	worker_notify(pair->cq->worker);
}

/* Buffers go to the queue pairs in the order in which those asked, so that none starves. */
void bounce_offer(struct verbs_srq *shared)
{
	struct srq *srq = shared->core;
	struct request *req;

	if (list_empty(&srq->posted))
		return;
	req = container_of(srq->posted.prev, struct request, recv.node);
	shared->largest = max(shared->largest, min(req->length ?: 1, LINK_MAX_MESSAGE));
	while (!list_empty(&shared->unsized))
		call(list_pop(&shared->unsized, struct verbs_qp, bounce.node));
	while (!list_empty(&shared->hungry) && (req = srq_take(srq))) {
		struct verbs_qp *pair = list_pop(&shared->hungry, struct verbs_qp, bounce.node);

		pair->bounce.granted = req;
		call(pair);
	}
}

static void join_queue(struct verbs_qp *pair, struct list *queue)
{
	assert_held(&pair->shared->core->lock);
	if (!pair->bounce.queued)
		list_append(queue, &pair->bounce.node);
	pair->bounce.queued = true;
	if (!pair->bounce.poller.users)
		poller_add_user(pair->cq->worker, &pair->bounce.poller);
}

/* The SRQ lock is held throughout, so a deregistration comes wholly before or after the copy. */
static enum ibv_wc_status copy_out(struct link *link, struct request *req, const char *from,
				   uint32_t length)
{
	srq_mark_if_revoked_locked(link->srq, req);
	for (int i = 0; i < req->num_sge; i++)
		if (req->sge[i].length && !verbs_cpu_may_write(link->domain, req->sge[i].lkey))
			req->status = IBV_WC_LOC_PROT_ERR;
	if (req->status || length > req->length)
		return req->status ?: IBV_WC_LOC_LEN_ERR;
	for (const struct ibv_sge *sge = req->sge; length; sge++) {
		uint32_t piece = min(length, sge->length);

		if (piece)
			memcpy((void *)(uintptr_t)sge->addr, from, piece);
		from += piece;
		length -= piece;
	}
	return IBV_WC_SUCCESS;
}

/* Returns false if the message has to wait for a buffer. */
static bool deliver_oldest(struct verbs_qp *pair, struct ring *ring)
{
	const struct arrival *arrival = &ring->arrivals[ring->delivered % ring->count];
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	struct link *link = pair->link;
	struct request *req;

	lock(&link->srq->lock);
	req = pair->bounce.granted ?: pair->bounce.queued ? NULL : srq_take(link->srq);
	pair->bounce.granted = NULL;
	if (!req)
		join_queue(pair, &pair->shared->hungry);
	else if (arrival->length || !arrival->has_imm)
		status = copy_out(link, req, buffer_of(ring, ring->delivered), arrival->length);
	unlock(&link->srq->lock);
	link_note_wait(link, !req);
	if (!req)
		return false;
	ring->delivered++;
	if (!status) {
		link_complete_recv(link, req, arrival->length,
				   arrival->has_imm ? &arrival->imm : NULL);
		return true;
	}
	link_return_shared_recv(link, req);
	verbs_fail_link(pair, status);
	bounce_stop(pair);
	return false;
}

/* Return the size of the largest shared receive so far. If there was none, ask to be called. */
static uint32_t size_needed(struct verbs_qp *pair)
{
	uint32_t largest;

	lock(&pair->shared->core->lock);
	largest = pair->shared->largest;
	if (!largest)
		join_queue(pair, &pair->shared->unsized);
	unlock(&pair->shared->core->lock);
	return largest;
}

static void post_free_buffers(struct verbs_qp *pair, struct ring *ring)
{
	for (; ring->posted - ring->delivered < ring->count; ring->posted++) {
		struct ibv_sge sge = { (uintptr_t)buffer_of(ring, ring->posted),
				       (uint32_t)min(ring->size, (size_t)LINK_MAX_MESSAGE - 1),
				       ring->mr->lkey };
		struct ibv_recv_wr *bad, wr = {
			.wr_id = wr_id(pair, WR_BOUNCE),
			.sg_list = &sge,
			.num_sge = 1,
		};
		int result = ibv_post_recv(pair->qp, &wr, &bad);

		if (result) {
			lock(&pair->link->lock);
			verbs_post_failed(pair->link, "ibv_post_recv", result, 0);
			unlock(&pair->link->lock);
			return;
		}
		pair->bounce.out++;
	}
}

/* Receives cannot be taken back, so a ring that has become too small is first used up. */
static void refill(struct verbs_qp *pair)
{
	uint32_t size = size_needed(pair);
	struct ring *ring = pair->bounce.ring;

	if (!size || (ring && ring->size < size && ring->delivered < ring->posted))
		return;
	if (!ring || ring->size < size) {
		bounce_free(pair);
		ring = pair->bounce.ring = ring_new(pair, size);
	}
	if (ring)
		post_free_buffers(pair, ring);
	else
		link_fail(pair->link, ENOMEM, "cannot make " NO_SRQ_BUFFERS);
}

void bounce_serve(struct verbs_qp *pair)
{
	struct ring *ring = pair->bounce.ring;

	pair->bounce.called = false;
	if (pair->bounce.poller.users)
		poller_remove_user(pair->cq->worker, &pair->bounce.poller);
	while (ring && ring->delivered < ring->arrived && deliver_oldest(pair, ring))
		pair->bounce.stuck_since = 0;
	if (!pair->closing && !pair->bounce.stopped)
		refill(pair);
}

void bounce_arrived(struct verbs_qp *pair, uint32_t length, const uint32_t *imm)
{
	struct ring *ring = pair->bounce.ring;

	if (pair->bounce.stopped)
		return;
	ring->arrivals[ring->arrived++ % ring->count] =
		(struct arrival){ length, imm ? *imm : 0, imm != NULL };
	bounce_serve(pair);
}

/* Registering is slow, so where the size is known already, it is done without the poll lock. */
int bounce_start(struct verbs_qp *pair)
{
	struct verbs_srq *shared = pair->shared;
	struct ring *ring = NULL;
	uint32_t size;

	if (!shared || shared->srq)
		return 0;
	pair->link->sees_waits = true;
	lock(&shared->core->lock);
	size = shared->largest;
	unlock(&shared->core->lock);
	if (size)
		ring = ring_new(pair, size);
	if (size && !ring)
		return link_blame(pair->link, "making " NO_SRQ_BUFFERS, last_error());
	loop_lock(&pair->cq->worker->loop);
	pair->bounce.ring = ring;
	refill(pair);
	loop_unlock(&pair->cq->worker->loop);
	return 0;
}

/*
 * Their sends have succeeded, so the end waits behind them, unless this side has asked for it. But
 * the program may be keeping its buffers for replies that are pending here, and those fail only
 * once the link is closed. With any of those, the wait has a limit.
 */
bool bounce_owes_messages(struct verbs_qp *pair)
{
	const struct ring *ring = pair->bounce.ring;
	struct link *link = pair->link;
	bool wanted, replies;

	if (!ring || ring->delivered == ring->arrived)
		return false;
	lock(&link->lock);
	wanted = link->trans->state == MSK_CONNECTED;
	replies = link->sq.pending.head;
	unlock(&link->lock);
	if (replies && !pair->bounce.stuck_since)
		pair->bounce.stuck_since = now_ns();
	return wanted && (!replies || now_ns() - pair->bounce.stuck_since < link_linger_ns(link));
}

void bounce_stop(struct verbs_qp *pair)
{
	struct bounce *bounce = &pair->bounce;

	if (!pair->shared || pair->qp->srq || bounce->stopped)
		return;
	bounce->stopped = true;
	if (bounce->ring)
		bounce->ring->delivered = bounce->ring->arrived;
	if (bounce->poller.users)
		poller_remove_user(pair->cq->worker, &bounce->poller);
	lock(&pair->shared->core->lock);
	if (bounce->queued)
		list_remove(&bounce->node);
	if (bounce->granted) {
		srq_untake(pair->shared->core, bounce->granted);
		bounce_offer(pair->shared);
	}
	unlock(&pair->shared->core->lock);
}
