/* SPDX-License-Identifier: MIT */
/*
 * When a queue pair ends in mid-message, bnxt_re and Soft-RoCE drop the shared receive that it was
 * filling, and mlx5 may. Nothing says that they have, nor which it was. A round finds out in two
 * steps, as errands:
 *
 * 1. Every receive that the device has is marked missing. loopback.c then takes out those that are
 *    still queued, and each is posted again at once.
 * 2. One that is still missing is either lost, or being filled by a queue pair that lives. So the
 *    roll is called: each of those must show that it is not in the message that it was in, if any.
 *    When all have, what is missing is posted again.
 */
#include <string.h>

#include "verbs.h"

/* Queue pairs that end together share a round, and one that is closing has this long to flush. */
#define SHORT_PAUSE (50 * MSEC)
/* The first step takes at most this share of the time. */
#define DUTY 20
/* The kernel's default ACK timeout, and how many times its nominal value a device may wait. */
#define USUAL_ACK_TIMEOUT 17
#define TIMER_SPREAD 4
#define PSN_MASK 0xffffff
#define QUERY_MASK (IBV_QP_RQ_PSN | IBV_QP_PATH_MTU | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT)

static unsigned int mark_all(struct verbs_srq *shared)
{
	unsigned int count = 0;

	lock(&shared->core->lock);
	for (unsigned int i = 0; i < shared->core->queue.depth; i++) {
		shared->tickets[i].missing = shared->tickets[i].req;
		count += shared->tickets[i].missing;
	}
	unlock(&shared->core->lock);
	return count;
}

/* Return how many are missing, and with @post_again take them back. */
static unsigned int count_missing(struct verbs_srq *shared, bool post_again)
{
	unsigned int count = 0;

	lock(&shared->core->lock);
	for (unsigned int i = 0; i < shared->core->queue.depth && !shared->core->closed; i++) {
		if (!shared->tickets[i].missing)
			continue;
		count++;
		if (post_again)
			verbs_srq_post_again(shared, &shared->tickets[i]);
	}
	unlock(&shared->core->lock);
	return count;
}

/* Returns whether it was missing. The queue is served in order, so if not, the lap is complete. */
static bool found(struct verbs_srq *shared, uint64_t id)
{
	struct ticket *ticket;
	bool missing;

	lock(&shared->core->lock);
	ticket = verbs_srq_ticket(shared, id);
	missing = ticket && ticket->missing;
	if (ticket)
		verbs_srq_post_again(shared, ticket);
	unlock(&shared->core->lock);
	return missing;
}

static int take_a_lap(struct verbs_srq *shared)
{
	unsigned int left = mark_all(shared);
	struct loopback loopback;
	uint64_t id = 0;
	int err;

	if (!left)
		return 0;
	err = loopback_open(&loopback, shared->srq, &shared->reclaim.path_in_use);
	while (!err && left--) {
		err = loopback_take(&loopback, &id);
		if (!err && !found(shared, id))
			break;
	}
	loopback_close(&loopback);
	return err == ENOENT ? 0 : err;
}

static uint64_t quiet_time(unsigned int ack_timeout)
{
	return TIMER_SPREAD * ack_timeout_ns(max(ack_timeout, USUAL_ACK_TIMEOUT));
}

/* The peer's timeout says when a lost packet comes again, and this side's when a send gives up. */
static uint64_t quiet_time_of(const struct verbs_qp *pair, const struct ibv_qp_attr *attr)
{
	return quiet_time(max(READ_ONCE(pair->peer_ack_timeout), attr->timeout));
}

/*
 * A queue pair has left its message if it has completed one, or has taken more packets than any
 * buffer holds. It was in none if no packet has come for as long as its peer would wait to send one
 * again, although the peer has answered a probe.
 */
static bool is_clear(struct verbs_qp *pair, const struct ibv_qp_attr *attr, uint32_t largest)
{
	struct roll *roll = &pair->roll;
	uint32_t packets = (attr->rq_psn - roll->psn) & PSN_MASK;

	roll->psn = attr->rq_psn;
	roll->packets += packets;
	if (pair->arrivals != roll->arrivals || roll->packets > largest / (128U << attr->path_mtu))
		return true;
	if (packets)
		roll->asked = false;
	return roll->asked && pair->probe_answered_at &&
	       now_ns() - pair->probe_answered_at >= quiet_time_of(pair, attr);
}

/*
 * A send that is out does a probe's work. It shows that the peer answers if it completes, and also
 * if it outlasts the device's retries, as it then waits for a receive. A probe behind it would wait
 * too, which keepalive would take for silence.
 */
static void ask(struct verbs_qp *pair, const struct ibv_qp_attr *attr)
{
	uint64_t retries = (attr->retry_cnt + 1U) * quiet_time(attr->timeout), now = now_ns();
	struct roll *roll = &pair->roll;
	struct link *link = pair->link;
	unsigned int sent;

	lock(&link->lock);
	sent = verbs_sends_completed(link);
	if (!roll->asked) {
		roll->asked = link->established && !link->broken;
		roll->asked_at = now;
		roll->sent_when_asked = sent;
		pair->probe_answered_at = 0;
	}
	if (roll->asked && !pair->probe_answered_at && !pair->probe_out && !link->broken) {
		if (!link->sq.active)
			verbs_post_probe(pair, false);
		else if (sent != roll->sent_when_asked || now - roll->asked_at > retries)
			pair->probe_answered_at = now;
	}
	unlock(&link->lock);
}

/* Return when to look at @pair again, or 0 if it is clear. The query must come before the drain. */
static uint64_t examine(struct verbs_qp *pair, uint32_t largest)
{
	struct ibv_qp_attr attr = { 0 };
	struct ibv_qp_init_attr init;
	struct roll *roll = &pair->roll;
	int err = ibv_query_qp(pair->qp, &attr, QUERY_MASK, &init);
	uint64_t pause = quiet_time(attr.timeout) + SHORT_PAUSE;

	loop_lock(&pair->cq->worker->loop);
	verbs_cq_drain(pair->cq);
	if (!pair->link || pair->link->closed ||
	    (!err && roll->begun && is_clear(pair, &attr, largest))) {
		roll->due = false;
	} else if (pair->closing) {
		pause = SHORT_PAUSE;
	} else if (!err) {
		if (!roll->begun)
			*roll = (struct roll){ .due = true,
					       .begun = true,
					       .psn = attr.rq_psn,
					       .arrivals = pair->arrivals };
		ask(pair, &attr);
	}
	loop_unlock(&pair->cq->worker->loop);
	return roll->due ? pause : 0;
}

/* One whose last reference has gone was stopped before that, and so holds nothing. */
static bool try_get(struct verbs_qp *pair)
{
	unsigned int refs = pair->refs;

	while (refs && !atomic_compare_exchange_weak(&pair->refs, &refs, refs + 1))
		;
	return refs;
}

/* Return when to call it again, or 0 if all are clear. */
static uint64_t call_roll(struct verbs_srq *shared, bool first)
{
	struct loop *cm = shared->core->domain->provider->cm;
	uint64_t soonest = 0;
	struct verbs_qp *pair;
	uint32_t largest;
	struct list due;

	list_init(&due);
	loop_lock(cm);
	list_for_each(pair, &shared->pairs, shared_node) {
		if (first)
			pair->roll = (struct roll){ .due = pair->live };
		if (pair->roll.due && try_get(pair))
			list_append(&due, &pair->roll_node);
	}
	loop_unlock(cm);
	lock(&shared->core->lock);
	largest = shared->largest;
	unlock(&shared->core->lock);
	while (!list_empty(&due)) {
		uint64_t pause;

		pair = list_pop(&due, struct verbs_qp, roll_node);
		pause = examine(pair, largest);
		if (pause && (!soonest || pause < soonest))
			soonest = pause;
		verbs_qp_put(pair);
	}
	return soonest;
}

/* Return when the roll is to be called again, or 0 if the round is over. */
static uint64_t take_step(struct verbs_srq *shared, bool first)
{
	uint64_t start = now_ns(), pause;
	int err = first ? take_a_lap(shared) : 0;

	if (first)
		shared->reclaim.lap_time = now_ns() - start;
	if (err && READ_ONCE(shared->reclaim.debug))
		log_line(MSK_DEBUG_EVENT, NULL, "cannot look for lost shared receives: %s",
			 strerror(err));
	if (err || !count_missing(shared, false))
		return 0;
	pause = call_roll(shared, first);
	return count_missing(shared, !pause) ? pause : 0;
}

static void step_due(struct timer *timer);

static void step(struct errand *errand)
{
	struct verbs_srq *shared = container_of(errand, struct verbs_srq, reclaim.errand);
	struct loop *cm = shared->core->domain->provider->cm;
	struct reclaim *reclaim = &shared->reclaim;
	uint64_t pause = take_step(shared, !reclaim->calling_roll);

	loop_lock(cm);
	reclaim->running = false;
	reclaim->calling_roll = pause;
	if (!pause && reclaim->wanted)
		pause = max(SHORT_PAUSE, min(DUTY * reclaim->lap_time, quiet_time(0)));
	if (pause)
		timer_start(cm, &reclaim->timer, pause, step_due);
	verbs_srq_settle(shared);
	loop_unlock(cm);
}

static void step_due(struct timer *timer)
{
	struct reclaim *reclaim = container_of(timer, struct reclaim, timer);
	struct verbs_srq *shared = container_of(reclaim, struct verbs_srq, reclaim);

	reclaim->running = true;
	reclaim->wanted &= reclaim->calling_roll;
	reclaim->path_in_use = reclaim->path;
	errand_start(shared->core->domain->provider->errands, LANE_BACKGROUND, &reclaim->errand,
		     step);
}

void reclaim_request(struct verbs_qp *pair)
{
	struct reclaim *reclaim = pair->shared ? &pair->shared->reclaim : NULL;

	assert_held(&pair->cm->lock);
	if (!reclaim || !reclaim->path.address.port_num)
		return;
	reclaim->wanted = true;
	WRITE_ONCE(reclaim->debug, READ_ONCE(pair->link->trans->debug) & MSK_DEBUG_EVENT);
	if (!reclaim->running && !timer_running(&reclaim->timer))
		timer_start(pair->cm, &reclaim->timer, SHORT_PAUSE, step_due);
}
