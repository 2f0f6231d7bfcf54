/* SPDX-License-Identifier: MIT */
/*
 * Destroying a queue pair. On cxgb4 that waits up to a minute for a dead peer, so it is an errand,
 * and the queue pair outlives its link and its id. By then it can touch no buffer of the program's.
 */
#include "verbs.h"

#define FIRST_PAUSE (100 * USEC)
#define MAX_PAUSE (50 * MSEC)
/* cxgb4 gives an orderly close 60 s. */
#define CLOSE_LIMIT (70 * SEC)

void verbs_qp_stop(struct verbs_qp *pair)
{
	/* This call fails only if the queue pair or the device has stopped already. */
	ibv_modify_qp(pair->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR }, IBV_QP_STATE);
}

void verbs_qp_reset(struct verbs_qp *pair)
{
	ibv_modify_qp(pair->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET }, IBV_QP_STATE);
}

static bool drain_is_last(struct verbs_qp *pair)
{
	struct loop *poll = &pair->cq->worker->loop;
	bool last;

	loop_lock(poll);
	verbs_cq_drain(pair->cq);
	last = !pair->orphans && !verbs_has_own_requests(pair);
	loop_unlock(poll);
	return last;
}

/* Sleep for a pause that doubles, and return how long that was. */
static uint64_t pause_longer(uint64_t *ns)
{
	const struct timespec pause = to_timespec(*ns);
	uint64_t slept = *ns;

	nanosleep(&pause, NULL);
	*ns = min(2 * slept, MAX_PAUSE);
	return slept;
}

/* On qedr, to poll a completion whose queue pair has been destroyed is a use after free. */
static void flush(struct verbs_qp *pair)
{
	struct loop *poll = &pair->cq->worker->loop;
	uint64_t ns = FIRST_PAUSE, slept = 0;

	if (!pair->live)
		verbs_qp_stop(pair);
	loop_lock(poll);
	if (pair->live && pair->qp->srq && !is_iwarp(pair->qp->context))
		verbs_post_marker(pair);
	loop_unlock(poll);
	/*
	 * Only sleep counts, since a leap of the clock, as in a paused guest, gives the device no
	 * time.
	 */
	while (!drain_is_last(pair)) {
		/* What is overdue must not complete between the last poll and the destroy. */
		if (slept >= FLUSH_LIMIT) {
			verbs_qp_reset(pair);
			return;
		}
		slept += pause_longer(&ns);
	}
}

static bool is_closing(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	return !ibv_query_qp(qp, &attr, IBV_QP_STATE, &init) && attr.qp_state == IBV_QPS_SQD;
}

/*
 * An iWARP card flushes the shared receive that it was filling when its close is over, and takes no
 * marker meanwhile. The destroy would wait for that too, but would then discard the completion.
 */
static void await_orderly_close(struct verbs_qp *pair)
{
	uint64_t limit = now_ns() + CLOSE_LIMIT, ns = FIRST_PAUSE;

	while (is_closing(pair->qp) && now_ns() < limit)
		pause_longer(&ns);
}

static void destroy(struct errand *errand)
{
	struct verbs_qp *pair = container_of(errand, struct verbs_qp, errand);
	struct verbs_cq *cq = pair->cq;

	if (!pair->closing)
		flush(pair);
	if (pair->qp->srq && is_iwarp(pair->qp->context))
		await_orderly_close(pair);
	/* Some drivers discard a destroyed queue pair's completions, and others keep them. */
	drain_is_last(pair);
	ibv_destroy_qp(pair->qp);

	loop_lock(pair->cm);
	loop_lock(&cq->worker->loop);
	verbs_cq_drain(cq);
	cq->flushing -= pair->closing;
	if (pair->shared)
		verbs_untrack_qp(pair);
	poller_remove_user(cq->worker, &cq->poller);
	loop_unlock(&cq->worker->loop);
	verbs_cq_unreserve(pair);
	if (pair->shared)
		verbs_srq_detach(pair->shared, pair);
	loop_unlock(pair->cm);
	bounce_free(pair);
	free(pair);
}

void verbs_qp_put(struct verbs_qp *pair)
{
	if (atomic_fetch_sub(&pair->refs, 1) == 1)
		errand_start(pair->errands, LANE_BACKGROUND, &pair->errand, destroy);
}

void verbs_qp_retire(struct verbs_link *vl)
{
	struct verbs_qp *pair = vl->pair;
	struct link *link = vl->link;

	assert_cm_held(link);
	if (!pair)
		return;
	verbs_monitor_stop(pair);
	/* librdmacm would go on changing it as events come. */
	vl->id->qp = NULL;
	/* After a failed handshake it may still be filling buffers, which are about to go back. */
	if (pair->live && !pair->closing)
		verbs_qp_stop(pair);

	loop_lock(&link->worker->loop);
	verbs_cq_drain(pair->cq);
	bounce_stop(pair);
	lock(&link->lock);
	pair->orphans = pair->closing ? 0 : link->sq.active + link->rq.active - pair->written_off;
	/* While the queue seems to have no room, posts leave the queue pair alone. */
	link->rq.active = link->rq.depth;
	unlock(&link->lock);
	pair->link = NULL;
	vl->pair = NULL;
	vl->qp = NULL;
	loop_unlock(&link->worker->loop);
	verbs_qp_put(pair);
}

void verbs_qp_withdraw(struct verbs_link *vl)
{
	struct link *link = vl->link;

	verbs_qp_retire(vl);
	/* A rejection has flushed the receives, which is not their fault. */
	lock(&link->lock);
	for (struct request *req = link->rq.pending.head; req; req = req->next)
		req->status = IBV_WC_SUCCESS;
	link->rq.unsent = link->rq.pending.head;
	unlock(&link->lock);
}
