/* SPDX-License-Identifier: MIT */
/* Polling a completion queue, and reporting its completions to the core. */
#include <endian.h>

#include "verbs.h"

#define POLL_BATCH 64
#define UNNOTICED_FAILURES 64U

bool verbs_is_flushed(struct verbs_qp *pair)
{
	struct link *link = pair->link;
	bool flushed;

	lock(&link->lock);
	flushed = link->sq.active + link->rq.active == pair->written_off;
	unlock(&link->lock);
	return flushed && !verbs_has_own_requests(pair);
}

void verbs_check_flushed(struct verbs_qp *pair)
{
	assert_held(&pair->cq->worker->loop.lock);
	if (!timer_running(&pair->flush_timer) || !verbs_is_flushed(pair) ||
	    bounce_owes_messages(pair))
		return;
	timer_stop(&pair->flush_timer);
	bounce_stop(pair);
	link_closed(pair->link);
}

static unsigned int poll_bounce(struct poller *poller)
{
	struct verbs_qp *pair = container_of(poller, struct verbs_qp, bounce.poller);

	if (!pair->bounce.called)
		return 0;
	bounce_serve(pair);
	verbs_check_flushed(pair);
	return POLL_BUSY;
}

static bool arm_bounce(struct poller *poller)
{
	return !container_of(poller, struct bounce, poller)->called;
}

/* Devices number their queue pairs in sequence, so the low bits spread them well. */
static struct verbs_qp **bucket_of(struct verbs_cq *cq, uint32_t qp_num)
{
	assert_held(&cq->worker->loop.lock);
	return &cq->buckets[qp_num & cq->bucket_mask];
}

/* One that was just destroyed may still be listed with this number, so its entries go first. */
void verbs_track_qp(struct verbs_qp *pair)
{
	struct verbs_qp **bucket = bucket_of(pair->cq, pair->qp->qp_num);

	verbs_cq_drain(pair->cq);
	pair->bounce.poller = (struct poller){ .poll = poll_bounce, .arm = arm_bounce };
	pair->qp_num = pair->qp->qp_num;
	pair->next_in_bucket = *bucket;
	*bucket = pair;
}

void verbs_untrack_qp(struct verbs_qp *pair)
{
	struct verbs_qp **place = bucket_of(pair->cq, pair->qp_num);

	while (*place != pair)
		place = &(*place)->next_in_bucket;
	*place = pair->next_in_bucket;
}

/* A queue pair stays in the table until it is destroyed and the queue has been drained. */
static struct verbs_qp *find_qp(struct verbs_cq *cq, uint32_t qp_num)
{
	struct verbs_qp *pair = *bucket_of(cq, qp_num);

	while (pair->qp_num != qp_num)
		pair = pair->next_in_bucket;
	return pair;
}

static ALWAYS_INLINE bool has_immediate(const struct ibv_wc *wc)
{
	return wc->wc_flags & IBV_WC_WITH_IMM;
}

/* For a write with immediate data, byte_len counts bytes that are not in the receive's buffer. */
static ALWAYS_INLINE uint32_t bytes_received(const struct ibv_wc *wc)
{
	return wc->opcode == IBV_WC_RECV ? wc->byte_len : 0;
}

static ALWAYS_INLINE void note_received(struct request *req, const struct ibv_wc *wc)
{
	req->length = wc->byte_len;
	if (unlikely(has_immediate(wc))) {
		req->length = bytes_received(wc);
		request_set_imm(req, be32toh(wc->imm_data));
	}
}

/* Soft-RoCE gives vaguer statuses for a receive that is too small or cannot be written. */
static enum ibv_wc_status status_of(const struct ibv_wc *wc, bool receive)
{
	if (receive && (wc->status == IBV_WC_LOC_QP_OP_ERR || wc->status == IBV_WC_REM_INV_REQ_ERR))
		return IBV_WC_LOC_LEN_ERR;
	return wc->status;
}

/* A link is released under the poll lock, which the caller holds, so it outlasts a light unlock. */
static ALWAYS_INLINE void end_run_and_unlock(struct verbs_qp *pair, struct link *link)
{
	if (unlikely(link->broken)) {
		unlock(&link->lock);
		verbs_check_flushed(pair);
	} else {
		unlock_lightly(&link->lock);
	}
}

static COLD void complete_failed(const struct ibv_wc *wc)
{
	bool receive = (wc->wr_id & WR_KIND_MASK) == WR_RECV;
	struct verbs_qp *pair = wr_object(wc->wr_id);
	struct link *link = pair->link;
	struct request *req;

	if (!link) {
		pair->orphans -= pair->orphans > 0;
		return;
	}
	lock(&link->lock);
	pair->written_off++;
	req = receive ? link->rq.pending.head : link->sq.pending.head;
	if (req && !req->status)
		req->status = (uint8_t)status_of(wc, receive);
	verbs_fail_link_locked(pair, status_of(wc, receive), req);
	unlock(&link->lock);
	verbs_check_flushed(pair);
}

/* The core may be closing the SRQ meanwhile, so this is done under one hold of its lock. */
static COLD void complete_unwanted(struct verbs_srq *shared, uint64_t id)
{
	struct ticket *ticket;

	lock(&shared->core->lock);
	ticket = verbs_srq_ticket(shared, id);
	if (ticket)
		verbs_srq_post_again(shared, ticket);
	unlock(&shared->core->lock);
}

static COLD void complete_shared_badly(struct verbs_qp *pair, struct request *req,
				       const struct ibv_wc *wc)
{
	if (req && wc->status == IBV_WC_LOC_PROT_ERR)
		srq_condemn(req);
	if (req)
		link_return_shared_recv(pair->link, req);
	if (wc->status)
		verbs_fail_link(pair, status_of(wc, true));
	else
		link_fail(pair->link, EPROTO,
			  "the peer paused in mid-message until its shared receive was taken back");
}

/* This is for the shared receives that a run does not take, because something has gone wrong. */
static COLD void complete_shared_alone(struct verbs_qp *pair, const struct ibv_wc *wc)
{
	uint32_t imm = be32toh(wc->imm_data);
	struct request *req;

	if (unlikely(!pair->link)) {
		complete_unwanted(pair->shared, wc->wr_id);
		return;
	}
	pair->arrivals++;
	lock(&pair->shared->core->lock);
	req = verbs_srq_redeem(pair->shared, wc->wr_id);
	unlock(&pair->shared->core->lock);
	if (req && !wc->status)
		link_complete_recv(pair->link, req, bytes_received(wc),
				   has_immediate(wc) ? &imm : NULL);
	else
		complete_shared_badly(pair, req, wc);
}

/*
 * Add @wc to @run if it is a send of @pair's, or a message for it in a receive that is still valid.
 */
static bool add_to_shared_run(struct completions *run, struct verbs_qp *pair,
			      const struct ibv_wc *wc)
{
	struct request *req;

	if (wc->wr_id == wr_id(pair, WR_SEND)) {
		completions_add(run, &pair->link->sq);
		return true;
	}
	if ((wc->wr_id & WR_KIND_MASK) != WR_SHARED || wc->qp_num != pair->qp_num)
		return false;
	req = verbs_srq_redeem(pair->shared, wc->wr_id);
	if (unlikely(!req))
		return false;
	pair->arrivals++;
	/* Even if srq_revoke() has marked the receive since, the message was in before that. */
	req->status = IBV_WC_SUCCESS;
	note_received(req, wc);
	completions_add_shared(run, pair->shared->core, req);
	return true;
}

/*
 * Report the run of successes that begins at @wc, and return its end. The threads that post need
 * both of these locks, so they are taken once for the run and not for each message.
 */
static const struct ibv_wc *complete_shared_run(struct verbs_qp *pair, const struct ibv_wc *wc,
						const struct ibv_wc *end)
{
	struct link *link = pair->link;
	struct completions run;

	lock(&link->lock);
	if (likely(!link->closed)) {
		run = completions_begin(link);
		lock(&pair->shared->core->lock);
		while (wc < end && !wc->status && add_to_shared_run(&run, pair, wc))
			wc++;
		unlock(&pair->shared->core->lock);
		completions_end(&run, link);
	}
	end_run_and_unlock(pair, link);
	return wc;
}

static NOINLINE const struct ibv_wc *complete_shared(struct verbs_cq *cq, const struct ibv_wc *wc,
						     const struct ibv_wc *end)
{
	struct verbs_qp *pair = find_qp(cq, wc->qp_num);
	const struct ibv_wc *next = likely(pair->link) ? complete_shared_run(pair, wc, end) : wc;

	if (unlikely(next == wc))
		complete_shared_alone(pair, next++);
	return next;
}

/* These are the provider's own requests: a marker, a probe, or a receive of bounce.c. */
static NOINLINE void complete_own(const struct ibv_wc *wc, enum wr_kind kind)
{
	struct verbs_qp *pair = wr_object(wc->wr_id);
	uint32_t imm = be32toh(wc->imm_data);

	pair->marker_out &= kind != WR_MARKER;
	pair->probe_out &= kind != WR_PROBE;
	pair->bounce.out -= kind == WR_BOUNCE;
	if (!pair->link)
		return;
	if (wc->status)
		verbs_fail_link(pair, status_of(wc, kind == WR_BOUNCE));
	else if (kind == WR_BOUNCE)
		bounce_arrived(pair, bytes_received(wc), has_immediate(wc) ? &imm : NULL);
	else if (!pair->probe_answered_at)
		pair->probe_answered_at = now_ns();
	verbs_check_flushed(pair);
}

/* Report the run of successes that begins at @wc and belongs to one link, and return its end. */
static ALWAYS_INLINE const struct ibv_wc *complete_run(const struct ibv_wc *wc,
						       const struct ibv_wc *end)
{
	struct verbs_qp *pair = wr_object(wc->wr_id);
	struct link *link = pair->link;
	struct completions run;

	if (unlikely(!link)) {
		complete_failed(wc);
		return wc + 1;
	}
	lock(&link->lock);
	/* If the queue pair had to be reset, the core may have cancelled these requests already. */
	if (unlikely(link->closed)) {
		unlock(&link->lock);
		return wc + 1;
	}
	run = completions_begin(link);
	do {
		if (wc->wr_id == wr_id(pair, WR_SEND)) {
			completions_add(&run, &link->sq);
		} else if (wc->wr_id == wr_id(pair, WR_RECV)) {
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
	end_run_and_unlock(pair, link);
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
			wc = complete_shared(cq, wc, end);
		else if (kind > WR_RECV)
			complete_own(wc++, kind);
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
	verbs_poll(&verbs_qp_of(link)->cq->poller);
}

/*
 * irdma ends a poll at the flush of an empty queue, whatever lies behind that. So there a short
 * poll proves nothing, and nor does an empty one, for each queue that may have been flushed: those
 * that are closing, and some that have failed without our knowing yet.
 */
static unsigned int polls_in_doubt(const struct verbs_cq *cq)
{
	return cq->polls_short ? 2 * (cq->flushing + min(cq->poller.users, UNNOTICED_FAILURES)) : 0;
}

/* The loop is bounded, since other links may keep adding. */
bool verbs_cq_drain(struct verbs_cq *cq)
{
	unsigned int doubts = polls_in_doubt(cq);
	int taken = 0;

	while (taken <= cq->cq->cqe) {
		int count = cq_poll(cq);

		taken += max(count, 0);
		if (count < POLL_BATCH && !doubts--)
			break;
	}
	return taken;
}

uint64_t verbs_advance(struct link *link)
{
	verbs_cq_drain(verbs_qp_of(link)->cq);
	return 0;
}
