/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "link.h"
#include "srq.h"

void link_reset_limits(struct link *link)
{
	link->max_read_sge = link->trans->max_send_sge;
	link->max_message = LINK_MAX_MESSAGE;
}

void link_init(struct link *link, const struct msk_trans *trans, const struct link_events *events)
{
	link->lock.rank = RANK_LINK;
	link->trans = trans;
	link->events = events;
	link_reset_limits(link);
	fifo_init(&link->done);
	queue_reset(&link->sq);
	queue_reset(&link->rq);
}

void link_lock_poll(struct link *link)
{
	if (link->worker)
		loop_lock(&link->worker->loop);
}

void link_unlock_poll(struct link *link)
{
	if (link->worker)
		loop_unlock(&link->worker->loop);
}

int link_set_peer_data(struct link *link, const void *data, size_t size)
{
	assert_cm_held(link);
	if (!data || !size || link->peer_data)
		return 0;
	link->peer_data = malloc(size);
	if (!link->peer_data)
		return ENOMEM;
	memcpy(link->peer_data, data, size);
	link->peer_data_size = size;
	return 0;
}

void completions_tap_and_append(struct link *link, struct request **tail)
{
	link->tap->completed(link, *link->done.tail);
	completions_append(link, tail);
}

void link_complete_recv(struct link *link, struct request *req, uint32_t length,
			const uint32_t *imm)
{
	bool too_late;

	assert_poll_held(link);
	if (link->srq)
		srq_retire(req);
	lock(&link->lock);
	/* Even if srq_revoke() has marked the receive since, the message was in before that. */
	req->status = IBV_WC_SUCCESS;
	req->length = length;
	if (unlikely(imm))
		request_set_imm(req, *imm);
	too_late = link->closed;
	ASSERT(link->srq || (!too_late && req == link->rq.pending.head));
	if (likely(!too_late)) {
		fifo_push(&link->done, link->srq ? req : queue_finish(&link->rq));
		if (unlikely(link->tap))
			link->tap->completed(link, req);
		link_schedule(link);
	}
	unlock(&link->lock);
	if (unlikely(too_late))
		srq_repost(req);
}

/* A buffer whose region is gone cannot go back, so it fails along with the link's own requests. */
void link_return_shared_recv(struct link *link, struct request *req)
{
	bool fails;

	assert_poll_held(link);
	srq_mark_if_revoked(req);
	srq_retire(req);
	lock(&link->lock);
	fails = req->status && !link->closed;
	if (fails)
		fifo_push(&link->rq.pending, req);
	unlock(&link->lock);
	if (!fails)
		srq_repost(req);
}

void link_note_wait(struct link *link, bool waits)
{
	struct link_counts *counts = &link->counts;

	assert_poll_held(link);
	if (waits == (counts->waiting_since != 0))
		return;
	link_count(&counts->receive_waits, waits);
	atomic_store_explicit(&counts->waiting_since, waits ? now_ns() : 0, memory_order_relaxed);
}

void link_tap_access(struct link *link, const struct peer_access *access)
{
	lock(&link->lock);
	if (link->tap)
		link->tap->accessed(link, access);
	unlock(&link->lock);
}

static PRINTF(3, 0) void fail(struct link *link, int err, const char *fmt, va_list args)
{
	assert_held(&link->lock);
	if (link->broken)
		return;
	link->events->fail(link, err, fmt, args);
	link->broken = true;
	link_schedule(link);
}

void link_fail_locked(struct link *link, int err, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	fail(link, err, fmt, args);
	va_end(args);
}

void link_fail(struct link *link, int err, const char *why)
{
	lock(&link->lock);
	link_fail_locked(link, err, "%s", why);
	unlock(&link->lock);
}

void link_fail_at_locked(struct link *link, int err, const char *why, const struct ibv_sge *range)
{
	if (range)
		link_fail_locked(link, err, "%s: key %#x, address %#" PRIx64 ", length %u", why,
				 range->lkey, (uint64_t)range->addr, range->length);
	else
		link_fail_locked(link, err, "%s", why);
}

void link_abandon(struct link *link, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	lock(&link->lock);
	link->abandoned = true;
	fail(link, ETIMEDOUT, fmt, args);
	unlock(&link->lock);
	va_end(args);
}

void link_closed(struct link *link)
{
	assert_poll_held(link);
	lock(&link->lock);
	ASSERT(!link->closed);
	link->closed = true;
	link_schedule(link);
	unlock(&link->lock);
	/* If a timer led here, the worker may be in worker_wait() and about to sleep again. */
	worker_notify(link->worker);
}
