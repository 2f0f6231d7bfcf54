/* SPDX-License-Identifier: MIT */
/*
 * The outbound stream carries this side's requests and its responses to the peer's reads. A turn of
 * writing makes a plan under the link lock, writes without the lock so that posting can go on, and
 * then takes the lock again to commit the frames that the carrier has taken.
 */
#include "batch.h"

/* One turn sends either these requests, or the first "count" responses. */
struct plan {
	int count;
	struct request *requests[BATCH_FRAMES];
};

static bool request_ready(const struct soft_tx *tx, const struct request *req, unsigned int ahead,
			  const struct queue *sq)
{
	if (!req || sq->active + ahead == sq->depth)
		return false;
	return req->op < OP_READ || req->stage || tx->reads_out < tx->max_reads;
}

static bool has_requests(const struct soft_link *sl)
{
	return request_ready(&sl->tx, sl->link->sq.unsent, 0, &sl->link->sq);
}

/* A read counts as asked from here on, since its response may come before this turn commits. */
static void plan_requests(struct soft_link *sl, struct plan *plan, int most)
{
	struct queue *sq = &sl->link->sq;
	struct request *req = sq->unsent;

	for (; plan->count < most && request_ready(&sl->tx, req, (unsigned int)plan->count, sq);
	     req = req->next) {
		if (req->op >= OP_READ && !req->stage) {
			req->stage = READ_ASKED;
			sl->tx.reads_out++;
		}
		plan->requests[plan->count++] = req;
	}
}

/* Messages are never interleaved. If requests and responses both wait, they take turns. */
static void make_plan(struct soft_link *sl, struct plan *plan)
{
	struct soft_tx *tx = &sl->tx;
	bool other_waits = tx->responding ? has_requests(sl) : tx->response_count;
	int most = BATCH_FRAMES;

	if (other_waits && tx->offset)
		most = 1;
	else if (other_waits)
		tx->responding = !tx->responding;
	plan->count = 0;
	if (tx->responding)
		plan->count = min((int)tx->response_count, most);
	else
		plan_requests(sl, plan, most);
	tx->responses_in_write = tx->responding ? (unsigned int)plan->count : 0;
}

static void fill_batch(const struct soft_tx *tx, const struct plan *plan, struct batch *batch)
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

static void commit_frame(struct soft_link *sl, struct frame_info info)
{
	struct soft_tx *tx = &sl->tx;
	const struct request *req;

	tx->offset += info.payload;
	if (!info.last)
		return;
	tx->offset = 0;
	if (tx->responding) {
		tx->msn[QUEUE_ATOMIC_RESPONSE] +=
			tx->responses[tx->response_head++ % RESPONSE_RING].atomic;
		tx->response_count--;
		return;
	}
	req = queue_take(&sl->link->sq);
	assume(req);
	if (req->op != OP_WRITE)
		tx->msn[req->op < OP_READ ? QUEUE_SEND : QUEUE_READ]++;
}

/* A send or a write is finished once the carrier has it, and a read once it has been answered. */
static bool oldest_is_finished(const struct queue *sq)
{
	const struct request *req = sq->pending.head;

	return sq->active && (req->op < OP_READ || req->stage == READ_ANSWERED);
}

void soft_retire(struct link *link)
{
	struct queue *sq = &link->sq;
	struct completions run;

	if (!oldest_is_finished(sq))
		return;
	run = completions_begin(link);
	do
		completions_add(&run, sq);
	while (oldest_is_finished(sq));
	completions_end(&run, link);
}

static int spill(struct soft_tx *tx, const struct batch *batch, uint32_t sent,
		 const struct batch_frame *frame)
{
	if (!soft_reset_spill(tx))
		return ENOMEM;
	batch_copy(batch, sent, frame->end, tx->spill);
	tx->spill_tail = frame->end - sent;
	tx->spilled = frame->info;
	return EAGAIN;
}

/* Set how many @whole frames and how many bytes were @sent. Returns 0 if that was everything. */
static int write_batch(struct soft_link *sl, struct batch *batch, int *whole, uint32_t *sent)
{
	ssize_t result;
	int count = 0;

	/* A batch is empty only if its first message's memory is no longer registered. */
	if (unlikely(!batch->frame_count))
		return EACCES;
	result = sl->carrier->ops->write(sl->carrier, batch->iov, batch->iov_count);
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
	return spill(&sl->tx, batch, *sent, &batch->frames[count]);
}

static int write_plan_drops_lock(struct soft_link *sl, const struct plan *plan)
{
	struct soft_tx *tx = &sl->tx;
	struct batch batch;
	uint32_t sent = 0;
	int whole = 0, err;

	tx->busy = true;
	unlock(&sl->link->lock);
	batch_init(&batch, sl);
	keys_hold(sl->keys);
	fill_batch(tx, plan, &batch);
	err = write_batch(sl, &batch, &whole, &sent);
	keys_release(sl->keys);
	lock(&sl->link->lock);
	tx->busy = false;
	tx->responses_in_write = 0;
	tx->bytes += sent;
	if (!tx->responding || has_requests(sl))
		tx->request_bytes = tx->bytes;
	for (int i = 0; i < whole; i++)
		commit_frame(sl, batch.frames[i].info);
	return err;
}

/* Returns 0 once the spill buffer is empty, and otherwise EAGAIN or the failure. */
static int flush_spill(struct soft_link *sl)
{
	struct soft_tx *tx = &sl->tx;
	ssize_t sent;

	if (likely(tx->spill_head == tx->spill_tail))
		return 0;
	sent = carrier_write(sl->carrier, tx->spill + tx->spill_head,
			     tx->spill_tail - tx->spill_head);
	if (sent < 0)
		return last_error();
	tx->bytes += (uint64_t)sent;
	tx->spill_head += (uint32_t)sent;
	if (tx->spill_head != tx->spill_tail)
		return EAGAIN;
	commit_frame(sl, tx->spilled);
	tx->spilled = (struct frame_info){ 0 };
	return 0;
}

int soft_flush_for_close(struct soft_link *sl)
{
	const struct segment terminate = {
		.opcode = RDMAP_TERMINATE, .last = true, .msn = 1, .size = sl->terminate_size
	};
	struct soft_tx *tx = &sl->tx;
	int err = tx->error ?: flush_spill(sl);

	soft_retire(sl->link);
	if (err || !sl->terminate_size)
		return err;
	/* The Terminate goes through the spill buffer, since it too may go out only in part. */
	if (!soft_reset_spill(tx))
		return ENOMEM;
	tx->spill_tail = (uint32_t)frame_encode(tx->spill, &terminate, sl->terminate, sl->crc);
	sl->terminate_size = 0;
	return flush_spill(sl);
}

static COLD void write_failed(struct soft_link *sl, int err)
{
	struct link *link = sl->link;

	if (err == EACCES) {
		if (!sl->tx.responding)
			link->sq.unsent->status = IBV_WC_LOC_PROT_ERR;
		soft_terminate(sl, sl->tx.responding ? FAULT_READ_KEY : FAULT_LOCAL, NULL, NULL);
		link_fail_locked(link, err, "memory was deregistered while it was being sent");
		return;
	}
	/* If the carrier is dead, reading finds that out after the messages that it holds. */
	sl->tx.error = err;
	if (err == ENOMEM || err == ENOBUFS || err == EFAULT)
		link_fail_locked(link, err, "sendmsg: %s", strerror(err));
}

void soft_send_drops_lock(struct link *link)
{
	struct soft_link *sl = link->priv;
	struct soft_tx *tx = &sl->tx;
	struct plan plan;
	int err;

	assert_held(&link->lock);
	if (tx->busy || tx->blocked || tx->gated || tx->error)
		return;
	err = flush_spill(sl);
	if (has_requests(sl))
		tx->request_bytes = tx->bytes;
	if (likely(!err)) {
		make_plan(sl, &plan);
		if (plan.count)
			err = write_plan_drops_lock(sl, &plan);
	}
	soft_retire(link);
	if (err == EAGAIN) {
		tx->blocked = true;
	} else if (unlikely(err)) {
		write_failed(sl, err);
	} else if (tx->response_count || has_requests(sl)) {
		soft_kick(sl);
	} else if (unlikely(tx->spill)) {
		free(tx->spill);
		tx->spill = NULL;
	}
	if (likely(!sl->closing))
		soft_update_events(sl);
}
