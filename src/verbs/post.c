/* SPDX-License-Identifier: MIT */
/* Handing requests to a queue pair. */
#include <string.h>

#include "verbs.h"

static COLD void post_failed(struct conn *conn, const char *call, int result, long refused)
{
	struct verbs_link *link = conn->link;
	int err = post_error(result);

	link->written_off += (unsigned int)refused;
	conn_fail(conn, err, "%s: %s", call, strerror(err));
}

static void fill_remote(struct ibv_send_wr *wr, struct request *req, struct verbs_link *link)
{
	wr->wr.rdma.remote_addr = req->remote.addr;
	wr->wr.rdma.rkey = req->remote.key;
	if (req->op == OP_WRITE) {
		wr->opcode = IBV_WR_RDMA_WRITE;
		return;
	}
	wr->opcode = IBV_WR_RDMA_READ;
	wr->send_flags = IBV_SEND_SIGNALED;
	/* An iWARP read names its sink even if it is empty. */
	if (!req->num_sge && is_iwarp(link->qp->context)) {
		req->sge[0] = (struct ibv_sge){ 0 };
		wr->num_sge = 1;
	}
}

/*
 * Each request is signalled, not just the last of a chain. A send that finds no receive waits at
 * the peer for as long as it takes, and would hide the completion of all those before it: from
 * callers who wait for them, and from a destroy that must tell a slow peer from a dead one.
 */
static ALWAYS_INLINE void fill_send(struct ibv_send_wr *wr, struct request *req, struct conn *conn)
{
	struct verbs_link *link = conn->link;

	wr->wr_id = wr_id(conn, WR_SEND);
	wr->next = wr + 1;
	wr->sg_list = req->sge;
	wr->num_sge = req->num_sge;
	wr->opcode = IBV_WR_SEND;
	wr->send_flags =
		IBV_SEND_SIGNALED | (req->length <= link->max_inline ? IBV_SEND_INLINE : 0);
	if (req->op != OP_SEND)
		fill_remote(wr, req, link);
}

void verbs_send(struct conn *conn)
{
	struct verbs_link *link = conn->link;
	struct ibv_send_wr wrs[POST_BATCH], *wr, *bad = wrs;
	struct request *req;
	int result;

	do {
		for (wr = wrs; wr < wrs + POST_BATCH && (req = queue_take(&conn->sq)); wr++)
			fill_send(wr, req, conn);
		if (wr == wrs)
			return;
		wr[-1].next = NULL;
		result = ibv_post_send(link->qp, wrs, &bad);
	} while (likely(!result) && conn->sq.unsent);
	if (unlikely(result))
		post_failed(conn, "ibv_post_send", result, bad ? wr - bad : 0); /* NULL: doorbell */
}

/* To some devices a length of 0 means 2 GiB, so empty elements are left out. */
void verbs_fill_recv(struct ibv_recv_wr *wr, struct request *req, struct ibv_sge *scratch)
{
	wr->next = NULL;
	if (likely(req->num_sge == 1)) {
		wr->sg_list = req->sge;
		wr->num_sge = req->length != 0;
		return;
	}
	wr->sg_list = scratch;
	wr->num_sge = 0;
	for (int i = 0; i < req->num_sge; i++)
		if (req->sge[i].length)
			scratch[wr->num_sge++] = req->sge[i];
}

/* Receives are never held back, so there is seldom more than one. */
void verbs_recv(struct conn *conn)
{
	struct verbs_link *link = conn->link;
	struct ibv_sge scratch[QUEUE_MAX_SGE];
	struct ibv_recv_wr wr, *bad;
	struct request *req;

	while ((req = queue_take(&conn->rq))) {
		int result;

		wr.wr_id = wr_id(conn, WR_RECV);
		verbs_fill_recv(&wr, req, scratch);
		result = ibv_post_recv(link->qp, &wr, &bad);
		if (unlikely(result)) {
			post_failed(conn, "ibv_post_recv", result, 1);
			return;
		}
	}
}
