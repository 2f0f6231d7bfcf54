/* SPDX-License-Identifier: MIT */
/* Polling a completion queue, and reporting its completions to the core. */
#include <endian.h>

#include "verbs.h"

#define POLL_BATCH 64

/* Devices number their queue pairs in sequence, so the low bits spread them well. */
static struct verbs_link **slot_of(struct verbs_cq *cq, uint32_t qp_num)
{
	struct verbs_link **slot = &cq->buckets[qp_num & cq->bucket_mask];

	assert_held(&cq->worker->loop.lock);
	while (*slot && (*slot)->qp_num != qp_num)
		slot = &(*slot)->next_in_bucket;
	return slot;
}

void verbs_track_qp(struct verbs_link *vl)
{
	vl->qp_num = vl->qp->qp_num;
	*slot_of(vl->cq, vl->qp_num) = vl;
}

void verbs_untrack_qp(struct verbs_link *vl)
{
	*slot_of(vl->cq, vl->qp_num) = vl->next_in_bucket;
}

void verbs_check_flushed(struct verbs_link *vl)
{
	struct link *link = vl->link;
	bool flushed;

	assert_poll_held(link);
	if (!timer_running(&vl->flush_timer) || vl->marker_out || vl->probe_out)
		return;
	lock(&link->lock);
	flushed = link->sq.active + link->rq.active == vl->written_off;
	unlock(&link->lock);
	if (flushed) {
		timer_stop(&vl->flush_timer);
		link_closed(link);
	}
}

static ALWAYS_INLINE void note_received(struct request *req, const struct ibv_wc *wc)
{
	if (likely(wc->opcode == IBV_WC_RECV))
		req->length = wc->byte_len;
	else
		request_set_imm(req, be32toh(wc->imm_data));
}

/* Soft-RoCE gives vaguer statuses for a receive that is too small or cannot be written. */
static enum ibv_wc_status status_of(const struct ibv_wc *wc, bool receive)
{
	if (receive && (wc->status == IBV_WC_LOC_QP_OP_ERR || wc->status == IBV_WC_REM_INV_REQ_ERR))
		return IBV_WC_LOC_LEN_ERR;
	return wc->status;
}

/* No CM event follows when a queue pair fails, so a failed completion must end the connection. */
static void fail_link(struct link *link, enum ibv_wc_status status)
{
	if (status == IBV_WC_WR_FLUSH_ERR)
		link_fail_locked(link, ECONNRESET,
				 "the peer closed the connection, or broke its rules");
	else if (status == IBV_WC_RETRY_EXC_ERR)
		link_fail_locked(link, ETIMEDOUT, "the peer has stopped answering");
	else if (status == IBV_WC_LOC_LEN_ERR)
		link_fail_locked(link, EMSGSIZE,
				 "a message is larger than its receive, or that is not writable");
	else
		link_fail_locked(link, status_to_errno(status), "%s (%s)",
				 ibv_wc_status_str(status), msk_wc_status_str(status));
}

static COLD void complete_failed(const struct ibv_wc *wc)
{
	bool receive = (wc->wr_id & WR_KIND_MASK) == WR_RECV;
	struct link *link = wr_object(wc->wr_id);
	struct verbs_link *vl = link->priv;
	struct request *req;

	lock(&link->lock);
	vl->written_off++;
	req = receive ? link->rq.pending.head : link->sq.pending.head;
	if (req && !req->status)
		req->status = (uint8_t)status_of(wc, receive);
	fail_link(link, status_of(wc, receive));
	unlock(&link->lock);
	verbs_check_flushed(vl);
}

static void complete_shared(struct verbs_cq *cq, const struct ibv_wc *wc)
{
	/* A link stays in the table until its queue pair is gone and the queue has been drained. */
	struct verbs_link *vl = *slot_of(cq, wc->qp_num);
	struct link *link;

	assume(vl);
	link = vl->link;
	if (likely(!wc->status)) {
		uint32_t imm = be32toh(wc->imm_data);

		link_complete_recv(link, wr_object(wc->wr_id), wc->byte_len,
				   wc->opcode == IBV_WC_RECV ? NULL : &imm);
		return;
	}
	if (wc->status == IBV_WC_LOC_PROT_ERR)
		srq_condemn(wr_object(wc->wr_id));
	link_return_shared_recv(link, wr_object(wc->wr_id));
	lock(&link->lock);
	fail_link(link, status_of(wc, true));
	unlock(&link->lock);
}

static COLD void complete_marker(struct link *link)
{
	struct verbs_link *vl = link->priv;

	vl->marker_out = false;
	verbs_check_flushed(vl);
}

static COLD void complete_probe(const struct ibv_wc *wc)
{
	struct link *link = wr_object(wc->wr_id);
	struct verbs_link *vl = link->priv;

	vl->probe_out = false;
	if (wc->status) {
		lock(&link->lock);
		fail_link(link, wc->status);
		unlock(&link->lock);
	}
	verbs_check_flushed(vl);
}

/* Report the run of successes that begins at @wc and belongs to one link, and return its end. */
static ALWAYS_INLINE const struct ibv_wc *complete_run(const struct ibv_wc *wc,
						       const struct ibv_wc *end)
{
	struct link *link = wr_object(wc->wr_id);
	struct completions run;

	lock(&link->lock);
	/* If the queue pair had to be reset, the core may have cancelled these requests already. */
	if (unlikely(link->closed)) {
		unlock(&link->lock);
		return wc + 1;
	}
	run = completions_begin(link);
	do {
		if (wc->wr_id == wr_id(link, WR_SEND)) {
			completions_add(&run, &link->sq);
		} else if (wc->wr_id == wr_id(link, WR_RECV)) {
			note_received(link->rq.pending.head, wc);
			completions_add(&run, &link->rq);
			queue_note_left(&link->rq, link->rq.active);
		} else {
			break;
		}
	} while (++wc < end && !wc->status);
	completions_end(&run, link);

	if (unlikely(link->rq.unsent) && !link->broken)
		verbs_recv_all(link);
	if (unlikely(link->broken)) {
		unlock(&link->lock);
		verbs_check_flushed(link->priv);
	} else {
		unlock(&link->lock);
	}
	return wc;
}

static ALWAYS_INLINE int cq_poll(struct verbs_cq *cq)
{
	struct ibv_wc batch[POLL_BATCH];
	int count = ibv_poll_cq(cq->cq, POLL_BATCH, batch);
	const struct ibv_wc *wc = batch, *end = batch + max(count, 0);

	assert_held(&cq->worker->loop.lock);
	while (wc < end) {
		enum wr_kind kind = wc->wr_id & WR_KIND_MASK;

		if (likely(kind <= WR_RECV && !wc->status))
			wc = complete_run(wc, end);
		else if (kind == WR_SHARED)
			complete_shared(cq, wc++);
		else if (kind == WR_MARKER)
			complete_marker(wr_object(wc++->wr_id));
		else if (kind == WR_PROBE)
			complete_probe(wc++);
		else
			complete_failed(wc++);
	}
	return count;
}

unsigned int verbs_poll(struct poller *poller)
{
	return cq_poll(container_of(poller, struct verbs_cq, poller)) > 0 ? POLL_BUSY : 0;
}

void verbs_poll_link(struct link *link)
{
	verbs_poll(&((struct verbs_link *)link->priv)->cq->poller);
}

/* Take all that is in the queue now. The loop is bounded, since other links may keep adding. */
void verbs_cq_drain(struct verbs_cq *cq)
{
	for (int taken = 0; taken <= cq->cq->cqe && cq_poll(cq) == POLL_BATCH; taken += POLL_BATCH)
		;
}

uint64_t verbs_advance(struct link *link)
{
	verbs_cq_drain(((struct verbs_link *)link->priv)->cq);
	return 0;
}
