/* SPDX-License-Identifier: MIT */
/* Handing requests to a queue pair. */
#include <endian.h>

#include "verbs.h"

static void fill_atomic(struct ibv_send_wr *wr, const struct request *req)
{
	wr->opcode =
		req->op == OP_FETCH_ADD ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
	wr->wr.atomic.remote_addr = req->remote.addr;
	wr->wr.atomic.compare_add = req->remote.operand;
	wr->wr.atomic.swap = req->remote.swap;
	wr->wr.atomic.rkey = req->remote.key;
}

static void fill_read(struct ibv_send_wr *wr, struct request *req, struct link *link)
{
	const struct ibv_mr *sink = verbs_domain_of(link)->sink;

	wr->opcode = IBV_WR_RDMA_READ;
	/* A flush reads one byte, as a card answers an empty read without waiting for writes. */
	if (req->op == OP_FLUSH) {
		req->sge[0] = (struct ibv_sge){ (uintptr_t)sink->addr, 1, sink->lkey };
		wr->num_sge = 1;
	} else if (!req->num_sge && is_iwarp(sink->context)) {
		/* An iWARP read names its sink even if it is empty. */
		wr->num_sge = 1;
	}
}

/* Fill in what sets an operation apart from a plain send. */
static void fill_other(struct ibv_send_wr *wr, struct request *req, struct link *link)
{
	if (req->op == OP_SEND_IMM) {
		wr->opcode = IBV_WR_SEND_WITH_IMM;
		wr->imm_data = htobe32((uint32_t)req->remote.operand);
		return;
	}
	wr->wr.rdma.remote_addr = req->remote.addr;
	wr->wr.rdma.rkey = req->remote.key;
	if (req->op < OP_READ) {
		wr->opcode = req->op == OP_WRITE ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_WRITE_WITH_IMM;
		wr->imm_data = htobe32((uint32_t)req->remote.operand);
		return;
	}
	wr->send_flags = IBV_SEND_SIGNALED;
	if (req->op < OP_FETCH_ADD)
		fill_read(wr, req, link);
	else
		fill_atomic(wr, req);
}

/*
 * Each request is signalled, not just the last of a chain. A send that finds no receive waits at
 * the peer for as long as it takes. It would hide the completion of all those before it from
 * callers who wait for them, and from a destroy that must tell a slow peer from a dead one.
 */
static ALWAYS_INLINE void fill_send(struct ibv_send_wr *wr, struct request *req, struct link *link,
				    uint64_t id, uint32_t max_inline)
{
	wr->wr_id = id;
	wr->next = wr + 1;
	wr->sg_list = req->sge;
	wr->num_sge = req->num_sge;
	wr->opcode = IBV_WR_SEND;
	wr->send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
	/* A length of 0 wraps round. irdma uses the first element even if there is none. */
	if (unlikely(req->length - 1 >= max_inline)) {
		wr->send_flags = IBV_SEND_SIGNALED;
		if (!req->length)
			req->sge[0] = (struct ibv_sge){ 0 };
	}
	if (unlikely(req->op != OP_SEND))
		fill_other(wr, req, link);
}

/* Take from one to @count unsent requests, chain them in @wrs, and return the chain's end. */
static ALWAYS_INLINE struct ibv_send_wr *fill_chain(struct link *link, struct ibv_send_wr *wrs,
						    unsigned int count)
{
	uint32_t max_inline = ((struct verbs_link *)link->priv)->max_inline;
	uint64_t id = wr_id(verbs_qp_of(link), WR_SEND);
	struct request *req = link->sq.unsent;
	struct ibv_send_wr *wr = wrs;

	do {
		fill_send(wr++, req, link, id, max_inline);
		req = req->next;
	} while (req && wr < wrs + count);
	wr[-1].next = NULL;
	queue_took(&link->sq, (unsigned int)(wr - wrs), req);
	link->sq.taken += (unsigned int)(wr - wrs);
	return wr;
}

void verbs_send(struct link *link)
{
	struct ibv_send_wr wrs[POST_BATCH], *bad = NULL;
	struct verbs_link *vl = link->priv;

	assert_held(&link->lock);
	while (link->sq.unsent && queue_room(&link->sq)) {
		struct ibv_send_wr *end =
			fill_chain(link, wrs, min(queue_room(&link->sq), POST_BATCH));
		int result = ibv_post_send(vl->qp, wrs, &bad);

		/* If only the doorbell failed, the driver names no request as bad. */
		if (unlikely(result)) {
			verbs_post_failed(link, "ibv_post_send", result, bad ? end - bad : 0);
			return;
		}
	}
}

/* To some devices a length of 0 means 2 GiB, so empty elements are left out. irdma uses the first
 * even if there is none. */
void verbs_fill_recv(struct ibv_recv_wr *wr, struct request *req, struct ibv_sge *scratch,
		     const struct ibv_context *context)
{
	wr->next = NULL;
	wr->sg_list = scratch;
	wr->num_sge = 0;
	scratch[0] = (struct ibv_sge){ 0 };
	for (int i = 0; i < req->num_sge; i++)
		if (req->sge[i].length)
			scratch[wr->num_sge++] = req->sge[i];
	/* siw refuses a receive that has no element at all. */
	if (!wr->num_sge && is_iwarp(context))
		wr->num_sge = 1;
}

static ALWAYS_INLINE bool post_recv(struct link *link, struct ibv_recv_wr *wr)
{
	struct verbs_link *vl = link->priv;
	struct ibv_recv_wr *bad;
	int result;

	assert_held(&link->lock);
	wr->wr_id = wr_id(vl->pair, WR_RECV);
	result = ibv_post_recv(vl->qp, wr, &bad);
	/* Taking the link back from wr_id spares the compiler a saved register across the call. */
	if (unlikely(result))
		verbs_post_failed(((struct verbs_qp *)wr_object(wr->wr_id))->link, "ibv_post_recv",
				  result, 1);
	return !result;
}

NOINLINE void verbs_recv_all(struct link *link)
{
	struct ibv_sge scratch[QUEUE_MAX_SGE];
	struct ibv_recv_wr wr;
	struct request *req;

	do {
		req = queue_take(&link->rq);
		if (req)
			verbs_fill_recv(&wr, req, scratch, link->domain->pub.context);
	} while (req && post_recv(link, &wr));
}

/* Receives are never held back, so unless the queue is full, the new one is the only one. */
void verbs_recv(struct link *link)
{
	struct request *req = link->rq.unsent;
	struct ibv_recv_wr wr;

	if (unlikely(req->num_sge != 1 || !req->length)) {
		verbs_recv_all(link);
	} else if (likely(queue_take(&link->rq))) {
		wr.next = NULL;
		wr.sg_list = req->sge;
		wr.num_sge = 1;
		post_recv(link, &wr);
	}
}

static bool post_empty(struct verbs_qp *pair, enum wr_kind kind, bool read)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = wr_id(pair, kind),
		.sg_list = &(struct ibv_sge){ 0 },
		.num_sge = read,
		.opcode = read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma.rkey = 1, /* some iWARP adapters dislike 0 */
	};

	assert_held(&pair->cq->worker->loop.lock);
	return !ibv_post_send(pair->qp, &wr, &bad);
}

/*
 * Nobody knows how many shared receives a queue pair has taken. IBV_EVENT_QP_LAST_WQE_REACHED says
 * that it holds no more, but comes on a descriptor that belongs to the whole process. So a marker,
 * an empty write that most devices flush last, stands in for that event.
 */
void verbs_post_marker(struct verbs_qp *pair)
{
	pair->marker_out = post_empty(pair, WR_MARKER, false);
}

void verbs_post_probe(struct verbs_qp *pair, bool read)
{
	assert_held(&pair->link->lock);
	pair->probe_out = post_empty(pair, WR_PROBE, read);
}
