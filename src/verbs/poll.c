/* SPDX-License-Identifier: MIT */
/* From completions to the core. */
#include <endian.h>

#include "verbs.h"

#define POLL_BATCH 32

static ALWAYS_INLINE void note_received(struct request *req, const struct ibv_wc *wc)
{
	if (likely(wc->opcode == IBV_WC_RECV))
		req->length = wc->byte_len;
	else
		request_set_imm(req, be32toh(wc->imm_data));
}

/* Soft-RoCE has only vaguer words for a receive that is too small, or cannot be written. */
static enum ibv_wc_status status_of(const struct ibv_wc *wc, bool receive)
{
	if (receive && (wc->status == IBV_WC_LOC_QP_OP_ERR || wc->status == IBV_WC_REM_INV_REQ_ERR))
		return IBV_WC_LOC_LEN_ERR;
	return wc->status;
}

/* conn. No CM event follows when a queue pair fails, so this is what ends the connection. */
static void fail_link(struct conn *conn, enum ibv_wc_status status)
{
	if (status == IBV_WC_WR_FLUSH_ERR)
		conn_fail(conn, ECONNRESET, "the peer closed the connection, or broke its rules");
	else if (status == IBV_WC_RETRY_EXC_ERR)
		conn_fail(conn, ETIMEDOUT, "the peer has stopped answering");
	else if (status == IBV_WC_LOC_LEN_ERR)
		conn_fail(conn, EMSGSIZE,
			  "a message is larger than its receive, or that is not writable");
	else
		conn_fail(conn, status_to_errno(status), "%s (%s)", ibv_wc_status_str(status),
			  msk_wc_status_str(status));
}

static COLD void complete_failed(const struct ibv_wc *wc)
{
	bool receive = (wc->wr_id & WR_KIND_MASK) == WR_RECV;
	struct conn *conn = wr_object(wc->wr_id);
	struct verbs_link *link = conn->link;
	struct request *req;

	lock(&conn->lock);
	link->written_off++;
	req = receive ? conn->rq.pending.head : conn->sq.pending.head;
	if (req && !req->status)
		req->status = (uint8_t)status_of(wc, receive);
	fail_link(conn, status_of(wc, receive));
	unlock(&conn->lock);
	verbs_check_flushed(link);
}

static void complete_shared(struct verbs_cq *cq, const struct ibv_wc *wc)
{
	/* A link stays in the table until its queue pair is gone and the queue has been drained. */
	struct conn *conn = verbs_cq_find_shared(cq, wc->qp_num)->conn;

	if (likely(!wc->status)) {
		uint32_t imm = be32toh(wc->imm_data);

		shared_complete(conn, wr_object(wc->wr_id), wc->byte_len,
				wc->opcode == IBV_WC_RECV ? NULL : &imm);
		return;
	}
	shared_return(conn, wr_object(wc->wr_id));
	lock(&conn->lock);
	fail_link(conn, status_of(wc, true));
	unlock(&conn->lock);
}

static COLD void complete_marker(struct conn *conn)
{
	struct verbs_link *link = conn->link;

	link->marker_out = false;
	verbs_check_flushed(link);
}

static COLD void complete_probe(const struct ibv_wc *wc)
{
	struct conn *conn = wr_object(wc->wr_id);
	struct verbs_link *link = conn->link;

	link->probe_out = false;
	if (wc->status) {
		lock(&conn->lock);
		fail_link(conn, wc->status);
		unlock(&conn->lock);
	}
	verbs_check_flushed(link);
}

/* Take the run of successes that begins at @wc and belongs to one connection; return its end. */
static ALWAYS_INLINE const struct ibv_wc *complete_run(const struct ibv_wc *wc,
						       const struct ibv_wc *end)
{
	struct conn *conn = wr_object(wc->wr_id);
	struct fifo done;

	lock(&conn->lock);
	/* The queue pair was reset, and its requests cancelled. */
	if (unlikely(conn->phase >= PHASE_FLUSHING)) {
		unlock(&conn->lock);
		return wc + 1;
	}
	/* Through a copy, the tail stays in a register. */
	done.tail = conn->done.tail;
	do {
		if (wc->wr_id == wr_id(conn, WR_SEND)) {
			fifo_push(&done, queue_finish(&conn->sq));
		} else if (wc->wr_id == wr_id(conn, WR_RECV)) {
			note_received(conn->rq.pending.head, wc);
			fifo_push(&done, queue_finish(&conn->rq));
			queue_note_left(&conn->rq, conn->rq.active);
		} else {
			break;
		}
	} while (++wc < end && !wc->status);
	conn->done.tail = done.tail;

	if (unlikely(conn->rq.unsent) && !conn->broken)
		verbs_recv_all(conn);
	conn_schedule(conn);
	if (unlikely(conn->broken)) {
		unlock(&conn->lock);
		verbs_check_flushed(conn->link);
	} else {
		unlock(&conn->lock);
	}
	return wc;
}

static ALWAYS_INLINE int cq_poll(struct verbs_cq *cq)
{
	struct ibv_wc batch[POLL_BATCH];
	int count = ibv_poll_cq(cq->cq, POLL_BATCH, batch);
	const struct ibv_wc *wc = batch, *end = batch + max(count, 0);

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

bool verbs_poll(struct worker *worker)
{
	bool busy = false;

	for (struct verbs_cq *cq = worker->priv; cq; cq = cq->next)
		busy |= cq_poll(cq) > 0;
	return busy;
}

/* Take all that is in the queue now; others' completions may keep coming. */
void verbs_cq_drain(struct verbs_cq *cq)
{
	for (int taken = 0; taken <= cq->cq->cqe && cq_poll(cq) == POLL_BATCH; taken += POLL_BATCH)
		;
}

uint64_t verbs_advance(struct conn *conn)
{
	verbs_cq_drain(((struct verbs_link *)conn->link)->cq);
	return 0;
}
