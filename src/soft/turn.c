/* SPDX-License-Identifier: MIT */
/*
 * The outbound stream carries this side's requests and its responses to the peer's reads. A turn of
 * writing makes a plan under the link lock, writes without the lock so that posting can go on, and
 * then takes the lock again to commit the frames that the carrier has taken.
 */
#include "batch.h"

/* A read counts as asked from here on, since its response may come before this turn commits. */
static void plan_requests(struct soft_link *sl, struct batch *batch, int most)
{
	struct request *req = sl->link->sq.unsent;

	for (; batch->planned < most && soft_request_ready(sl, req, (unsigned int)batch->planned);
	     req = req->next) {
		if (req->op >= OP_READ && !req->stage) {
			req->stage = READ_ASKED;
			sl->tx.reads_out++;
		}
		batch->requests[batch->planned++] = req;
	}
}

/* Messages are never interleaved. If requests and responses both wait, they take turns. */
static void make_plan(struct soft_link *sl, struct batch *batch)
{
	struct soft_tx *tx = &sl->tx;
	bool other_waits = tx->responding ? soft_has_requests(sl) : tx->response_count;
	int most = BATCH_FRAMES;

	if (other_waits && tx->offset)
		most = 1;
	else if (other_waits)
		tx->responding = !tx->responding;
	if (tx->responding)
		batch->planned = min((int)tx->response_count, most);
	else
		plan_requests(sl, batch, most);
	tx->responses_in_write = tx->responding ? (unsigned int)batch->planned : 0;
}

static void fill_batch(const struct soft_tx *tx, struct batch *batch)
{
	enum batch_result result = BATCH_ADDED;
	uint32_t msn[QUEUE_COUNT], offset = tx->offset;

	memcpy(msn, tx->msn, sizeof(msn));
	for (int i = 0; i < batch->planned && result == BATCH_ADDED; i++, offset = 0) {
		unsigned int slot = (tx->response_head + (unsigned int)i) % RESPONSE_RING;

		if (tx->responding)
			result = batch_add_response(batch, &tx->responses[slot], offset, msn);
		else
			result = batch_add_request(batch, batch->requests[i], offset, msn);
	}
}

/* The frame ends at byte @end of the stream. */
static void commit_frame(struct soft_link *sl, struct frame_info info, uint64_t end)
{
	struct soft_tx *tx = &sl->tx;
	const struct request *req;

	tx->offset += info.payload;
	if (!info.last)
		return;
	tx->offset = 0;
	tx->promised_bytes = end;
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

/* What the carrier has taken of a batch. */
struct written {
	uint32_t bytes;
	int frames; /* whole ones */
	bool torn; /* it ends in the middle of a frame, whose rest could not be kept */
};

static int spill(struct soft_tx *tx, struct batch *batch, struct written *written)
{
	const struct batch_frame *frame = &batch->frames[written->frames];
	int err = ENOMEM;

	if (soft_reset_spill(tx))
		err = batch_extract(batch, written->bytes, frame->end, tx->spill);
	written->torn = err;
	if (err)
		return err;
	tx->spill_tail = frame->end - written->bytes;
	tx->spilled = frame->info;
	return EAGAIN;
}

/* Returns 0 if the carrier has taken everything. */
static int write_batch(struct soft_link *sl, struct batch *batch, struct written *written)
{
	ssize_t result;
	int count = 0;

	/* A batch is empty only if its first message's memory is no longer registered. */
	if (unlikely(!batch->frame_count))
		return EACCES;
	result = sl->carrier->ops->write(sl->carrier, batch->iov, batch->iov_count, batch->copier);
	if (result < 0)
		return last_error();
	written->bytes = (uint32_t)result;
	if (likely(written->bytes == batch->bytes)) {
		written->frames = batch->frame_count;
		return 0;
	}
	while (batch->frames[count].end <= written->bytes)
		count++;
	written->frames = count;
	if (written->bytes == (count ? batch->frames[count - 1].end : 0))
		return EAGAIN;
	return spill(&sl->tx, batch, written);
}

static int write_plan_drops_lock(struct soft_link *sl, struct batch *batch)
{
	struct soft_tx *tx = &sl->tx;
	struct written written = { 0 };
	int err;

	tx->busy = true;
	unlock(&sl->link->lock);
	fill_batch(tx, batch);
	err = batch_seal(batch) ?: write_batch(sl, batch, &written);
	pins_note_copy(&batch->pins, err);
	pins_release(&batch->pins);
	lock(&sl->link->lock);
	tx->busy = false;
	tx->responses_in_write = 0;
	for (int i = 0; i < written.frames; i++)
		commit_frame(sl, batch->frames[i].info, tx->bytes + batch->frames[i].end);
	tx->bytes += written.bytes;
	if (unlikely(written.torn)) {
		tx->error = err;
	} else if (unlikely(err == EFAULT) && batch->frame_count > 1) {
		/* The kernel does not say which frame is at fault. Those before it must go out. */
		tx->one_by_one = true;
		return 0;
	}
	return err;
}

int soft_write_turn_drops_lock(struct soft_link *sl)
{
	size_t room = sl->carrier->ops->room(sl->carrier, MAX_FRAME_SIZE);
	struct batch *batch;
	int err = 0;

	if (unlikely(!room))
		return last_error();
	batch = batch_get(sl, room);
	if (unlikely(!batch))
		return ENOMEM;
	make_plan(sl, batch);
	if (batch->planned)
		err = write_plan_drops_lock(sl, batch);
	batch_put(sl->poller, batch);
	return err;
}

int soft_flush_spill(struct soft_link *sl)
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
	commit_frame(sl, tx->spilled, tx->bytes);
	tx->spilled = (struct frame_info){ 0 };
	return 0;
}

/* The frame goes through the spill buffer, since it too may go out only in part. */
int soft_write_frame(struct soft_link *sl, const struct segment *seg, const void *payload)
{
	struct soft_tx *tx = &sl->tx;

	if (!soft_reset_spill(tx))
		return ENOMEM;
	tx->spill_tail = (uint32_t)frame_encode(tx->spill, seg, payload, sl->crc);
	return soft_flush_spill(sl);
}
