/* SPDX-License-Identifier: MIT */
/*
 * A probe is an empty write, which needs neither a key nor a receive at the peer. A device gives up
 * by itself on a request that is not acknowledged, but not on one that waits for a receive. So
 * keepalive needs only a short enough ACK timeout, and a probe while no other request is out.
 */
#include "verbs.h"

/* An iWARP device completes a write without hearing from the peer, so there it is a read. */
static void post_probe(struct verbs_link *vl, bool read)
{
	struct ibv_sge sink = { 0 };
	struct ibv_send_wr *bad, wr = {
		.wr_id = wr_id(vl->link, WR_PROBE),
		.sg_list = &sink,
		.num_sge = read,
		.opcode = read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma.rkey = 1, /* some iWARP adapters dislike 0 */
	};

	assert_poll_held(vl->link);
	assert_held(&vl->link->lock);
	vl->probe_out = !ibv_post_send(vl->qp, &wr, &bad);
}

/*
 * Without the peer-to-peer handshake, which siw never asks for, a server may send nothing until it
 * has heard from the client. An empty write lets it, and its application never sees that.
 */
void verbs_speak_first(struct link *link)
{
	loop_lock(&link->worker->loop);
	lock(&link->lock);
	post_probe(link->priv, false);
	if (!((struct verbs_link *)link->priv)->probe_out)
		link_fail_locked(link, EIO, "the device refused the write that opens a connection");
	unlock(&link->lock);
	loop_unlock(&link->worker->loop);
}

enum probe_result verbs_probe(struct link *link, unsigned int *silent_ms)
{
	struct verbs_link *vl = link->priv;
	bool iwarp = is_iwarp(vl->qp->context), heard;

	/* The answer may be waiting in the queue, if a callback has kept the worker from it. */
	if (vl->probe_out)
		verbs_cq_drain(vl->cq);
	lock(&link->lock);
	/* The probe may be queued behind other requests, whose completions count as answers. */
	heard = !vl->probe_out || vl->completed_at_probe != link->trans->stats.tx_pkt;
	vl->completed_at_probe = link->trans->stats.tx_pkt;
	if (!vl->probe_out && !link->broken &&
	    (iwarp ? link->capabilities & MSK_CAP_READ : !link->sq.active))
		post_probe(vl, iwarp);
	unlock(&link->lock);
	return heard ? PROBE_HEARD : PROBE_UNANSWERED;
}
