/* SPDX-License-Identifier: MIT */
/* Posting. It only checks and queues; the card's thread does the rest. */
#include "card.h"

static struct wqe *wqe_new(uint64_t wr_id, const struct ibv_sge *list, int count, size_t extra)
{
	struct wqe *wqe = zalloc(sizeof(*wqe) + extra);

	wqe->wr_id = wr_id;
	wqe->num_sge = count;
	for (int i = 0; i < count; i++) {
		wqe->sge[i] = list[i];
		wqe->length += list[i].length;
	}
	return wqe;
}

static void check_elements(const struct ibv_sge *list, int count, uint32_t limit, bool uses_first)
{
	require(count >= 0 && (uint32_t)count <= limit, "a request has %d elements, of at most %u",
		count, limit);
	require(count || !list || !uses_first || !has(READS_FIRST_SGE) ||
			!(list->addr || list->length),
		"an empty request would carry the stale sg_list[0], of %u bytes", list->length);
	/* In the format of several cards, a length of 0 means 2 GiB. */
	for (int i = 0; i < count && !has(IWARP); i++)
		require(list[i].length, "a request has an element of length 0");
}

static void check_send(const struct qp *qp, const struct ibv_send_wr *wr)
{
	enum ibv_qp_state state = qp->attr.qp_state;
	bool read = wr->opcode == IBV_WR_RDMA_READ;
	bool send = wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM;
	bool outward =
		send || wr->opcode == IBV_WR_RDMA_WRITE || wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	require(state == IBV_QPS_RTS || state == IBV_QPS_ERR, "a send is posted in state %d",
		state);
	require(qp->sends_used < qp->init.cap.max_send_wr, "a send queue of %u has overrun",
		qp->init.cap.max_send_wr);
	require(outward || !(wr->send_flags & IBV_SEND_INLINE), "only sends and writes go inline");
	require(!has(IWARP) || wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_RDMA_WRITE || read,
		"iWARP has no operation %d", wr->opcode);
	check_elements(
		wr->sg_list, wr->num_sge,
		MIN(qp->init.cap.max_send_sge, read ? (uint32_t)card.profile->max_sge_rd : MAX_SGE),
		!send && !(wr->send_flags & IBV_SEND_INLINE));
}

/* The CPU reads inline data during the post, and no key is looked at. */
static void take_inline(const struct qp *qp, struct wqe *wqe)
{
	uint8_t *to = wqe->inline_data;

	require(wqe->length <= qp->init.cap.max_inline_data, "too much data is sent inline");
	for (int i = 0; i < wqe->num_sge; i++)
		to = mempcpy(to, (void *)(uintptr_t)wqe->sge[i].addr, wqe->sge[i].length);
}

static void queue_send(struct qp *qp, const struct ibv_send_wr *wr)
{
	bool is_inline = wr->send_flags & IBV_SEND_INLINE;
	struct wqe *wqe;

	check_send(qp, wr);
	wqe = wqe_new(wr->wr_id, wr->sg_list, wr->num_sge,
		      is_inline ? qp->init.cap.max_inline_data : 0);
	wqe->wr = *wr;
	wqe->serial = qp->serial++;
	if (is_inline)
		take_inline(qp, wqe);
	TAILQ_INSERT_TAIL(&qp->sends, wqe, node);
	qp->next_send = qp->next_send ?: wqe;
	qp->sends_used++;
}

static bool refuses_posts(const struct qp *qp)
{
	return has(REFUSES_POSTS_IN_ERROR) && qp->attr.qp_state == IBV_QPS_ERR;
}

int post_send(struct ibv_qp *pub, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	LOCKED;
	struct qp *qp = checked(pub);

	if (refuses_posts(qp)) {
		*bad = wr;
		return -EINVAL;
	}
	for (; wr; wr = wr->next)
		queue_send(qp, wr);
	card_publish();
	thread_kick();
	return 0;
}

static int queue_receives(struct receives *receives, const struct ibv_recv_wr *wr)
{
	for (; wr; wr = wr->next) {
		struct wqe *wqe;

		require(receives->used++ < receives->depth, "a receive queue of %u has overrun",
			receives->depth);
		check_elements(wr->sg_list, wr->num_sge, receives->max_sge, true);
		wqe = wqe_new(wr->wr_id, wr->sg_list, wr->num_sge, 0);
		TAILQ_INSERT_TAIL(&receives->queue, wqe, node);
	}
	card_publish();
	thread_kick();
	return 0;
}

int post_recv(struct ibv_qp *pub, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	LOCKED;
	struct qp *qp = checked(pub);

	require(qp->attr.qp_state != IBV_QPS_RESET, "a receive is posted in the reset state");
	require(!pub->srq, "a receive is posted on a queue pair that has a shared queue");
	if (!refuses_posts(qp))
		return queue_receives(&qp->receives, wr);
	*bad = wr;
	return -EINVAL;
}

int post_srq_recv(struct ibv_srq *pub, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	LOCKED;

	return queue_receives(&((struct srq *)checked(pub))->receives, wr);
}
