/* SPDX-License-Identifier: MIT */
/*
 * Keepalive. A device gives up by itself on a request that is not acknowledged, and knows that
 * apart from one that waits for a receive. So it only takes a short enough timeout, and a probe
 * while there is no request: an empty write, which needs neither a key nor a receive at the peer.
 */
#include "verbs.h"

#define ACK_TIMEOUT_UNIT 4096 /* ns, times a power of two */

/* All the tries together get half of the time. */
static uint8_t ack_timeout(const struct conn *conn)
{
	uint64_t each = (uint64_t)conn->options.keepalive_ms * MSEC / 2 / (RETRY_COUNT + 1);

	return (uint8_t)(63 - __builtin_clzll(each / ACK_TIMEOUT_UNIT));
}

int verbs_keepalive_connect(struct conn *conn)
{
	uint8_t timeout = ack_timeout(conn);

	if (rdma_set_option(conn->pub.cm_id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
			    sizeof(timeout)))
		return conn_blame(conn, "setting the ACK timeout for keepalive", last_error());
	return 0;
}

static int advance_qp(struct verbs_link *link, enum ibv_qp_state state,
		      const struct rdma_conn_param *param)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	if (rdma_init_qp_attr(link->id, &attr, &mask))
		return last_error();
	attr.max_dest_rd_atomic = param->responder_resources;
	attr.max_rd_atomic = param->initiator_depth;
	if (link->conn->options.keepalive_ms)
		attr.timeout = ack_timeout(link->conn);
	attr.retry_cnt = RETRY_COUNT;
	return ibv_modify_qp(link->qp, &attr, mask);
}

/*
 * rdma_accept() would take the client's retry count: none from Linux's 9P, and from most programs
 * 7, which to Soft-RoCE is for ever. It leaves a queue pair alone that the id does not name.
 */
int verbs_accept_with_retries(struct verbs_link *link, struct rdma_conn_param *param)
{
	int err = advance_qp(link, IBV_QPS_INIT, param) ?: advance_qp(link, IBV_QPS_RTR, param) ?:
							  advance_qp(link, IBV_QPS_RTS, param);

	if (err)
		return err;
	param->qp_num = link->qp->qp_num;
	param->srq = link->qp->srq != NULL;
	link->id->qp = NULL;
	err = rdma_accept(link->id, param) ? last_error() : 0;
	link->id->qp = link->qp;
	return err;
}

/* conn. An iWARP device completes a write without hearing from the peer, so there it is a read. */
static void post_probe(struct verbs_link *link, bool read)
{
	struct ibv_sge sink = { 0 };
	struct ibv_send_wr *bad, wr = {
		.wr_id = wr_id(link->conn, WR_PROBE),
		.sg_list = &sink,
		.num_sge = read,
		.opcode = read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
	};

	link->probe_out = !ibv_post_send(link->qp, &wr, &bad);
}

/*
 * Without the peer-to-peer handshake, which siw never asks for, a server may send nothing until it
 * has heard from the client. An empty write lets it, and its application never sees that.
 */
void verbs_speak_first(struct conn *conn)
{
	loop_lock(&conn->worker->loop);
	lock(&conn->lock);
	post_probe(conn->link, false);
	unlock(&conn->lock);
	loop_unlock(&conn->worker->loop);
}

enum pulse verbs_pulse(struct conn *conn)
{
	struct verbs_link *link = conn->link;
	bool iwarp = is_iwarp(link->qp->context), heard;

	verbs_cq_drain(link->cq);
	lock(&conn->lock);
	/* A probe may be behind many requests that are making their way. */
	heard = !link->probe_out || link->completed_at_pulse != conn->pub.stats.tx_pkt;
	link->completed_at_pulse = conn->pub.stats.tx_pkt;
	if (!link->probe_out && !conn->broken &&
	    (iwarp ? conn->capabilities & MSK_CAP_READ : !conn->sq.active))
		post_probe(link, iwarp);
	unlock(&conn->lock);
	return heard ? PULSE_HEARD : PULSE_UNANSWERED;
}
