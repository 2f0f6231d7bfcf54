/* SPDX-License-Identifier: MIT */
/*
 * The fast paths for short sends: one frame without CRC, and one element in trusted memory. A run
 * of them takes one hold of the link lock. Whatever is in the least unusual ends the run, and is
 * left as it was for the general path, which has all the handling of errors.
 */
#include "soft.h"
#include "window.h"

/* Longer copies are not worth keeping other threads from the link lock. */
#define SHORT_SIZE 8192
/* Bytes in a ring are in another CPU's cache, so they are asked for this far ahead. */
#define READ_AHEAD 1024

/* Even the coarse clock would add a tenth to a message's latency on a ring. */
static inline uint64_t recent_time(const struct soft_link *sl)
{
	return this_worker == sl->link->worker && sl->poller->now ? sl->poller->now : trust_clock();
}

static inline uint32_t send_frame_size(uint32_t payload)
{
	return UNTAGGED_HEADER_SIZE + payload + (uint32_t)padding_size(payload) + CRC_SIZE;
}

static inline bool is_short_send(struct soft_link *sl, const struct request *req)
{
	return req && req->op == OP_SEND && req->num_sge == 1 && req->length <= SHORT_SIZE &&
	       window_allows(&sl->tx.window, sl->keys, req->sge, 0);
}

/* The ring holds only earlier frames and zeros, so the trailer may keep whatever is there. */
static inline void put_send(uint8_t *frame, const struct request *req, uint32_t msn)
{
	send_header_encode(frame, req->length, msn);
	bulk_copy(frame + UNTAGGED_HEADER_SIZE, (const uint8_t *)(uintptr_t)req->sge->addr,
		  req->length);
}

/* Put as many as fit in one record. Returns false if the ring has no room for the first. */
static inline bool put_record(struct soft_link *sl)
{
	struct queue *sq = &sl->link->sq;
	struct request *req = sq->unsent;
	uint32_t size = send_frame_size(req->length), used = 0, count = 0, room;
	uint8_t *record = ring_reserve(sl->ring, size, &room);
	struct soft_tx *tx = &sl->tx;

	if (unlikely(!record))
		return false;
	do {
		put_send(record + used, req, tx->msn[QUEUE_SEND] + count++);
		used += size;
		req = req->next;
	} while (count < queue_room(sq) && is_short_send(sl, req) &&
		 (size = send_frame_size(req->length)) <= room - used);
	ring_commit(sl->ring, used);
	queue_took(sq, count, req);
	tx->msn[QUEUE_SEND] += count;
	tx->bytes += used;
	return true;
}

bool soft_put_short_sends(struct soft_link *sl)
{
	const struct queue *sq = &sl->link->sq;
	struct soft_tx *tx = &sl->tx;
	uint64_t before = tx->bytes;

	assert_held(&sl->link->lock);
	window_check(&tx->window, sl->keys, recent_time(sl));
	while (soft_has_requests(sl) && is_short_send(sl, sq->unsent) && put_record(sl))
		;
	if (tx->bytes == before)
		return false;
	tx->promised_bytes = tx->bytes;
	tx->request_bytes = tx->bytes;
	return true;
}

/* Bytes that may begin with short sends. The compiler can keep this in registers. */
struct input {
	const uint8_t *frame, *end;
	uint32_t msn; /* that the frame must have */
	uint32_t payload; /* its size, once at_short_send() has found it */
};

static ALWAYS_INLINE bool at_short_send(struct input *in)
{
	size_t left = (size_t)(in->end - in->frame);

	if (left < send_frame_size(0))
		return false;
	in->payload = send_header_size(in->frame, in->msn);
	return in->payload <= SHORT_SIZE && send_frame_size(in->payload) <= left;
}

/* Use up the frame, if the receive @req can have it on this path. */
static ALWAYS_INLINE bool fill(struct soft_link *sl, struct request *req, struct input *in)
{
	if (unlikely(in->payload > req->sge->length || req->status ||
		     !window_allows(&sl->rx.window, sl->keys, req->sge, IBV_ACCESS_LOCAL_WRITE)))
		return false;
	bulk_copy((uint8_t *)(uintptr_t)req->sge->addr, in->frame + UNTAGGED_HEADER_SIZE,
		  in->payload);
	req->length = in->payload;
	in->frame += send_frame_size(in->payload);
	in->msn++;
	if (in->end - in->frame > READ_AHEAD) {
		__builtin_prefetch(in->frame + READ_AHEAD);
		__builtin_prefetch(in->frame + READ_AHEAD - CACHE_LINE);
	}
	return true;
}

/* No receive is active between messages, so those that are filled are the first of the queue. */
static ALWAYS_INLINE void fill_own(struct soft_link *sl, struct input *in, struct completions *run)
{
	struct queue *rq = &sl->link->rq;
	struct request *req = rq->unsent, *next;
	uint32_t first = in->msn;

	for (; req && at_short_send(in) && fill(sl, req, in); req = next) {
		next = req->next;
		fifo_push(&run->done, req);
	}
	if (in->msn == first)
		return;
	rq->unsent = req;
	fifo_cut(&rq->pending, req);
	sl->receives -= in->msn - first;
	queue_note_left(rq, sl->receives - rq->withdrawn);
}

static ALWAYS_INLINE void fill_shared(struct soft_link *sl, struct input *in,
				      struct completions *run)
{
	struct srq *srq = sl->link->srq;
	struct request *req;

	lock(&srq->lock);
	while ((req = srq->queue.unsent) && at_short_send(in) && queue_room(&srq->queue) &&
	       fill(sl, req, in))
		completions_add_shared(run, srq, srq_take(srq));
	unlock(&srq->lock);
}

uint32_t soft_take_short_sends(struct soft_link *sl, const uint8_t *bytes, uint32_t size)
{
	struct soft_rx *rx = &sl->rx;
	struct input in = { bytes, bytes + size, rx->msn[QUEUE_SEND], 0 };
	struct link *link = sl->link;
	struct completions run;

	assert_poll_held(link);
	window_check(&rx->window, sl->keys, recent_time(sl));
	lock(&link->lock);
	run = completions_begin(link);
	if (link->srq)
		fill_shared(sl, &in, &run);
	else
		fill_own(sl, &in, &run);
	if (in.frame != bytes) {
		rx->messages += in.msn - rx->msn[QUEUE_SEND];
		rx->msn[QUEUE_SEND] = in.msn;
		rx->large = false;
		completions_end(&run, link);
	}
	unlock_lightly(&link->lock);
	return (uint32_t)(in.frame - bytes);
}
