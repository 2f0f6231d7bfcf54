/* SPDX-License-Identifier: MIT */
/* What each incoming frame means: where its payload goes, and what follows once it is whole. */
#include "tcp.h"

void tcp_rx_stop(struct tcp_link *link, int err, const char *why)
{
	link->rx.stopped = true;
	lock(&link->conn->lock);
	conn_fail(link->conn, err, "%s", why);
	unlock(&link->conn->lock);
}

static int fault_to_errno(enum fault fault)
{
	switch (fault) {
	case FAULT_TOO_LONG:
		return EMSGSIZE;
	case FAULT_READ_KEY:
	case FAULT_READ_BOUNDS:
	case FAULT_ACCESS:
	case FAULT_KEY:
	case FAULT_BOUNDS:
		return EACCES;
	default:
		return EPROTO;
	}
}

bool tcp_rx_fault(struct tcp_link *link, enum fault fault)
{
	struct tcp_rx *rx = &link->rx;
	bool in_read = rx->seg.opcode == RDMAP_READ_REQUEST && fault_to_errno(fault) == EACCES;
	struct conn *conn = link->conn;

	rx->stopped = true;
	lock(&conn->lock);
	tcp_terminate(link, fault, fault == FAULT_CRC ? NULL : rx->header,
		      in_read ? rx->control : NULL);
	conn_fail(conn, fault_to_errno(fault), "the peer sent %s", fault_text(fault));
	unlock(&conn->lock);
	return false;
}

/* A shared buffer is not the connection's to fail. */
static void blame_request(struct conn *conn, struct request *req, enum ibv_wc_status status)
{
	if (req->op == OP_RECV && conn->shared)
		return;
	lock(&conn->lock);
	req->status = (uint8_t)status;
	unlock(&conn->lock);
}

bool tcp_sink_unreachable(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	struct conn *conn = link->conn;

	if (rx->seg.opcode == RDMAP_WRITE)
		return tcp_rx_fault(link, FAULT_KEY);
	blame_request(conn,
		      is_tagged(rx->seg.opcode) || rx->seg.opcode == RDMAP_ATOMIC_RESPONSE
			      ? rx->read
			      : rx->receive,
		      IBV_WC_LOC_PROT_ERR);
	lock(&conn->lock);
	tcp_terminate(link, FAULT_LOCAL, NULL, NULL);
	unlock(&conn->lock);
	tcp_rx_stop(link, EACCES, "a buffer is not registered for writing");
	return false;
}

bool tcp_check_remote(struct tcp_link *link, const struct ibv_sge *range, int access)
{
	bool read = access != IBV_ACCESS_REMOTE_WRITE;

	/* An empty operation touches nothing, and its key must not be looked at. */
	switch (range->length ? keys_check(link->keys, range, access) : REACH_OK) {
	case REACH_OK:
		return true;
	case REACH_NO_KEY:
		return tcp_rx_fault(link, read ? FAULT_READ_KEY : FAULT_KEY);
	case REACH_BOUNDS:
		return tcp_rx_fault(link, read ? FAULT_READ_BOUNDS : FAULT_BOUNDS);
	default:
		return tcp_rx_fault(link, FAULT_ACCESS);
	}
}

static bool set_sink(struct tcp_rx *rx, const struct ibv_sge *sink, uint32_t offset, int access)
{
	rx->sink = sink;
	rx->sink_offset = offset;
	rx->sink_access = access;
	return true;
}

static struct request *take_shared_receive(struct tcp_link *link)
{
	struct shared *shared = link->conn->shared;
	struct request *req;

	lock(&shared->lock);
	req = shared_take(shared);
	if (!req) {
		tcp_domain_of(shared->domain)->shared_wanted = true;
		queue_note_left(&shared->queue, 0);
	}
	unlock(&shared->lock);
	if (req)
		list_remove(&link->hungry_node);
	else if (list_empty(&link->hungry_node))
		list_append(&link->poller->hungry, &link->hungry_node);
	return req;
}

static struct request *take_receive(struct tcp_link *link)
{
	struct conn *conn = link->conn;
	struct request *req;

	if (conn->shared)
		return take_shared_receive(link);
	lock(&conn->lock);
	req = queue_take(&conn->rq);
	link->wants_receive = !req;
	link->receives -= req != NULL;
	queue_note_left(&conn->rq, link->receives);
	unlock(&conn->lock);
	return req;
}

static bool find_receive(struct tcp_link *link)
{
	link->rx.receive = take_receive(link);
	link->rx.stalled = !link->rx.receive;
	return link->rx.receive;
}

static void complete_receive(struct tcp_link *link, const uint32_t *imm)
{
	struct tcp_rx *rx = &link->rx;
	struct conn *conn = link->conn;

	if (conn->shared) {
		shared_complete(conn, rx->receive, rx->received, imm);
	} else {
		lock(&conn->lock);
		rx->receive->length = rx->received;
		if (unlikely(imm))
			request_set_imm(rx->receive, *imm);
		conn_complete(conn, &conn->rq);
		conn_schedule(conn);
		unlock(&conn->lock);
	}
	rx->receive = NULL;
	rx->received = 0;
}

static bool begin_send(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;

	if (unlikely(rx->seg.offset != rx->received))
		return tcp_rx_fault(link, FAULT_OFFSET);
	if (!rx->receive && !find_receive(link))
		return false;
	if (unlikely(rx->seg.size > rx->receive->length - rx->received)) {
		blame_request(link->conn, rx->receive, IBV_WC_LOC_LEN_ERR);
		return tcp_rx_fault(link, FAULT_TOO_LONG);
	}
	return set_sink(rx, rx->receive->sge, rx->received, IBV_ACCESS_LOCAL_WRITE);
}

static bool end_send(struct tcp_link *link)
{
	link->rx.received += link->rx.seg.size;
	if (link->rx.seg.last)
		complete_receive(link, NULL);
	return true;
}

static bool begin_write(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;

	rx->target = (struct ibv_sge){ .addr = rx->seg.offset,
				       .length = rx->seg.size,
				       .lkey = rx->seg.stag };
	rx->in_write = !rx->seg.last;
	return tcp_check_remote(link, &rx->target, IBV_ACCESS_REMOTE_WRITE) &&
	       set_sink(rx, &rx->target, 0, IBV_ACCESS_REMOTE_WRITE);
}

/* conn. All that is ahead of it is finished, and about to be retired. */
static struct request *oldest_open_read(struct tcp_link *link)
{
	struct request *req = link->tx.reads_out ? link->conn->sq.pending.head : NULL;

	while (req && req->stage != READ_ASKED)
		req = req->next;
	return req;
}

static bool find_read(struct tcp_link *link)
{
	lock(&link->conn->lock);
	link->rx.read = oldest_open_read(link);
	unlock(&link->conn->lock);
	return link->rx.read;
}

static bool begin_response(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	const struct segment *seg = &rx->seg;
	uint32_t left;

	if (unlikely(rx->rtr_response_awaited))
		return (seg->last && !seg->size) || tcp_rx_fault(link, FAULT_BOUNDS);
	if (!rx->read && unlikely(!find_read(link) || rx->read->op >= OP_FETCH_ADD))
		return tcp_rx_fault(link, FAULT_OPCODE);
	left = read_size(rx->read) - rx->read_so_far;
	if (unlikely(seg->size && seg->stag != SINK_STAG))
		return tcp_rx_fault(link, FAULT_KEY);
	if (unlikely((seg->size && seg->offset != rx->read_so_far) || seg->size > left ||
		     (seg->last && seg->size != left)))
		return tcp_rx_fault(link, FAULT_BOUNDS);
	return set_sink(rx, rx->read->op == OP_FLUSH ? NULL : rx->read->sge, rx->read_so_far,
			IBV_ACCESS_LOCAL_WRITE);
}

static void complete_read(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	struct conn *conn = link->conn;

	lock(&conn->lock);
	if (rx->read)
		rx->read->stage = READ_ANSWERED;
	/* The depth may have been holding requests back. */
	if (link->tx.reads_out-- == link->tx.max_reads)
		tcp_kick(link);
	tcp_retire(conn);
	unlock(&conn->lock);
	rx->read = NULL;
	rx->read_so_far = 0;
	rx->rtr_response_awaited = false;
}

static bool end_response(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;

	rx->read_so_far += rx->seg.size;
	rx->response_bytes += rx->seg.size;
	if (rx->seg.last)
		complete_read(link);
	return true;
}

/* These come in one frame, and are acted on from rx.control. */
static bool begin_control(struct tcp_link *link, uint32_t least, uint32_t most)
{
	const struct segment *seg = &link->rx.seg;

	if (unlikely(!seg->last || seg->offset || seg->size < least || seg->size > most))
		return tcp_rx_fault(link, FAULT_STREAM);
	return set_sink(&link->rx, NULL, 0, 0);
}

/* It takes a receive as a message does, and so cannot come in the middle of one. */
static bool begin_immediate(struct tcp_link *link)
{
	if (unlikely(link->rx.receive))
		return tcp_rx_fault(link, FAULT_OFFSET);
	return begin_control(link, IMMEDIATE_SIZE, IMMEDIATE_SIZE) && find_receive(link);
}

static bool end_immediate(struct tcp_link *link)
{
	uint32_t imm = get32(link->rx.control);

	complete_receive(link, &imm);
	return true;
}

static bool end_atomic_response(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	uint64_t earlier = get64(rx->control + 4);
	struct iovec sink;

	if (unlikely(rx->read || rx->rtr_response_awaited || !find_read(link) ||
		     rx->read->op < OP_FETCH_ADD))
		return tcp_rx_fault(link, FAULT_OPCODE);
	if (keys_map(link->keys, rx->read->sge, 0, sizeof(earlier), IBV_ACCESS_LOCAL_WRITE, &sink) <
	    0)
		return tcp_sink_unreachable(link);
	memcpy(sink.iov_base, &earlier, sizeof(earlier));
	rx->response_bytes += sizeof(earlier);
	complete_read(link);
	return true;
}

/* siw encodes it differently from the RFC, so it only ever colours the report. */
static bool end_terminate(struct tcp_link *link)
{
	enum fault fault = terminate_decode(link->rx.control, link->rx.seg.size);
	bool denied = fault_to_errno(fault) == EACCES;
	struct conn *conn = link->conn;
	struct request *read;

	link->rx.stopped = true;
	link->peer_gone = true;
	lock(&conn->lock);
	read = link->rx.rtr_response_awaited ? NULL : oldest_open_read(link);
	if (read && denied && fault < FAULT_KEY)
		read->status = IBV_WC_REM_ACCESS_ERR;
	conn_fail(conn, denied ? EACCES : EREMOTEIO, "the peer says that we sent %s (code %04x)",
		  fault_text(fault), (unsigned int)fault);
	unlock(&conn->lock);
	return false;
}

bool tcp_frame_begin(struct tcp_link *link)
{
	const struct segment *seg = &link->rx.seg;

	if (seg->opcode == RDMAP_WRITE)
		return begin_write(link);
	if (seg->opcode == RDMAP_READ_RESPONSE)
		return begin_response(link);
	if (unlikely(seg->msn != link->rx.msn[queue_of(seg->opcode)]))
		return tcp_rx_fault(link, FAULT_SEQUENCE);
	switch (seg->opcode) {
	case RDMAP_READ_REQUEST:
		return begin_control(link, READ_REQUEST_SIZE, READ_REQUEST_SIZE);
	case RDMAP_TERMINATE:
		return begin_control(link, 0, MAX_TERMINATE_SIZE);
	case RDMAP_IMMEDIATE:
	case RDMAP_IMMEDIATE_SOLICITED:
		return begin_immediate(link);
	case RDMAP_ATOMIC_REQUEST:
		return begin_control(link, ATOMIC_REQUEST_SIZE, ATOMIC_REQUEST_SIZE);
	case RDMAP_ATOMIC_RESPONSE:
		return begin_control(link, ATOMIC_RESPONSE_SIZE, ATOMIC_RESPONSE_SIZE);
	default:
		return begin_send(link);
	}
}

static COLD void open_gate(struct tcp_link *link)
{
	link->rx.heard = true;
	link->rx.rtr_awaited = false;
	link->rx.owes_output = true;
	lock(&link->conn->lock);
	link->tx.gated = false;
	unlock(&link->conn->lock);
}

bool tcp_frame_end(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	uint8_t opcode = rx->seg.opcode;

	if (unlikely(!rx->heard))
		open_gate(link);
	rx->messages += rx->seg.last;
	if (opcode == RDMAP_WRITE)
		return true;
	if (opcode == RDMAP_READ_RESPONSE)
		return end_response(link);
	rx->msn[queue_of(opcode)] += rx->seg.last;
	switch (opcode) {
	case RDMAP_READ_REQUEST:
		return tcp_serve_read(link);
	case RDMAP_TERMINATE:
		return end_terminate(link);
	case RDMAP_IMMEDIATE:
	case RDMAP_IMMEDIATE_SOLICITED:
		return end_immediate(link);
	case RDMAP_ATOMIC_REQUEST:
		return tcp_serve_atomic(link);
	case RDMAP_ATOMIC_RESPONSE:
		return end_atomic_response(link);
	default:
		return end_send(link);
	}
}
