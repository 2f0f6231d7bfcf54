/* SPDX-License-Identifier: MIT */
/* Making, querying and destroying queue pairs and shared receive queues. */
#include <infiniband/mlx5dv.h>

#include "card.h"

#define BLOCK 64

struct qps all_qps = TAILQ_HEAD_INITIALIZER(all_qps);

static void receives_init(struct receives *receives, uint32_t depth, uint32_t max_sge)
{
	TAILQ_INIT(&receives->queue);
	receives->depth = depth;
	receives->max_sge = max_sge;
	receives->ring = has(INSTANT) ? null_ring_new(depth) : NULL;
}

EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
	const struct ibv_srq_attr *attr = &srq_init_attr->attr;
	struct srq *srq;
	LOCKED;

	if (!card.profile->max_srq)
		return fail_null(EOPNOTSUPP);
	if (attr->max_wr > (uint32_t)card.profile->max_qp_wr ||
	    attr->max_sge > (uint32_t)card.profile->max_recv_sge)
		return fail_null(EINVAL);
	((struct pd *)checked(pd))->users++;
	srq = object_new(sizeof(*srq));
	srq->pub = (struct ibv_srq){ .context = pd->context, .pd = pd };
	receives_init(&srq->receives, attr->max_wr, attr->max_sge);
	return &srq->pub;
}

void receives_discard(struct receives *receives)
{
	for (struct wqe *wqe = TAILQ_FIRST(&receives->queue), *next; wqe; wqe = next) {
		next = TAILQ_NEXT(wqe, node);
		receives->used--;
		free(wqe);
	}
	TAILQ_INIT(&receives->queue);
}

EXPORT int ibv_destroy_srq(struct ibv_srq *srq)
{
	LOCKED;
	struct srq *queue = checked(srq);

	if (queue->users)
		return EBUSY;
	receives_discard(&queue->receives);
	((struct pd *)srq->pd)->users--;
	free(queue->receives.ring);
	object_free(queue);
	return 0;
}

/* A request has a control and an address segment, and then its elements or its inline data. */
static uint64_t blocks_needed(const struct ibv_qp_cap *cap)
{
	uint32_t size = 48 + MAX(16 * cap->max_send_sge, roundup(cap->max_inline_data + 4, 16));

	return (uint64_t)cap->max_send_wr * (has(DEPTH_IN_BLOCKS) ? howmany(size, BLOCK) : 1);
}

static bool within_limits(const struct ibv_qp_init_attr *init)
{
	const struct profile *limit = card.profile;
	const struct ibv_qp_cap *cap = &init->cap;

	return init->qp_type == IBV_QPT_RC && blocks_needed(cap) <= (uint32_t)limit->max_qp_wr &&
	       cap->max_send_sge <= (uint32_t)limit->max_send_sge &&
	       cap->max_inline_data <= (uint32_t)limit->max_inline &&
	       (init->srq || (cap->max_recv_wr <= (uint32_t)limit->max_qp_wr &&
			      cap->max_recv_sge <= (uint32_t)limit->max_recv_sge));
}

static void count_users(struct ibv_qp *qp, int change)
{
	((struct pd *)checked(qp->pd))->users += change;
	((struct cq *)checked(qp->send_cq))->users += change;
	((struct cq *)checked(qp->recv_cq))->users += change;
	if (qp->srq)
		((struct srq *)checked(qp->srq))->users += change;
}

/* Cards give out the lowest number that is free, so a new queue pair may have an old one's. */
static void give_number(struct qp *qp)
{
	struct qp *other;

	qp->pub.qp_num = 2;
	TAILQ_FOREACH(other, &all_qps, node) {
		if (other->pub.qp_num != qp->pub.qp_num) {
			TAILQ_INSERT_BEFORE(other, qp, node);
			return;
		}
		qp->pub.qp_num++;
	}
	TAILQ_INSERT_TAIL(&all_qps, qp, node);
}

struct ibv_qp *qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *init, bool scatters)
{
	int err = within_limits(init) ? command(CARD_CREATE_QP) : EINVAL;
	struct qp *qp;

	if (err)
		return fail_null(err);
	qp = object_new(sizeof(*qp));
	qp->pub = (struct ibv_qp){
		.context = pd->context,
		.qp_context = init->qp_context,
		.pd = pd,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.qp_type = IBV_QPT_RC,
	};
	qp->init = *init;
	qp->scatters = scatters && has(SCATTERS_TO_CQE);
	qp->ration = -1;
	TAILQ_INIT(&qp->sends);
	receives_init(&qp->receives, init->srq ? 0 : init->cap.max_recv_wr, init->cap.max_recv_sge);
	count_users(&qp->pub, 1);
	give_number(qp);
	return &qp->pub;
}

EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	LOCKED;

	return qp_create(pd, qp_init_attr, true);
}

EXPORT bool mlx5dv_is_supported(struct ibv_device *device)
{
	return has(SCATTERS_TO_CQE);
}

EXPORT struct ibv_qp *mlx5dv_create_qp(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *qp_attr,
				       struct mlx5dv_qp_init_attr *mlx5_qp_attr)
{
	bool disabled = mlx5_qp_attr->comp_mask & MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS &&
			mlx5_qp_attr->create_flags & MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE;
	LOCKED;

	require(has(SCATTERS_TO_CQE), "mlx5dv_create_qp is called for another driver's device");
	require(qp_attr->comp_mask & IBV_QP_INIT_ATTR_PD, "mlx5dv_create_qp is given no domain");
	return qp_create(qp_attr->pd, (struct ibv_qp_init_attr *)qp_attr, !disabled);
}

EXPORT int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
			struct ibv_qp_init_attr *init_attr)
{
	LOCKED;
	int err = command(CARD_QUERY_QP), depth = 1;
	struct qp *pair = checked(qp);

	if (err)
		return err;
	*attr = pair->attr;
	/* On iWARP, leaving the closing state and flushing are one step. */
	if (pair->closing_until)
		attr->qp_state = IBV_QPS_SQD;
	else if (has(IWARP) && attr->qp_state == IBV_QPS_ERR)
		qp_flush(pair, true);
	*init_attr = pair->init;
	attr->cap = pair->init.cap;
	while (depth < attr->max_rd_atomic)
		depth *= 2;
	if (has(ROUNDS_READ_DEPTH))
		attr->max_rd_atomic = (uint8_t)depth;
	return 0;
}

/* The kernel stops the queue pair first, and the card flushes what that still holds. */
int qp_destroy(struct qp *qp)
{
	command(CARD_DESTROY_QP);
	checked(qp);
	while (qp->closing_until)
		card_wait();
	if (qp->attr.qp_state != IBV_QPS_RESET && !card.crashed) {
		qp_fail(qp);
		if (has(CQE_POINTS_AT_QP))
			qp_flush(qp, true);
	}
	qp_discard(qp);
	qp_unplug(qp);
	cq_forget(qp->pub.send_cq, qp, true);
	cq_forget(qp->pub.recv_cq, qp, true);
	TAILQ_REMOVE(&all_qps, qp, node);
	recall_events(qp);
	count_users(&qp->pub, -1);
	free(qp->receives.ring);
	object_free(qp);
	return 0;
}

EXPORT int ibv_destroy_qp(struct ibv_qp *qp)
{
	LOCKED;

	return qp_destroy((struct qp *)qp);
}

struct qp *qp_find(uint32_t number)
{
	struct qp *qp;

	TAILQ_FOREACH(qp, &all_qps, node)
		if (qp->pub.qp_num == number)
			return qp;
	violation("there is no queue pair %u", number);
}
