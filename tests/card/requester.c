/* SPDX-License-Identifier: MIT */
/* The card's side of a send queue: it turns requests into packets, and answers into completions. */
#include "card.h"

#define BURST 8
/* TCP gives up on a silent peer after about this long. */
#define IWARP_PATIENCE (900000 * MSEC)

static bool awaits_data(const struct wqe *wqe)
{
	return wqe->wr.opcode == IBV_WR_RDMA_READ || wqe->wr.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       wqe->wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static enum ibv_wc_opcode completion_opcode(enum ibv_wr_opcode opcode)
{
	switch (opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
		return IBV_WC_SEND;
	case IBV_WR_RDMA_READ:
		return IBV_WC_RDMA_READ;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return IBV_WC_COMP_SWAP;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return IBV_WC_FETCH_ADD;
	default:
		return IBV_WC_RDMA_WRITE;
	}
}

/* The slot of an unsignalled request is free only once a later completion has been polled. */
void requester_complete(struct qp *qp, enum ibv_wc_status status)
{
	struct wqe *wqe = TAILQ_FIRST(&qp->sends);

	qp->unsignalled++;
	if (status || wqe->wr.send_flags & IBV_SEND_SIGNALED || qp->init.sq_sig_all) {
		struct cqe *cqe = cq_add(qp->pub.send_cq, qp, wqe->wr_id, status);

		cqe_holds_slots(qp->pub.send_cq, cqe, &qp->sends_used, qp->unsignalled);
		qp->unsignalled = 0;
		if (!status)
			cqe->wc.opcode = completion_opcode(wqe->wr.opcode);
	}
	if (qp->next_send == wqe)
		qp->next_send = TAILQ_NEXT(wqe, node);
	TAILQ_REMOVE(&qp->sends, wqe, node);
	free(wqe);
}

static void finish(struct qp *qp, struct wqe *wqe, enum ibv_wc_status status)
{
	wqe->finished = true;
	wqe->status = status;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow TAILQ_REMOVE() */
	while (qp_works(qp) && (wqe = TAILQ_FIRST(&qp->sends)) && wqe->finished) {
		status = wqe->status;
		requester_complete(qp, status);
		if (status)
			qp_fail(qp);
	}
}

static struct packet packet_for(const struct qp *qp, const struct wqe *wqe)
{
	const struct ibv_send_wr *wr = &wqe->wr;
	bool atomic = awaits_data(wqe) && wr->opcode != IBV_WR_RDMA_READ;

	return (struct packet){
		.type = PACKET_REQUEST,
		.size = awaits_data(wqe) ? 0 : (uint32_t)MIN(wqe->length - qp->sent, MAX_PAYLOAD),
		.serial = wqe->serial,
		.opcode = wr->opcode,
		.rkey = atomic ? wr->wr.atomic.rkey : wr->wr.rdma.rkey,
		.addr = atomic ? wr->wr.atomic.remote_addr : wr->wr.rdma.remote_addr,
		.imm = wr->imm_data,
		.offset = qp->sent,
		.length = wqe->length,
		.compare_add = wr->wr.atomic.compare_add,
		.swap = wr->wr.atomic.swap,
	};
}

static void send_packet(struct qp *qp, struct wqe *wqe)
{
	static char payload[MAX_PAYLOAD];
	struct packet packet = packet_for(qp, wqe);

	if (wqe->length > card.profile->max_msg_sz) {
		finish(qp, wqe, IBV_WC_LOC_LEN_ERR);
	} else if (!gather(qp->pub.pd, wqe, qp->sent, payload, packet.size)) {
		finish(qp, wqe, IBV_WC_LOC_PROT_ERR);
	} else if (card.path_mtu && MIN(wqe->length, PORT_MTU) > card.path_mtu) {
		qp->unheard = true;
	} else {
		wire_send(qp->requests, &packet, payload);
		qp->ration -= qp->ration > 0;
		qp->sent += packet.size;
		if (qp->sent < wqe->length && !awaits_data(wqe))
			return;
		qp->sent = 0;
		qp->reads_out += awaits_data(wqe);
		qp->next_send = TAILQ_NEXT(wqe, node);
		if (has(IWARP) && !awaits_data(wqe))
			finish(qp, wqe, IBV_WC_SUCCESS);
	}
}

static bool is_silent(const struct qp *qp)
{
	return qp->unheard || !qp->requests || qp->requests->cut || qp->requests->fd < 0 ||
	       card.port_down;
}

static bool may_send(struct qp *qp)
{
	const struct wqe *wqe = qp->next_send;

	return wqe && qp->attr.qp_state == IBV_QPS_RTS && !wqe->finished && !qp->awaits_receive &&
	       qp->ration && !is_silent(qp) &&
	       (!awaits_data(wqe) || qp->reads_out < qp->attr.max_rd_atomic) &&
	       wire_flush(qp->requests);
}

/* The wire loses nothing by chance, so the model waits out all the retries in one go. */
static void count_retries(struct qp *qp)
{
	uint64_t patience = (UINT64_C(4096) << qp->attr.timeout) * (qp->attr.retry_cnt + 1U);

	if (!is_silent(qp) || TAILQ_EMPTY(&qp->sends) || !(has(IWARP) || qp->attr.timeout)) {
		qp->gives_up_at = 0;
	} else if (!qp->gives_up_at) {
		qp->gives_up_at = card_now() + (has(IWARP) ? IWARP_PATIENCE : patience);
	} else if (card_now() >= qp->gives_up_at) {
		finish(qp, TAILQ_FIRST(&qp->sends),
		       has(IWARP) ? IBV_WC_WR_FLUSH_ERR : IBV_WC_RETRY_EXC_ERR);
	}
}

bool requester_run(struct qp *qp)
{
	for (unsigned int burst = 1 + random_below(BURST); burst && may_send(qp); burst--)
		send_packet(qp, qp->next_send);
	if (qp_works(qp))
		count_retries(qp);
	return may_send(qp);
}

static void take_response(struct qp *qp, struct wqe *wqe, const struct packet *packet,
			  const void *payload)
{
	/* On iWARP a response is a write to the reader's memory. */
	int access = has(IWARP) ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_LOCAL_WRITE;

	if (!scatter(qp->pub.pd, wqe, packet->offset, payload, packet->size, access)) {
		finish(qp, wqe, IBV_WC_LOC_PROT_ERR);
	} else if (packet->offset + packet->size == packet->length) {
		qp->reads_out--;
		finish(qp, wqe, IBV_WC_SUCCESS);
	}
}

/* The responder has dropped @wqe and all that followed it. */
static void go_back(struct qp *qp, struct wqe *wqe)
{
	if (qp->attr.rnr_retry != 7) {
		finish(qp, wqe, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	for (struct wqe *later = wqe; later != qp->next_send; later = TAILQ_NEXT(later, node))
		qp->reads_out -= awaits_data(later);
	qp->next_send = wqe;
	qp->sent = 0;
	qp->awaits_receive = true;
}

void requester_hear(struct qp *qp, const struct packet *packet, const void *payload)
{
	struct wqe *wqe;

	qp->awaits_receive &= packet->type != PACKET_READY;
	qp->unheard |= packet->type == PACKET_SILENCE;
	TAILQ_FOREACH(wqe, &qp->sends, node)
		if (wqe->serial == packet->serial)
			break;
	if (!wqe || !qp_works(qp) || wqe->finished)
		return;
	if (packet->type == PACKET_ACK || packet->type == PACKET_NAK)
		finish(qp, wqe, packet->status);
	else if (packet->type == PACKET_RESPONSE)
		take_response(qp, wqe, packet, payload);
	else if (packet->type == PACKET_NOT_READY)
		go_back(qp, wqe);
}
