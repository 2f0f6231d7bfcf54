/* SPDX-License-Identifier: MIT */
/* The states of a queue pair, and the flush that follows an error. */
#include <sys/socket.h>

#include "card.h"

#define LATE_FLUSH (2 * MSEC)

/* These follow qp_state_table in the kernel's core/verbs.c. */
static const struct change {
	enum ibv_qp_state from, to;
	int needed, optional;
} changes[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT, TO_INIT, 0 },
	{ IBV_QPS_INIT, IBV_QPS_INIT, 0, TO_INIT },
	{ IBV_QPS_INIT, IBV_QPS_RTR, TO_RTR, IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX },
	{ IBV_QPS_RTR, IBV_QPS_RTS, TO_RTS, IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER },
	{ IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER },
};

void qp_plug(struct qp *qp, struct wire *wire)
{
	qp->requests = qp->answers = wire;
	wire->qp = qp;
}

void qp_unplug(struct qp *qp)
{
	if (!qp->requests)
		return;
	if (qp->not_ready)
		wire_send(qp->answers, &(struct packet){ .type = PACKET_READY }, NULL);
	qp->requests->qp = qp->answers->qp = NULL;
	if (qp->requests != qp->answers) {
		wire_close(qp->requests);
		wire_close(qp->answers);
	}
	qp->requests = qp->answers = NULL;
	qp->not_ready = false;
}

static void stop(struct qp *qp)
{
	if (qp->attr.qp_state == IBV_QPS_ERR)
		return;
	qp->attr.qp_state = IBV_QPS_ERR;
	qp->flush_receives_at =
		card_now() + (has(FLUSHES_RECEIVES_LATE) && qp->filling) * LATE_FLUSH;
	qp->gives_up_at = 0;
	thread_kick();
}

void qp_fail(struct qp *qp)
{
	stop(qp);
	if (has(IWARP))
		connect_abort(qp);
}

static void flush_receives(struct qp *qp)
{
	struct wqe *wqe;

	if (qp->filling)
		responder_complete(qp, qp->filling, IBV_WC_WR_FLUSH_ERR)->kind =
			qp->pub.srq && has(SWALLOWS_SHARED) ? CQE_SWALLOWED : CQE_PLAIN;
	while ((wqe = TAILQ_FIRST(&qp->receives.queue))) {
		TAILQ_REMOVE(&qp->receives.queue, wqe, node);
		responder_complete(qp, wqe, IBV_WC_WR_FLUSH_ERR);
	}
}

static void flush_sends(struct qp *qp)
{
	while (!TAILQ_EMPTY(&qp->sends))
		requester_complete(qp, IBV_WC_WR_FLUSH_ERR);
}

void qp_flush(struct qp *qp, bool at_once)
{
	bool due = qp->flush_receives_at && (at_once || card_now() >= qp->flush_receives_at);

	if (due && has(FLUSH_ENDS_POLL)) {
		if (TAILQ_EMPTY(&qp->sends))
			cq_add(qp->pub.send_cq, qp, 0, 0)->kind = CQE_ENDS_POLL;
		if (TAILQ_EMPTY(&qp->receives.queue))
			cq_add(qp->pub.recv_cq, qp, 0, 0)->kind = CQE_ENDS_POLL;
	}
	if (random_below(2))
		flush_sends(qp);
	if (due || !qp->flush_receives_at)
		flush_receives(qp);
	flush_sends(qp);
	if (!due)
		return;
	qp->flush_receives_at = 0;
	if (qp->pub.srq && !has(IWARP))
		raise_event(IBV_EVENT_QP_LAST_WQE_REACHED, qp);
}

void qp_discard(struct qp *qp)
{
	for (struct wqe *wqe = TAILQ_FIRST(&qp->sends), *next; wqe; wqe = next) {
		next = TAILQ_NEXT(wqe, node);
		qp->sends_used--;
		free(wqe);
	}
	TAILQ_INIT(&qp->sends);
	qp->next_send = NULL;
	qp->flush_receives_at = qp->gives_up_at = 0;
	receives_discard(&qp->receives);
	receives_of(qp)->used -= qp->filling != NULL;
	free(qp->filling);
	qp->filling = NULL;
}

static void reset(struct qp *qp)
{
	if (has(IWARP))
		connect_abort(qp);
	qp_discard(qp);
	cq_forget(qp->pub.send_cq, qp, false);
	cq_forget(qp->pub.recv_cq, qp, false);
	qp->attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET };
	thread_kick();
}

/* Return whether that is allowed. A queue pair that has failed unnoticed is no mistake. */
static bool check_change(const struct qp *qp, enum ibv_qp_state to, int mask)
{
	enum ibv_qp_state from = qp->attr.qp_state;

	for (const struct change *c = changes; c < changes + sizeof(changes) / sizeof(*c); c++) {
		if (c->from != from || c->to != to)
			continue;
		require(has(IWARP) || (mask & ~(c->optional | IBV_QP_STATE)) == c->needed,
			"the mask %#x is wrong for a change from state %d to %d", mask, from, to);
		return true;
	}
	require(from == IBV_QPS_ERR, "a queue pair cannot go from state %d to %d", from, to);
	return false;
}

#define TAKE(bit, member) (mask & (bit) ? (void)(qp->attr.member = attr->member) : (void)0)

static void take_attributes(struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	TAKE(IBV_QP_STATE, qp_state);
	TAKE(IBV_QP_PORT, port_num);
	TAKE(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	TAKE(IBV_QP_AV, ah_attr);
	TAKE(IBV_QP_PATH_MTU, path_mtu);
	TAKE(IBV_QP_DEST_QPN, dest_qp_num);
	TAKE(IBV_QP_RQ_PSN, rq_psn);
	TAKE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
	TAKE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	TAKE(IBV_QP_TIMEOUT, timeout);
	TAKE(IBV_QP_RETRY_CNT, retry_cnt);
	TAKE(IBV_QP_RNR_RETRY, rnr_retry);
	TAKE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	require(qp->attr.timeout < 32 && qp->attr.retry_cnt < 8 && qp->attr.rnr_retry < 8,
		"a timeout or a retry count is out of range");
}

static bool names_itself(const struct qp *qp)
{
	union ibv_gid own;

	gid_of_port(&own);
	return !has(IWARP) && qp->attr.dest_qp_num == qp->pub.qp_num &&
	       !memcmp(&qp->attr.ah_attr.grh.dgid, &own, sizeof(own));
}

static int loop_back(struct qp *qp)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends))
		return errno;
	qp_plug(qp, wire_new(ends[0], false));
	qp->answers = wire_new(ends[1], false);
	qp->answers->qp = qp;
	return 0;
}

int qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	int err = command(CARD_MODIFY_QP);
	enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : qp->attr.qp_state;

	checked(qp);
	if (err || qp->closing_until)
		return err ?: EINVAL;
	if (to == IBV_QPS_RESET) {
		reset(qp);
	} else if (to == IBV_QPS_ERR) {
		qp_fail(qp);
	} else if (to == IBV_QPS_SQD && has(IWARP)) {
		if (qp->attr.qp_state != IBV_QPS_RTS)
			return EINVAL;
		stop(qp);
		connect_begin_close(qp);
	} else if (check_change(qp, to, mask)) {
		take_attributes(qp, attr, mask);
		err = to == IBV_QPS_RTR && names_itself(qp) ? loop_back(qp) : 0;
	} else {
		return EINVAL;
	}
	qp->pub.state = to;
	return err;
}

EXPORT int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	LOCKED;

	return qp_modify(checked(qp), attr, attr_mask);
}
