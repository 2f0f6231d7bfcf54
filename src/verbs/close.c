/* SPDX-License-Identifier: MIT */
/*
 * Closing an established link. Its changes of state are firmware commands, and so are errands. The
 * link and its id stay until link_closed(), and the queue pair until the link is released, since
 * the application can see it.
 */
#include "verbs.h"

static struct verbs_qp *pair_of(struct errand *errand)
{
	return container_of(errand, struct verbs_qp, errand);
}

static void start(struct verbs_qp *pair, void (*run)(struct errand *errand))
{
	pair->refs++;
	errand_start(pair->errands, LANE_URGENT, &pair->errand, run);
}

/* The device has not flushed all the requests, so a reset of the queue pair takes them back. */
static void reset(struct errand *errand)
{
	struct verbs_qp *pair = pair_of(errand);
	struct loop *poll = &pair->cq->worker->loop;

	verbs_qp_reset(pair);
	loop_lock(poll);
	bounce_stop(pair);
	link_closed(pair->link);
	loop_unlock(poll);
	verbs_qp_put(pair);
}

static void flush_expired(struct timer *timer)
{
	struct verbs_qp *pair = container_of(timer, struct verbs_qp, flush_timer);

	verbs_cq_drain(pair->cq);
	if (!bounce_owes_messages(pair) && !verbs_is_flushed(pair)) {
		start(pair, reset);
		return;
	}
	timer_start(&pair->cq->worker->loop, timer, FLUSH_LIMIT, flush_expired);
	verbs_check_flushed(pair);
}

/* Return whether the peer is silent, after looking for a fault here that would explain the end. */
static bool explain_end(struct verbs_qp *pair)
{
	bool silent, unexplained;

	lock(&pair->link->lock);
	silent = pair->link->abandoned || pair->retries_exceeded;
	unexplained = silent || pair->stopped_unasked;
	unlock(&pair->link->lock);
	if (unexplained)
		verbs_explain_silence(pair->link->priv);
	return silent;
}

static void disconnect(struct errand *errand)
{
	struct verbs_qp *pair = pair_of(errand);
	struct verbs_link *vl = pair->link->priv;
	struct loop *poll = &pair->cq->worker->loop;

	/* An orderly close on iWARP would wait for a silent peer, and cannot be broken off. */
	if (explain_end(pair) && is_iwarp(pair->qp->context))
		verbs_qp_stop(pair);
	rdma_disconnect(vl->id);
	verbs_qp_stop(pair);

	loop_lock(poll);
	if (pair->qp->srq)
		verbs_post_marker(pair);
	verbs_cq_drain(pair->cq);
	timer_start(poll, &pair->flush_timer, FLUSH_LIMIT, flush_expired);
	verbs_check_flushed(pair);
	loop_unlock(poll);
	verbs_qp_put(pair);
}

void verbs_close(struct link *link)
{
	struct verbs_qp *pair = verbs_qp_of(link);

	assert_cm_held(link);
	timer_stop(&pair->repeat_timer);
	pair->closing = true;
	pair->cq->flushing++;
	reclaim_request(pair);
	start(pair, disconnect);
}
