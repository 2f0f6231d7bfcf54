/* SPDX-License-Identifier: MIT */
/*
 * A probe is an empty write, which needs neither a key nor a receive at the peer. A device gives up
 * by itself on a request that is not acknowledged, but not on one that waits for a receive. So
 * keepalive needs only a short enough ACK timeout, and a probe while no other request is out.
 */
#include "verbs.h"

#define VENDOR_SIW 0x626d74
#define REPEAT_DELAY (50 * MSEC)

static void speak_again(struct timer *timer)
{
	struct verbs_qp *pair = container_of(timer, struct verbs_qp, repeat_timer);

	/*
	 * Timers run before the poll, so a worker that was held up may not know that it has gone.
	 */
	if (pair->probe_out) {
		timer_start(&pair->cq->worker->loop, timer, REPEAT_DELAY, speak_again);
		return;
	}
	lock(&pair->link->lock);
	if (!pair->link->broken)
		verbs_post_probe(pair, false);
	unlock(&pair->link->lock);
}

/*
 * Without the peer-to-peer handshake, which siw never asks for, a server may send nothing until it
 * has heard from the client. An empty write lets it, and its application never sees that.
 *
 * A server on siw listens to its socket only after it has sent its answer. What comes before that
 * lies unread until more comes, so a client that has sent its first message at once must speak
 * again.
 */
void verbs_speak_first(struct link *link)
{
	struct verbs_qp *pair = verbs_qp_of(link);

	loop_lock(&link->worker->loop);
	lock(&link->lock);
	verbs_post_probe(pair, false);
	if (!pair->probe_out)
		link_fail_locked(link, ECONNRESET, "the connection closed as it was opened");
	unlock(&link->lock);
	if (verbs_domain_of(link)->attr.vendor_id == VENDOR_SIW)
		timer_start(&link->worker->loop, &pair->repeat_timer, REPEAT_DELAY, speak_again);
	loop_unlock(&link->worker->loop);
}

/* A card that has crashed neither completes requests nor gives up on them. */
static void check_device(struct errand *errand)
{
	struct verbs_qp *pair = container_of(errand, struct verbs_qp, check);
	bool failed = verbs_device_has_failed(pair->qp);
	struct loop *poll = &pair->cq->worker->loop;

	loop_lock(poll);
	pair->checking = false;
	if (failed && !pair->closing)
		link_abandon(pair->link, DEVICE_FAILED,
			     ibv_get_device_name(pair->qp->context->device));
	loop_unlock(poll);
	verbs_qp_put(pair);
}

enum probe_result verbs_probe(struct link *link, unsigned int *silent_ms)
{
	struct verbs_qp *pair = verbs_qp_of(link);
	bool iwarp = is_iwarp(pair->qp->context), moved, heard, stalled;
	unsigned int completed;

	/* The answer may be waiting in the queue, if a callback has kept the worker from it. */
	if (pair->probe_out)
		verbs_cq_drain(pair->cq);
	lock(&link->lock);
	/* The probe may be queued behind other requests, whose completions count as answers. */
	completed = verbs_sends_completed(link);
	moved = pair->completed_at_probe != completed;
	heard = !pair->probe_out || moved;
	stalled = link->sq.active && !moved;
	pair->completed_at_probe = completed;
	/* An iWARP device completes a write without hearing from the peer, so it gets a read. */
	if (!pair->probe_out && !link->broken &&
	    (iwarp ? link->capabilities & MSK_CAP_READ : !link->sq.active))
		verbs_post_probe(pair, iwarp);
	unlock(&link->lock);
	if (stalled && !pair->checking) {
		pair->checking = true;
		pair->refs++;
		errand_start(pair->errands, LANE_URGENT, &pair->check, check_device);
	}
	return heard ? PROBE_HEARD : PROBE_UNANSWERED;
}
