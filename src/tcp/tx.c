/* SPDX-License-Identifier: MIT */
/*
 * The outbound stream: our own requests, and the responses to the peer's reads. A turn plans under
 * the conn lock, writes without it, so that posting goes on meanwhile, and then commits the frames
 * that the socket has taken.
 */
#include <sys/socket.h>

#include "batch.h"

/* The messages of one turn, all of one kind. */
struct plan {
	int count;
	struct request *requests[BATCH_FRAMES];
};

static bool request_ready(const struct tcp_tx *tx, const struct request *req, unsigned int ahead,
			  const struct queue *sq)
{
	if (!req || sq->active + ahead == sq->depth)
		return false;
	return req->op < OP_READ || req->stage || tx->reads_out < tx->max_reads;
}

static bool has_requests(const struct tcp_link *link)
{
	return request_ready(&link->tx, link->conn->sq.unsent, 0, &link->conn->sq);
}

/* A read counts as asked from now: its response may be in before this turn has committed. */
static void plan_requests(struct tcp_link *link, struct plan *plan, int most)
{
	struct queue *sq = &link->conn->sq;
	struct request *req = sq->unsent;

	for (; plan->count < most && request_ready(&link->tx, req, (unsigned int)plan->count, sq);
	     req = req->next) {
		if (req->op >= OP_READ && !req->stage) {
			req->stage = READ_ASKED;
			link->tx.reads_out++;
		}
		plan->requests[plan->count++] = req;
	}
}

/* Messages are not interleaved. While both kinds are waiting, they take turns between messages. */
static void make_plan(struct tcp_link *link, struct plan *plan)
{
	struct tcp_tx *tx = &link->tx;
	bool other_waits = tx->responding ? has_requests(link) : tx->response_count;
	int most = BATCH_FRAMES;

	if (other_waits && tx->offset)
		most = 1;
	else if (other_waits)
		tx->responding = !tx->responding;
	plan->count = 0;
	if (tx->responding)
		plan->count = min((int)tx->response_count, most);
	else
		plan_requests(link, plan, most);
	tx->responses_in_hand = tx->responding ? (unsigned int)plan->count : 0;
}

static void fill_batch(const struct tcp_tx *tx, const struct plan *plan, struct batch *batch)
{
	enum batch_result result = BATCH_ADDED;
	uint32_t msn[QUEUE_COUNT], offset = tx->offset;

	memcpy(msn, tx->msn, sizeof(msn));
	for (int i = 0; i < plan->count && result == BATCH_ADDED; i++, offset = 0) {
		unsigned int slot = (tx->response_head + (unsigned int)i) % RESPONSE_RING;

		if (tx->responding)
			result = batch_add_response(batch, &tx->responses[slot], offset, msn);
		else
			result = batch_add_request(batch, plan->requests[i], offset, msn);
	}
}

static void commit_frame(struct tcp_link *link, struct frame_note note)
{
	struct tcp_tx *tx = &link->tx;
	const struct request *req;

	tx->offset += note.payload;
	if (!note.last)
		return;
	tx->offset = 0;
	if (tx->responding) {
		tx->msn[QUEUE_ATOMIC_RESPONSE] +=
			tx->responses[tx->response_head++ % RESPONSE_RING].atomic;
		tx->response_count--;
		return;
	}
	req = queue_take(&link->conn->sq);
	assume(req);
	if (req->op != OP_WRITE)
		tx->msn[req->op < OP_READ ? QUEUE_SEND : QUEUE_READ]++;
}

void tcp_retire(struct conn *conn)
{
	struct queue *sq = &conn->sq;
	unsigned int active = sq->active;

	while (sq->active &&
	       (sq->pending.head->op < OP_READ || sq->pending.head->stage == READ_ANSWERED))
		conn_complete(conn, sq);
	if (sq->active != active)
		conn_schedule(conn);
}

static int spill(struct tcp_tx *tx, const struct batch *batch, uint32_t sent,
		 const struct batch_frame *frame)
{
	if (!tcp_spill_space(tx))
		return ENOMEM;
	batch_copy(batch, sent, frame->end, tx->spill);
	tx->spill_tail = frame->end - sent;
	tx->spilled = frame->note;
	return EAGAIN;
}

/* Without the conn lock. *@whole frames and *@sent bytes went out; 0 if that is all of them. */
static int write_batch(struct tcp_link *link, struct batch *batch, int *whole, uint32_t *sent)
{
	ssize_t result;
	int count = 0;

	/* Only memory out of reach leaves a batch empty. */
	if (unlikely(!batch->frame_count))
		return EACCES;
	result = batch_send(batch, link->watch.fd);
	if (result < 0)
		return last_error();
	*sent = (uint32_t)result;
	if (likely(*sent == batch->bytes)) {
		*whole = batch->frame_count;
		return 0;
	}
	while (batch->frames[count].end <= *sent)
		count++;
	*whole = count;
	if (*sent == (count ? batch->frames[count - 1].end : 0))
		return EAGAIN;
	return spill(&link->tx, batch, *sent, &batch->frames[count]);
}

static int write_plan(struct tcp_link *link, const struct plan *plan)
{
	struct tcp_tx *tx = &link->tx;
	struct batch batch;
	uint32_t sent = 0;
	int whole = 0, err;

	tx->busy = true;
	unlock(&link->conn->lock);
	batch_init(&batch, link);
	keys_hold(link->keys);
	fill_batch(tx, plan, &batch);
	err = write_batch(link, &batch, &whole, &sent);
	keys_release(link->keys);
	lock(&link->conn->lock);
	tx->busy = false;
	tx->responses_in_hand = 0;
	tx->bytes += sent;
	if (!tx->responding || has_requests(link))
		tx->own_bytes = tx->bytes;
	for (int i = 0; i < whole; i++)
		commit_frame(link, batch.frames[i].note);
	return err;
}

int tcp_flush_spill(struct tcp_link *link)
{
	struct tcp_tx *tx = &link->tx;
	ssize_t sent;

	if (likely(tx->spill_head == tx->spill_tail))
		return 0;
	sent = send(link->watch.fd, tx->spill + tx->spill_head, tx->spill_tail - tx->spill_head,
		    MSG_NOSIGNAL);
	if (sent < 0)
		return last_error();
	tx->bytes += (uint64_t)sent;
	tx->spill_head += (uint32_t)sent;
	if (tx->spill_head != tx->spill_tail)
		return EAGAIN;
	commit_frame(link, tx->spilled);
	tx->spilled = (struct frame_note){ 0 };
	return 0;
}

static COLD void write_failed(struct tcp_link *link, int err)
{
	struct conn *conn = link->conn;

	if (err == EACCES) {
		if (!link->tx.responding)
			conn->sq.unsent->status = IBV_WC_LOC_PROT_ERR;
		tcp_terminate(link, link->tx.responding ? FAULT_READ_KEY : FAULT_LOCAL, NULL, NULL);
		conn_fail(conn, err, "memory was deregistered while it was being sent");
		return;
	}
	/* If the socket is dead, reading will find that out, after the messages that it holds. */
	link->tx.error = err;
	if (err == ENOMEM || err == ENOBUFS || err == EFAULT)
		conn_fail(conn, err, "sendmsg: %s", strerror(err));
}

void tcp_send(struct conn *conn)
{
	struct tcp_link *link = conn->link;
	struct tcp_tx *tx = &link->tx;
	struct plan plan;
	int err;

	if (tx->busy || tx->blocked || tx->gated || tx->error)
		return;
	err = tcp_flush_spill(link);
	if (has_requests(link))
		tx->own_bytes = tx->bytes;
	if (likely(!err)) {
		make_plan(link, &plan);
		if (plan.count)
			err = write_plan(link, &plan);
	}
	tcp_retire(conn);
	if (err == EAGAIN) {
		tx->blocked = true;
	} else if (unlikely(err)) {
		write_failed(link, err);
	} else if (tx->response_count || has_requests(link)) {
		tcp_kick(link);
	} else if (unlikely(tx->spill)) {
		free(tx->spill);
		tx->spill = NULL;
	}
	if (likely(!link->closing))
		tcp_update_events(link);
}
