/* SPDX-License-Identifier: MIT */
/* Making, closing and destroying a queue pair. */
#include <sched.h>

#include "verbs.h"

/* A queue pair in the error state gets this long to flush its requests. siw never does that. */
#define FLUSH_LIMIT (250 * MSEC)
/* After a failed handshake the limit is shorter, because that wait holds up the CM thread. */
#define HALF_OPEN_LIMIT (20 * MSEC)
#define WANTED_INLINE 128

static int check_limits(struct link *link)
{
	const struct ibv_device_attr *attr = &verbs_domain_of(link)->attr;

	if ((int)link->sq.depth + OWN_SENDS > attr->max_qp_wr ||
	    (int)link->rq.depth > attr->max_qp_wr)
		return link_blame(link, "a queue is deeper than the device allows", EINVAL);
	if ((int)max(link->sq.max_sge, link->rq.max_sge) > attr->max_sge)
		return link_blame(link, "an SGE limit is higher than the device allows", EINVAL);
	link->capabilities = verbs_capabilities(link->domain->pub.context, attr);
	if (attr->max_sge_rd > 0)
		link->max_read_sge = min(link->max_read_sge, attr->max_sge_rd);
	return 0;
}

/* No attribute tells how much a device takes inline, so ask for less until it agrees. */
static int create_qp(struct verbs_link *vl, struct ibv_srq *srq)
{
	struct link *link = vl->link;

	for (uint32_t size = WANTED_INLINE;; size = size > 32 ? size / 2 : 0) {
		struct ibv_qp_init_attr attr = {
			.qp_type = IBV_QPT_RC,
			.send_cq = vl->cq->cq,
			.recv_cq = vl->cq->cq,
			.srq = srq,
			.cap.max_send_wr = link->sq.depth + OWN_SENDS,
			.cap.max_send_sge = link->sq.max_sge,
			.cap.max_recv_wr = link->rq.depth,
			.cap.max_recv_sge = link->rq.max_sge,
			.cap.max_inline_data = size,
		};

		if (!rdma_create_qp(vl->id, link->domain->pd, &attr)) {
			vl->qp = vl->id->qp;
			vl->max_inline = min(attr.cap.max_inline_data, size);
			return 0;
		}
		if (!size)
			return link_blame(link, "rdma_create_qp (see ulimit -l)", last_error());
	}
}

/* Post the receives that verbs_qp_withdraw() has kept, and those that have come since. */
static void post_kept_receives(struct link *link)
{
	lock(&link->lock);
	link->rq.active = 0;
	if (link->rq.unsent)
		verbs_recv_all(link);
	unlock(&link->lock);
}

int verbs_open(struct link *link)
{
	struct verbs_link *vl = link->priv;
	struct srq *srq = link->srq;
	int err = check_limits(link);

	assert_poll_held(link);
	if (!err)
		err = verbs_cq_reserve(vl, link->sq.depth + OWN_SENDS + link->rq.depth);
	if (err)
		return err;
	err = create_qp(vl, srq ? verbs_srq_attach(srq) : NULL);
	if (err) {
		if (srq)
			verbs_srq_detach(srq);
		verbs_cq_unreserve(vl);
		return err;
	}
	if (srq)
		verbs_track_qp(vl);
	else
		post_kept_receives(link);
	link_expose(link, vl->id, vl->qp);
	return 0;
}

static void set_qp_state(struct verbs_link *vl, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	/* This call fails only if the device has gone, which stops the queue pair as well. */
	ibv_modify_qp(vl->qp, &attr, IBV_QP_STATE);
}

/* The device has not flushed all the requests, so a reset of the queue pair takes them back. */
static void flush_expired(struct timer *timer)
{
	struct verbs_link *vl = container_of(timer, struct verbs_link, flush_timer);

	verbs_cq_drain(vl->cq);
	set_qp_state(vl, IBV_QPS_RESET);
	link_closed(vl->link);
}

/*
 * Nobody knows how many shared receives a queue pair has taken. IBV_EVENT_QP_LAST_WQE_REACHED says
 * that it holds no more, but comes on a descriptor that belongs to the whole process. So a marker,
 * an empty write that the queue pair flushes last, stands in for that event.
 */
static void post_marker(struct verbs_link *vl)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = wr_id(vl->link, WR_MARKER),
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
	};

	vl->marker_out = !ibv_post_send(vl->qp, &wr, &bad);
}

/* The queue pair itself stays until destroy, since the application can see it. */
void verbs_close(struct link *link)
{
	struct verbs_link *vl = link->priv;

	assert_cm_held(link);
	rdma_disconnect(vl->id);
	set_qp_state(vl, IBV_QPS_ERR);
	if (link->srq)
		post_marker(vl);
	verbs_cq_drain(vl->cq);
	timer_start(&link->worker->loop, &vl->flush_timer, FLUSH_LIMIT, flush_expired);
	verbs_check_flushed(vl);
}

/* If a handshake fails after rdma_accept(), the queue pair works and may hold a shared receive. */
static void flush_half_open(struct verbs_link *vl)
{
	uint64_t limit = now_ns() + HALF_OPEN_LIMIT;

	set_qp_state(vl, IBV_QPS_ERR);
	if (!is_iwarp(vl->qp->context))
		post_marker(vl);
	while (vl->marker_out && now_ns() < limit) {
		verbs_cq_drain(vl->cq);
		sched_yield();
	}
}

void verbs_qp_destroy(struct verbs_link *vl)
{
	struct link *link = vl->link;

	if (!vl->qp)
		return;
	if (link->srq && !link->established && !vl->unanswered)
		flush_half_open(vl);
	/* Some drivers discard a destroyed queue pair's completions, and others keep them. */
	verbs_cq_drain(vl->cq);
	rdma_destroy_qp(vl->id);
	vl->qp = NULL;
	verbs_cq_drain(vl->cq);
	if (link->srq) {
		verbs_untrack_qp(vl);
		verbs_srq_detach(link->srq);
	}
	verbs_cq_unreserve(vl);
}

void verbs_qp_withdraw(struct verbs_link *vl)
{
	struct link *link = vl->link;

	/* While the queue seems to have no room, posts leave the queue pair alone. */
	lock(&link->lock);
	link->rq.active = link->rq.depth;
	unlock(&link->lock);

	verbs_qp_destroy(vl);

	/* A rejection has flushed the receives, which is not their fault. */
	lock(&link->lock);
	for (struct request *req = link->rq.pending.head; req; req = req->next)
		req->status = IBV_WC_SUCCESS;
	link->rq.unsent = link->rq.pending.head;
	vl->written_off = 0;
	unlock(&link->lock);
}
