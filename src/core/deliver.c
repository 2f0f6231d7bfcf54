/* SPDX-License-Identifier: MIT */
/* This is the one place where a completed request, shared receives too, becomes a callback. */
#include "alarm.h"
#include "close.h"
#include "deliver.h"
#include "events.h"
#include "probes.h"
#include "retire.h"
#include "wait.h"

#define BATCH 64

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

static ALWAYS_INLINE void run_callback(struct conn *conn, ctx_callback_t callback, msk_data_t *data,
				       void *arg, enum ibv_wc_status status)
{
	assert_no_locks();
	/* Another worker may be finishing a send of the same descriptor. */
	WRITE_ONCE(data->status, status);
	if (callback) {
		callback(&conn->pub, data, arg);
		worker_after_callback(conn->link.worker);
	}
}

/* The request's slot is freed first, so that the callback can post again on a full queue. */
static void call_back_drops_lock(struct conn *conn, struct request *req, enum ibv_wc_status status)
{
	ctx_callback_t callback = status ? req->err_callback : req->callback;
	msk_data_t *data = req->data;
	void *arg = req->arg;

	retire_slot(conn, req);
	conn_unlock(conn);
	run_callback(conn, callback, data, arg, status);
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

/* This has all that a batch leaves out: failures, waits, chains, immediate data, log and timing. */
static NOINLINE void deliver_one_drops_lock(struct conn *conn, struct request *req)
{
	bool timed = READ_ONCE(conn->pub.debug) & MSK_DEBUG_SPEED;
	uint64_t start = timed ? now_ns() : 0, called, end;
	enum ibv_wc_status status = take_status(conn, req);

	/* No error callback may run while the state still says connected. */
	if (status && conn_state(conn) == MSK_CONNECTED)
		conn_stop_posts(conn, MSK_CLOSING);
	log_completion(conn, req);
	probe_completion(conn, &req->call);
	if (status)
		account_failure(conn, req);
	else
		retire_success(conn, req);
	called = timed ? now_ns() : 0;
	call_back_drops_lock(conn, req, status);
	end = timed ? now_ns() : 0;
	conn->pub.stats.nsec_callback += end - called;
	conn->pub.stats.nsec_compevent += end - start;
}

static ALWAYS_INLINE bool fits_batch(const struct request *req)
{
	return likely(!req->status && !req->alone);
}

/* What a batch has taken from one queue. The compiler can keep this in registers. */
struct taken {
	struct request **tail;
	unsigned int count;
};

static ALWAYS_INLINE void taken_add(struct taken *taken, struct request *req)
{
	*taken->tail = req;
	taken->tail = &req->next;
	taken->count++;
}

static ALWAYS_INLINE struct request *taken_last(struct taken taken)
{
	return container_of(taken.tail, struct request, next);
}

/* A shared queue has a lock of its own. The caller holds the link's. */
static ALWAYS_INLINE struct queue *lock_receives(struct link *link)
{
	if (!link->srq)
		return &link->rq;
	lock(&link->srq->lock);
	return &link->srq->queue;
}

static ALWAYS_INLINE void unlock_receives(struct link *link)
{
	if (link->srq)
		unlock(&link->srq->lock);
}

static ALWAYS_INLINE void retire_sends(struct conn *conn, struct request *first, struct taken sends)
{
	hand_take(&conn->sends_in_hand, &conn->link.sq, first, taken_last(sends), sends.count);
	conn->calling |= CALLING_SENDS;
	conn->sends_out -= sends.count;
}

static ALWAYS_INLINE void retire_receives(struct conn *conn, struct request *first,
					  struct taken receives)
{
	hand_take(&conn->receives_in_hand, lock_receives(&conn->link), first, taken_last(receives),
		  receives.count);
	unlock_receives(&conn->link);
	conn->calling |= CALLING_RECEIVES;
}

/* Turn the first of the requests that are due into @calls, free their slots, and return the end. */
static NOINLINE struct call *take_batch(struct conn *conn, struct call *calls)
{
	struct link *link = &conn->link;
	struct request *first_send = NULL, *first_receive = NULL;
	struct taken sends = { .tail = &first_send }, receives = { .tail = &first_receive };
	struct request *req = link->done.head, *stop = conn->last_due->next;
	struct call *call = calls;

	do {
		struct request *next = req->next;

		*call++ = req->call;
		prefetch_for_write(req->data);
		if (req->op == OP_RECV)
			taken_add(&receives, req);
		else
			taken_add(&sends, req);
		req = next;
	} while (req != stop && call < calls + BATCH && fits_batch(req));
	if (req == stop)
		conn->last_due = NULL;
	fifo_cut(&link->done, req);
	conn->calling = 0;
	if (first_send)
		retire_sends(conn, first_send, sends);
	if (first_receive)
		retire_receives(conn, first_receive, receives);
	return call;
}

static NOINLINE void wake_poster(struct conn *conn, enum op op)
{
	conn_lock(conn);
	if (op == OP_RECV) {
		hand_wake(&conn->receives_in_hand, lock_receives(&conn->link));
		unlock_receives(&conn->link);
	} else {
		hand_wake(&conn->sends_in_hand, &conn->link.sq);
	}
	conn_unlock(conn);
}

static ALWAYS_INLINE void begin_call(struct conn *conn, const struct call *call)
{
	uint32_t length = call->length;
	unsigned int sequence;

	if (call->op == OP_RECV) {
		call->data->size = length;
		sequence = stats_begin(conn);
		stats_count_receive(conn, length);
		stats_end(conn, sequence);
		if (hand_count_down(&conn->receives_in_hand))
			wake_poster(conn, OP_RECV);
	} else {
		sequence = stats_begin(conn);
		stats_count_send(conn, call);
		stats_end(conn, sequence);
		if (hand_count_down(&conn->sends_in_hand))
			wake_poster(conn, OP_SEND);
	}
	probe_completion(conn, call);
}

static ALWAYS_INLINE void end_batch(struct conn *conn)
{
	if (conn->calling & CALLING_SENDS)
		hand_drop(&conn->sends_in_hand, &conn->link.sq);
	if (conn->calling & CALLING_RECEIVES) {
		hand_drop(&conn->receives_in_hand, lock_receives(&conn->link));
		unlock_receives(&conn->link);
	}
}

/* One hold of the lock serves many callbacks, so threads that post seldom find it taken. */
static ALWAYS_INLINE void deliver_batch_drops_lock(struct conn *conn)
{
	struct call calls[BATCH];
	const struct call *call = calls, *end = take_batch(conn, calls);

	unlock_lightly(&conn->link.lock);
	do {
		begin_call(conn, call);
		run_callback(conn, call->callback, call->data, call->arg, IBV_WC_SUCCESS);
	} while (++call < end);
	conn_lock(conn);
	end_batch(conn);
}

/* A turn delivers only what is done at its start, or sends that complete at once could hog it. */
static ALWAYS_INLINE void deliver_due_drops_lock(struct conn *conn)
{
	bool debug = READ_ONCE(conn->pub.debug) & DEBUG_DELIVERY;
	struct fifo *done = &conn->link.done;

	conn->last_due = container_of(done->tail, struct request, next);
	do {
		if (likely(!debug) && fits_batch(done->head)) {
			deliver_batch_drops_lock(conn);
		} else {
			conn->calling = calling_bit(done->head->op);
			deliver_one_drops_lock(conn, unlink_done(conn, &done->head));
		}
	} while (conn->last_due);
	conn->calling = 0;
}

static NOINLINE void deliver_others_drops_lock(struct conn *conn)
{
	if (conn->due & DUE_EVENTS)
		events_deliver_drops_lock(conn);
	alarm_deliver_drops_lock(conn);
}

void deliver_turn_may_free(struct task *task)
{
	struct conn *conn = conn_of_task(task);
	struct link *link = &conn->link;

	conn_lock(conn);
	if (link->done.head)
		deliver_due_drops_lock(conn);
	if (unlikely(conn->due))
		deliver_others_drops_lock(conn);
	link_send_drops_lock(link);
	link->worker->outside_sends += conn->outside_sends;
	conn->outside_sends = 0;
	if (unlikely(conn->reason))
		close_resume_and_unlock_may_free(conn);
	else
		conn_end_turn_and_unlock(conn, link->done.head || conn->due);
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
	/* Other threads unlink only waits, so the place stays valid while the lock is off. */
	while (*place) {
		if (!request_is_wait(*place)) {
			place = &(*place)->next;
			continue;
		}
		deliver_one_drops_lock(conn, unlink_done(conn, place));
		busy = true;
	}
	conn_unlock(conn);
	return busy;
}
