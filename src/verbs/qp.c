/* SPDX-License-Identifier: MIT */
/* The life of a queue pair. */
#include <sched.h>

#include "verbs.h"

/* How long a queue pair in the error state gets to give back its requests. siw never does. */
#define FLUSH_LIMIT (250 * MSEC)
/* The same where the wait holds up the CM thread. */
#define HALF_OPEN_LIMIT (20 * MSEC)
#define WANTED_INLINE 128

static int check_limits(struct conn *conn)
{
	const struct ibv_device_attr *attr = &((struct verbs_domain *)conn->domain->priv)->attr;

	if ((int)conn->sq.depth + OWN_SENDS > attr->max_qp_wr ||
	    (int)conn->rq.depth > attr->max_qp_wr)
		return conn_blame(conn, "a queue is deeper than the device allows", EINVAL);
	if ((int)max(conn->sq.max_sge, conn->rq.max_sge) > attr->max_sge)
		return conn_blame(conn, "an SGE limit is higher than the device allows", EINVAL);
	conn->capabilities = verbs_capabilities(conn->domain->pub.context, attr);
	if (attr->max_sge_rd > 0)
		conn->max_read_sge = min(conn->max_read_sge, attr->max_sge_rd);
	return 0;
}

/* No attribute tells how much a device takes inline, so ask for less until it agrees. */
static int create_qp(struct verbs_link *link, struct ibv_srq *srq)
{
	struct conn *conn = link->conn;

	for (uint32_t size = WANTED_INLINE;; size = size > 32 ? size / 2 : 0) {
		struct ibv_qp_init_attr attr = {
			.qp_type = IBV_QPT_RC,
			.send_cq = link->cq->cq,
			.recv_cq = link->cq->cq,
			.srq = srq,
			.cap.max_send_wr = conn->sq.depth + OWN_SENDS,
			.cap.max_send_sge = conn->sq.max_sge,
			.cap.max_recv_wr = conn->rq.depth,
			.cap.max_recv_sge = conn->rq.max_sge,
			.cap.max_inline_data = size,
		};

		if (!rdma_create_qp(link->id, conn->owner, &attr)) {
			link->qp = link->id->qp;
			link->max_inline = min(attr.cap.max_inline_data, size);
			return 0;
		}
		if (!size)
			return conn_blame(conn, "rdma_create_qp (see ulimit -l)", last_error());
	}
}

int verbs_open(struct conn *conn)
{
	struct verbs_link *link = conn->link;
	struct shared *shared = conn->shared;
	int err = check_limits(conn);

	if (!err)
		err = verbs_cq_reserve(link, conn->sq.depth + OWN_SENDS + conn->rq.depth);
	if (err)
		return err;
	err = create_qp(link, shared ? verbs_shared_attach(shared) : NULL);
	if (err) {
		if (shared)
			verbs_shared_detach(shared);
		verbs_cq_unreserve(link);
		return err;
	}
	if (shared)
		verbs_cq_add_shared(link);
	conn->pub.qp = link->qp;
	return 0;
}

static void set_qp_state(struct verbs_link *link, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	/* It fails only if the device has gone, and that stops the queue pair as well. */
	ibv_modify_qp(link->qp, &attr, IBV_QP_STATE);
}

void verbs_check_flushed(struct verbs_link *link)
{
	struct conn *conn = link->conn;
	bool flushed;

	if (!timer_running(&link->flush_timer) || link->marker_out || link->probe_out)
		return;
	lock(&conn->lock);
	flushed = conn->sq.active + conn->rq.active == link->written_off;
	unlock(&conn->lock);
	if (flushed) {
		timer_stop(&link->flush_timer);
		conn_link_closed(conn);
	}
}

/* A reset takes the requests from a device that has not given them back. */
static void flush_expired(struct timer *timer)
{
	struct verbs_link *link = container_of(timer, struct verbs_link, flush_timer);

	verbs_cq_drain(link->cq);
	set_qp_state(link, IBV_QPS_RESET);
	conn_link_closed(link->conn);
}

/*
 * Shared receives cannot be counted. The event that says a queue pair holds no more of them comes
 * on a descriptor that belongs to the whole process, so the flush of a marker stands in for it.
 */
static void post_marker(struct verbs_link *link)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = wr_id(link->conn, WR_MARKER),
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
	};

	link->marker_out = !ibv_post_send(link->qp, &wr, &bad);
}

/* The queue pair itself stays until destroy, since the application can see it. */
void verbs_close(struct conn *conn)
{
	struct verbs_link *link = conn->link;

	rdma_disconnect(link->id);
	set_qp_state(link, IBV_QPS_ERR);
	if (conn->shared)
		post_marker(link);
	verbs_cq_drain(link->cq);
	link->flush_timer.expired = flush_expired;
	timer_start(&conn->worker->loop, &link->flush_timer, FLUSH_LIMIT);
	verbs_check_flushed(link);
}

/* If a handshake fails after the answer, the queue pair lives on and may hold a shared buffer. */
static void flush_half_open(struct verbs_link *link)
{
	uint64_t limit = now_ns() + HALF_OPEN_LIMIT;

	set_qp_state(link, IBV_QPS_ERR);
	if (!is_iwarp(link->qp->context))
		post_marker(link);
	while (link->marker_out && now_ns() < limit) {
		verbs_cq_drain(link->cq);
		sched_yield();
	}
}

void verbs_qp_destroy(struct verbs_link *link)
{
	struct conn *conn = link->conn;

	if (!link->qp)
		return;
	if (conn->shared && !conn->established && !link->unanswered)
		flush_half_open(link);
	/* Some drivers discard its completions with it; others leave them to name freed memory. */
	verbs_cq_drain(link->cq);
	rdma_destroy_qp(link->id);
	verbs_cq_drain(link->cq);
	conn->pub.qp = NULL;
	if (conn->shared) {
		verbs_cq_remove_shared(link);
		verbs_shared_detach(conn->shared);
	}
	verbs_cq_unreserve(link);
}
