/* SPDX-License-Identifier: MIT */
/*
 * Probes: empty writes, which need neither a key nor a receive at the peer. A device gives up by
 * itself on a request that is not acknowledged, and knows that apart from one that waits for a
 * receive. So keepalive takes only a short enough timeout, and a probe while there is no request.
 */
#include "verbs.h"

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
		.wr.rdma.rkey = 1, /* some iWARP adapters dislike 0 */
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
	if (!((struct verbs_link *)conn->link)->probe_out)
		conn_fail(conn, EIO, "the device refused the write that opens a connection");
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
