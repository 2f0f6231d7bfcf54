/* SPDX-License-Identifier: MIT */
/* This is the one place where a completed request, shared receives too, becomes a callback. */
#include "close.h"
#include "deliver.h"
#include "events.h"
#include "provider/srq.h"
#include "wait.h"

#define DEBUG_DELIVERY (MSK_DEBUG_SEND | MSK_DEBUG_RECV | MSK_DEBUG_SPEED)

static ALWAYS_INLINE void set_received_sizes(const struct request *req)
{
	msk_data_t *data = req->data;
	uint32_t left = req->length;

	for (int i = 1; unlikely(i < req->num_sge); i++) {
		data->size = min(left, req->sge[i - 1].length);
		left -= data->size;
		data = data->next;
	}
	data->size = left;
}

static ALWAYS_INLINE void account_success(struct conn *conn, const struct request *req,
					  bool receive)
{
	struct msk_stats *stats = &conn->pub.stats;

	if (receive) {
		set_received_sizes(req);
		stats->rx_pkt++;
		stats->rx_bytes += req->length;
	} else {
		stats->tx_pkt++;
		stats->tx_bytes += req->length;
	}
}

static void account_failure(struct conn *conn, struct request *req)
{
	int err;

	if (conn->phase == PHASE_RELEASED) {
		/* It was left in an SRQ, so this transport's own reason does not apply. */
		err = ECANCELED;
	} else if (req->status == IBV_WC_WR_FLUSH_ERR) {
		err = conn->reason;
	} else {
		err = status_to_errno(req->status);
		conn->pub.stats.rx_err += req->op == OP_RECV;
		conn->pub.stats.tx_err += req->op != OP_RECV;
	}
	if (request_is_wait(req))
		waiter_set_error(req, err);
}

/* The request's slot is freed first, so that the callback can post again on a full queue. */
static ALWAYS_INLINE void call_back_drops_lock(struct conn *conn, struct request *req,
					       ctx_callback_t callback, enum ibv_wc_status status,
					       bool receive)
{
	msk_data_t *data = req->data;
	void *arg = req->arg;

	/* Another worker may be finishing a send of the same descriptor. */
	WRITE_ONCE(data->status, status);
	if (!receive) {
		conn->sends_out--;
		queue_put_slot(&conn->link.sq, req);
	} else if (req->recv.srq) {
		srq_put_slot(req);
	} else {
		queue_put_slot(&conn->link.rq, req);
	}
	conn_unlock(conn);
	assert_no_locks();
	if (callback) {
		callback(&conn->pub, data, arg);
		worker_after_callback(conn->link.worker);
	}
	conn_lock(conn);
}

static void log_completion(struct conn *conn, const struct request *req)
{
	link_log(&conn->link, req->op == OP_RECV ? MSK_DEBUG_RECV : MSK_DEBUG_SEND,
		 "%s of %u bytes: %s", op_name(req->op), req->length,
		 msk_wc_status_str(req->status));
}

/* Return the status for the callback, after putting any immediate data aside for msk_get_imm(). */
static enum ibv_wc_status take_status(struct conn *conn, struct request *req)
{
	if (req->status == STATUS_IMMEDIATE) {
		conn->imm = req->recv.imm;
		conn->imm_serial = conn->pub.stats.rx_pkt + 1;
		req->status = IBV_WC_SUCCESS;
	}
	return req->status;
}

/* The slow path has all that the fast one leaves out: failures, immediate data, log and timing. */
static COLD void deliver_slow_drops_lock(struct conn *conn, struct request *req)
{
	bool timed = READ_ONCE(conn->pub.debug) & MSK_DEBUG_SPEED;
	uint64_t start = timed ? now_ns() : 0, called, end;
	enum ibv_wc_status status = take_status(conn, req);

	/* No error callback may run while the state still says connected. */
	if (status && conn_state(conn) == MSK_CONNECTED)
		conn_stop_posts(conn, MSK_CLOSING);
	log_completion(conn, req);
	if (status)
		account_failure(conn, req);
	else
		account_success(conn, req, req->op == OP_RECV);
	called = timed ? now_ns() : 0;
	call_back_drops_lock(conn, req, status ? req->err_callback : req->callback, status,
			     req->op == OP_RECV);
	end = timed ? now_ns() : 0;
	conn->pub.stats.nsec_callback += end - called;
	conn->pub.stats.nsec_compevent += end - start;
}

static ALWAYS_INLINE void deliver_fast_drops_lock(struct conn *conn, struct request *req,
						  bool receive)
{
	account_success(conn, req, receive);
	call_back_drops_lock(conn, req, req->callback, IBV_WC_SUCCESS, receive);
}

static ALWAYS_INLINE struct request *take_due(struct conn *conn)
{
	struct fifo *done = &conn->link.done;
	struct request *req = done->head;

	if (req == conn->last_due) {
		conn->last_due = NULL;
		return fifo_pop(done);
	}
	/* More requests follow this one, so the list's tail needs no check. */
	assume(req);
	done->head = req->next;
	return req;
}

/* A turn delivers only what is done at its start, or sends that complete at once could hog it. */
static ALWAYS_INLINE void deliver_due_drops_lock(struct conn *conn, bool debug)
{
	conn->last_due = container_of(conn->link.done.tail, struct request, next);
	do {
		struct request *req = take_due(conn);

		if (debug || unlikely(req->status))
			deliver_slow_drops_lock(conn, req);
		else if (req->op == OP_RECV)
			deliver_fast_drops_lock(conn, req, true);
		else
			deliver_fast_drops_lock(conn, req, false);
	} while (conn->last_due);
}

void deliver_turn_may_free(struct task *task)
{
	struct conn *conn = conn_of_task(task);
	struct link *link = &conn->link;

	conn_lock(conn);
	if (link->done.head && unlikely(READ_ONCE(conn->pub.debug) & DEBUG_DELIVERY))
		deliver_due_drops_lock(conn, true);
	else if (link->done.head)
		deliver_due_drops_lock(conn, false);
	if (unlikely(conn->events))
		events_deliver_drops_lock(conn);
	link_send_drops_lock(link);
	if (unlikely(conn->reason))
		close_resume_and_unlock_may_free(conn);
	else
		conn_end_turn_and_unlock(conn, link->done.head || conn->events);
}

/* Only the requests of msk_wait_*() are delivered here, since their callbacks are the library's. */
bool deliver_nested(struct task *task)
{
	struct conn *conn = conn_of_task(task);
	struct request **place = &conn->link.done.head;
	bool busy = false;

	if (conn->phase < PHASE_RUNNING)
		return false;
	conn_lock(conn);
	link_send_drops_lock(&conn->link);
	if (conn->reason)
		busy = close_resume_nested_drops_lock(conn);
	/* Other threads only append to the list, so the place stays valid while the lock is off. */
	while (*place) {
		if (!request_is_wait(*place)) {
			place = &(*place)->next;
			continue;
		}
		if (*place == conn->last_due)
			conn->last_due = NULL;
		deliver_slow_drops_lock(conn, fifo_unlink(&conn->link.done, place));
		busy = true;
	}
	conn_unlock(conn);
	return busy;
}
