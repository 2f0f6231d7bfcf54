/* SPDX-License-Identifier: MIT */
/*
 * The data path of the null profile, which is for measuring what a program itself costs. A send
 * completes at once, and uses up a receive of its own queue pair if there is one. No data moves.
 * Like a real driver, it has a spin lock for each queue, and it never takes the model's lock unless
 * a completion queue is armed.
 */
#include <pthread.h>

#include "card.h"

#define CACHE_LINE 64

struct entry {
	uint64_t wr_id;
	uint32_t byte_len, qp_num;
	enum ibv_wc_opcode opcode;
};

struct ring {
	_Alignas(CACHE_LINE) pthread_spinlock_t lock;
	unsigned int head, tail, mask;
	bool armed;
	_Alignas(CACHE_LINE) struct entry entries[];
};

struct ring *null_ring_new(unsigned int size)
{
	unsigned int room = CACHE_LINE;
	struct ring *ring;

	while (room < size)
		room *= 2;
	ring = aligned_alloc(CACHE_LINE, sizeof(*ring) + room * sizeof(struct entry));
	require(ring, "out of memory");
	*ring = (struct ring){ .mask = room - 1 };
	pthread_spin_init(&ring->lock, PTHREAD_PROCESS_PRIVATE);
	return ring;
}

static void push(struct ring *ring, struct entry entry)
{
	require(ring->tail - ring->head <= ring->mask, "a queue has overrun");
	ring->entries[ring->tail++ & ring->mask] = entry;
}

static void echo(struct ibv_qp *qp, struct ring *cq, struct ring *rq, const struct ibv_send_wr *wr)
{
	uint32_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if (wr->send_flags & IBV_SEND_SIGNALED)
		push(cq, (struct entry){ wr->wr_id, 0, qp->qp_num, IBV_WC_SEND });
	if (wr->opcode == IBV_WR_SEND && rq->head != rq->tail)
		push(cq, (struct entry){ rq->entries[rq->head++ & rq->mask].wr_id, length,
					 qp->qp_num, IBV_WC_RECV });
}

static int null_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct ring *rq = receives_of((struct qp *)qp)->ring;
	struct cq *cq = (struct cq *)qp->send_cq;
	bool armed;

	pthread_spin_lock(&rq->lock);
	pthread_spin_lock(&cq->ring->lock);
	for (; wr; wr = wr->next)
		echo(qp, cq->ring, rq, wr);
	armed = cq->ring->armed;
	cq->ring->armed = false;
	pthread_spin_unlock(&cq->ring->lock);
	pthread_spin_unlock(&rq->lock);
	if (armed) {
		LOCKED;

		cq_fire(cq);
	}
	return 0;
}

static int add_receives(struct ring *rq, const struct ibv_recv_wr *wr)
{
	pthread_spin_lock(&rq->lock);
	for (; wr; wr = wr->next)
		push(rq, (struct entry){ .wr_id = wr->wr_id });
	pthread_spin_unlock(&rq->lock);
	return 0;
}

static int null_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return add_receives(((struct qp *)qp)->receives.ring, wr);
}

static int null_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return add_receives(((struct srq *)srq)->receives.ring, wr);
}

static int null_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	struct ring *ring = ((struct cq *)cq)->ring;
	int found = 0;

	pthread_spin_lock(&ring->lock);
	for (; found < count && ring->head != ring->tail; found++, wc++) {
		const struct entry *entry = &ring->entries[ring->head++ & ring->mask];

		wc->wr_id = entry->wr_id;
		wc->status = IBV_WC_SUCCESS;
		wc->opcode = entry->opcode;
		wc->byte_len = entry->byte_len;
		wc->qp_num = entry->qp_num;
		wc->wc_flags = 0;
	}
	pthread_spin_unlock(&ring->lock);
	return found;
}

static int null_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	struct ring *ring = ((struct cq *)cq)->ring;

	pthread_spin_lock(&ring->lock);
	ring->armed = true;
	pthread_spin_unlock(&ring->lock);
	return 0;
}

void null_install(struct ibv_context_ops *ops)
{
	ops->post_send = null_post_send;
	ops->post_recv = null_post_recv;
	ops->post_srq_recv = null_post_srq_recv;
	ops->poll_cq = null_poll_cq;
	ops->req_notify_cq = null_req_notify_cq;
}
