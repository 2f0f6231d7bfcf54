/* SPDX-License-Identifier: MIT */
/* Calling back: the one place where a finished request becomes a call of user code. */
#include "conn.h"
#include "shared.h"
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
	struct waiter *waiter = request_waiter(req);
	bool cancelled = req->status == IBV_WC_WR_FLUSH_ERR;

	if (waiter)
		waiter->err = cancelled ? conn->reason : status_to_errno(req->status);
	if (!cancelled && req->op == OP_RECV)
		conn->pub.stats.rx_err++;
	else if (!cancelled)
		conn->pub.stats.tx_err++;
}

/* conn, which is dropped for the callback. The slot is free by then, for it to post again. */
static ALWAYS_INLINE void call_back(struct conn *conn, struct request *req, ctx_callback_t callback,
				    enum ibv_wc_status status, bool receive)
{
	msk_data_t *data = req->data;
	void *arg = req->arg;

	/* Another worker may be finishing a send of the same descriptor. */
	WRITE_ONCE(data->status, status);
	if (!receive) {
		conn->sends_out--;
		queue_put_slot(&conn->sq, req);
	} else if (conn->shared) {
		shared_put_slot(conn->shared, req);
	} else {
		queue_put_slot(&conn->rq, req);
	}
	unlock(&conn->lock);
	if (callback)
		callback(&conn->pub, data, arg);
	lock(&conn->lock);
}

static void log_completion(struct conn *conn, const struct request *req)
{
	static const char *const names[] = {
		[OP_RECV] = "receive",
		[OP_SEND] = "send",
		[OP_WRITE] = "write",
		[OP_WRITE_IMM] = "write with immediate data",
		[OP_READ] = "read",
		[OP_FLUSH] = "flush",
		[OP_FETCH_ADD] = "fetch-and-add",
		[OP_COMPARE_SWAP] = "compare-and-swap",
	};

	conn_log(conn, req->op == OP_RECV ? MSK_DEBUG_RECV : MSK_DEBUG_SEND, "%s of %u bytes: %s",
		 names[req->op], req->length, msk_wc_status_str(req->status));
}

/* The status for the callback. A value that stands in its place is kept for msk_get_imm(). */
static enum ibv_wc_status take_status(struct conn *conn, struct request *req)
{
	if (req->status == STATUS_IMMEDIATE) {
		conn->imm = (uint32_t)req->remote.operand;
		conn->imm_serial = conn->pub.stats.rx_pkt + 1;
		req->status = IBV_WC_SUCCESS;
	}
	return req->status;
}

PUBLIC int msk_get_imm(msk_trans_t *trans, uint32_t *value)
{
	struct conn *conn = conn_of(trans);
	bool latest;

	if (!trans || !value)
		return EINVAL;
	lock(&conn->lock);
	latest = conn->imm_serial && conn->imm_serial == conn->pub.stats.rx_pkt;
	if (latest)
		*value = conn->imm;
	unlock(&conn->lock);
	return latest ? 0 : ENODATA;
}

/* Everything that the fast path leaves out: failures, immediate data, logging and timing. */
static COLD void deliver_slowly(struct conn *conn, struct request *req)
{
	bool timed = READ_ONCE(conn->pub.debug) & MSK_DEBUG_SPEED;
	uint64_t start = timed ? now_ns() : 0, called, end;
	enum ibv_wc_status status = take_status(conn, req);

	/* Nothing learns of a failure while the state still says connected. */
	if (status && conn_state(conn) == MSK_CONNECTED)
		conn_stop_posts(conn, MSK_CLOSING);
	log_completion(conn, req);
	if (status)
		account_failure(conn, req);
	else
		account_success(conn, req, req->op == OP_RECV);
	called = timed ? now_ns() : 0;
	call_back(conn, req, status ? req->err_callback : req->callback, status,
		  req->op == OP_RECV);
	end = timed ? now_ns() : 0;
	conn->pub.stats.nsec_callback += end - called;
	conn->pub.stats.nsec_compevent += end - start;
}

static ALWAYS_INLINE void deliver_success(struct conn *conn, struct request *req, bool receive)
{
	account_success(conn, req, receive);
	call_back(conn, req, req->callback, IBV_WC_SUCCESS, receive);
}

static ALWAYS_INLINE struct request *take_due(struct conn *conn)
{
	struct request *req = conn->done.head;

	if (req == conn->last_due) {
		conn->last_due = NULL;
		return fifo_pop(&conn->done);
	}
	/* It is not the last, so the tail stays. */
	assume(req);
	conn->done.head = req->next;
	return req;
}

/* Only what is done by now: a send that completes at once could otherwise chain for ever. */
static ALWAYS_INLINE void deliver(struct conn *conn, bool debug)
{
	conn->last_due = container_of(conn->done.tail, struct request, next);
	do {
		struct request *req = take_due(conn);

		if (debug || unlikely(req->status))
			deliver_slowly(conn, req);
		else if (req->op == OP_RECV)
			deliver_success(conn, req, true);
		else
			deliver_success(conn, req, false);
	} while (conn->last_due);
}

static ALWAYS_INLINE void send_held(struct conn *conn)
{
	if (conn->sq.unsent && likely(!conn->broken))
		conn->provider->send(conn);
}

void conn_serve(struct conn *conn)
{
	bool again = false;

	lock(&conn->lock);
	if (unlikely(conn->setting_up) && !notice_serve(conn))
		return;
	if (conn->done.head && unlikely(READ_ONCE(conn->pub.debug) & DEBUG_DELIVERY))
		deliver(conn, true);
	else if (conn->done.head)
		deliver(conn, false);
	send_held(conn);
	if (unlikely(conn->reason)) {
		if (!conn_end(conn))
			return;
		again = conn_end_due(conn);
	}
	conn_end_turn(conn, again || conn->done.head);
}

bool conn_serve_waits(struct conn *conn)
{
	struct request **link = &conn->done.head;
	bool busy = false;

	if (conn->phase < PHASE_RUNNING)
		return false;
	lock(&conn->lock);
	send_held(conn);
	if (conn->reason)
		busy = conn_end_quietly(conn);
	/* Other threads only append, so the position holds while the lock is dropped. */
	while (*link) {
		if (!request_waiter(*link)) {
			link = &(*link)->next;
			continue;
		}
		if (*link == conn->last_due)
			conn->last_due = NULL;
		deliver_slowly(conn, fifo_unlink(&conn->done, link));
		busy = true;
	}
	unlock(&conn->lock);
	return busy;
}
