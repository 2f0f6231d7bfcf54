/* SPDX-License-Identifier: MIT */
/* The card's side of a receive queue: it carries out the peer's requests, and answers them. */
#include "card.h"

#define PSN_MASK 0xffffff

static void answer(struct qp *qp, const struct packet *request, enum packet_type type,
		   enum ibv_wc_status status)
{
	struct packet packet = { .type = type, .serial = request->serial, .status = status };

	if (!has(IWARP))
		wire_send(qp->answers, &packet, NULL);
}

static void refuse(struct qp *qp, const struct packet *request, enum ibv_wc_status status)
{
	answer(qp, request, PACKET_NAK, status);
	qp_fail(qp);
}

void responder_refuse(struct qp *qp, const struct packet *request, enum ibv_wc_status status)
{
	raise_event(status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR
						    : IBV_EVENT_QP_REQ_ERR,
		    qp);
	refuse(qp, request, status);
}

struct cqe *responder_complete(struct qp *qp, struct wqe *wqe, enum ibv_wc_status status)
{
	struct cqe *cqe = cq_add(qp->pub.recv_cq, qp, wqe->wr_id, status);

	cqe_holds_slots(qp->pub.recv_cq, cqe, &receives_of(qp)->used, 1);
	qp->filling = NULL;
	free(wqe);
	return cqe;
}

/* Returns false if there is none, which an iWARP connection does not survive. */
static bool take_receive(struct qp *qp, const struct packet *packet)
{
	struct wqes *queue = &receives_of(qp)->queue;

	if (packet->offset)
		return true;
	qp->filling = TAILQ_FIRST(queue);
	if (qp->filling) {
		TAILQ_REMOVE(queue, qp->filling, node);
	} else if (has(IWARP)) {
		responder_refuse(qp, packet, IBV_WC_REM_OP_ERR);
	} else {
		qp->not_ready = qp->dropping = true;
		qp->refused_serial = packet->serial;
		answer(qp, packet, PACKET_NOT_READY, 0);
	}
	return qp->filling;
}

static struct cqe *deliver(struct qp *qp, const struct packet *packet, enum ibv_wc_opcode opcode)
{
	struct cqe *cqe = responder_complete(qp, qp->filling, IBV_WC_SUCCESS);

	cqe->wc.opcode = opcode;
	cqe->wc.byte_len = (uint32_t)packet->length;
	if (packet->opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
		cqe->wc.wc_flags = IBV_WC_WITH_IMM;
		cqe->wc.imm_data = packet->imm;
	}
	answer(qp, packet, PACKET_ACK, 0);
	return cqe;
}

static void deliver_in_cqe(struct qp *qp, const struct packet *packet, const void *payload)
{
	struct wqe *copy = memcpy(zalloc(sizeof(*copy)), qp->filling, sizeof(*copy));
	struct cqe *cqe = deliver(qp, packet, IBV_WC_RECV);

	cqe->scatter_to = copy;
	memcpy(cqe->data, payload, packet->size);
}

static bool is_last(const struct packet *packet)
{
	return packet->offset + packet->size == packet->length;
}

static void take_send(struct qp *qp, const struct packet *packet, const void *payload)
{
	if (!take_receive(qp, packet))
		return;
	if (packet->offset + packet->size > qp->filling->length) {
		responder_complete(qp, qp->filling, IBV_WC_LOC_LEN_ERR);
		refuse(qp, packet, IBV_WC_REM_INV_REQ_ERR);
	} else if (qp->scatters && packet->length <= MAX_SCATTER) {
		deliver_in_cqe(qp, packet, payload);
	} else if (!scatter(qp->pub.pd, qp->filling, packet->offset, payload, packet->size,
			    IBV_ACCESS_LOCAL_WRITE)) {
		responder_complete(qp, qp->filling, IBV_WC_LOC_PROT_ERR);
		refuse(qp, packet, IBV_WC_REM_OP_ERR);
	} else if (is_last(packet)) {
		deliver(qp, packet, IBV_WC_RECV);
	}
}

/* Return the memory that the whole request names. If the peer may not have it, it is refused. */
static char *reach(struct qp *qp, const struct packet *packet, int access)
{
	static char nothing;
	char *memory = &nothing;

	if (packet->length)
		memory =
			memory_find(qp->pub.pd, packet->rkey, packet->addr, packet->length, access);
	if (memory && (has(IWARP) || qp->attr.qp_access_flags & (unsigned int)access))
		return memory;
	responder_refuse(qp, packet, IBV_WC_REM_ACCESS_ERR);
	return NULL;
}

static void take_write(struct qp *qp, const struct packet *packet, const void *payload)
{
	char *memory = reach(qp, packet, IBV_ACCESS_REMOTE_WRITE);
	bool immediate = packet->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;

	if (!memory || (immediate && !take_receive(qp, packet)))
		return;
	memcpy(memory + packet->offset, payload, packet->size);
	if (!is_last(packet))
		return;
	if (immediate)
		deliver(qp, packet, IBV_WC_RECV_RDMA_WITH_IMM);
	else
		answer(qp, packet, PACKET_ACK, 0);
}

static void take_atomic(struct qp *qp, const struct packet *packet)
{
	uint64_t *word = (uint64_t *)reach(qp, packet, IBV_ACCESS_REMOTE_ATOMIC), before;
	struct packet response = {
		.type = PACKET_RESPONSE,
		.size = sizeof(before),
		.serial = packet->serial,
		.length = sizeof(before),
	};

	if (!word)
		return;
	before = *word;
	if (packet->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		*word += packet->compare_add;
	else if (before == packet->compare_add)
		*word = packet->swap;
	wire_send(qp->answers, &response, &before);
}

static void carry_out(struct qp *qp, const struct packet *packet, const void *payload)
{
	bool read = packet->opcode == IBV_WR_RDMA_READ;

	if (packet->opcode == IBV_WR_SEND || packet->opcode == IBV_WR_SEND_WITH_IMM)
		take_send(qp, packet, payload);
	else if (packet->opcode == IBV_WR_RDMA_WRITE ||
		 packet->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		take_write(qp, packet, payload);
	else if (!qp->attr.max_dest_rd_atomic ||
		 (!read && (packet->addr % 8 || packet->length != 8)))
		responder_refuse(qp, packet, IBV_WC_REM_INV_REQ_ERR);
	else if (!read)
		take_atomic(qp, packet);
	else if (reach(qp, packet, IBV_ACCESS_REMOTE_READ))
		wire_send_read(qp->answers, packet);
}

void responder_hear(struct qp *qp, const struct packet *packet, const void *payload)
{
	if (qp->dropping && (packet->serial != qp->refused_serial || packet->offset))
		return;
	qp->dropping = false;
	carry_out(qp, packet, payload);
	if (!qp->dropping)
		qp->attr.rq_psn =
			(qp->attr.rq_psn + MAX(howmany(packet->size, PORT_MTU), 1)) & PSN_MASK;
}

void responder_run(struct qp *qp)
{
	if (!qp->not_ready || (qp_works(qp) && TAILQ_EMPTY(&receives_of(qp)->queue)))
		return;
	qp->not_ready = false;
	wire_send(qp->answers, &(struct packet){ .type = PACKET_READY }, NULL);
}
