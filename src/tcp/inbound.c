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
	blame_request(conn, is_tagged(rx->seg.opcode) ? rx->read : rx->receive,
		      IBV_WC_LOC_PROT_ERR);
	lock(&conn->lock);
	tcp_terminate(link, FAULT_LOCAL, NULL, NULL);
	unlock(&conn->lock);
	tcp_rx_stop(link, EACCES, "a buffer is not registered for writing");
	return false;
}

static bool check_remote(struct tcp_link *link, const struct ibv_sge *range, int access)
{
	bool read = access == IBV_ACCESS_REMOTE_READ;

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
	if (!req)
		tcp_domain_of(shared->domain)->shared_wanted = true;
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
	unlock(&conn->lock);
	return req;
}

static bool begin_send(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;

	if (unlikely(rx->seg.offset != rx->received))
		return tcp_rx_fault(link, FAULT_OFFSET);
	if (!rx->receive) {
		rx->receive = take_receive(link);
		rx->stalled = !rx->receive;
		if (rx->stalled)
			return false;
	}
	if (unlikely(rx->seg.size > rx->receive->length - rx->received)) {
		blame_request(link->conn, rx->receive, IBV_WC_LOC_LEN_ERR);
		return tcp_rx_fault(link, FAULT_TOO_LONG);
	}
	return set_sink(rx, rx->receive->sge, rx->received, IBV_ACCESS_LOCAL_WRITE);
}

static bool end_send(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	struct conn *conn = link->conn;

	rx->received += rx->seg.size;
	if (!rx->seg.last)
		return true;
	if (conn->shared) {
		shared_complete(conn, rx->receive, rx->received);
	} else {
		lock(&conn->lock);
		rx->receive->length = rx->received;
		conn_complete(conn, &conn->rq);
		conn_schedule(conn);
		unlock(&conn->lock);
	}
	rx->receive = NULL;
	rx->received = 0;
	return true;
}

static bool begin_write(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;

	rx->target = (struct ibv_sge){ .addr = rx->seg.offset,
				       .length = rx->seg.size,
				       .lkey = rx->seg.stag };
	rx->in_write = !rx->seg.last;
	return check_remote(link, &rx->target, IBV_ACCESS_REMOTE_WRITE) &&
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

static bool begin_response(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	const struct segment *seg = &rx->seg;
	uint32_t left;

	if (unlikely(rx->rtr_response_awaited))
		return (seg->last && !seg->size) || tcp_rx_fault(link, FAULT_BOUNDS);
	if (!rx->read) {
		lock(&link->conn->lock);
		rx->read = oldest_open_read(link);
		unlock(&link->conn->lock);
		if (unlikely(!rx->read))
			return tcp_rx_fault(link, FAULT_OPCODE);
	}
	left = rx->read->length - rx->read_so_far;
	if (unlikely(seg->size && seg->stag != SINK_STAG))
		return tcp_rx_fault(link, FAULT_KEY);
	if (unlikely((seg->size && seg->offset != rx->read_so_far) || seg->size > left ||
		     (seg->last && seg->size != left)))
		return tcp_rx_fault(link, FAULT_BOUNDS);
	return set_sink(rx, rx->read->sge, rx->read_so_far, IBV_ACCESS_LOCAL_WRITE);
}

static bool end_response(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;
	struct conn *conn = link->conn;

	rx->read_so_far += rx->seg.size;
	rx->response_bytes += rx->seg.size;
	if (!rx->seg.last)
		return true;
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

/* conn. 0, or ENOBUFS if the peer has asked for too many at once. */
static int queue_response(struct tcp_tx *tx, const struct response *response)
{
	if (tx->response_count - tx->responses_in_hand >= READ_DEPTH ||
	    tx->response_count == RESPONSE_RING)
		return ENOBUFS;
	if (!tx->responses)
		tx->responses = malloc(RESPONSE_RING * sizeof(*response));
	if (!tx->responses)
		return ENOMEM;
	tx->responses[(tx->response_head + tx->response_count++) % RESPONSE_RING] = *response;
	return 0;
}

static bool end_read_request(struct tcp_link *link)
{
	struct read_request read;
	struct response response;
	int err;

	read_request_decode(link->rx.control, &read);
	response = (struct response){
		.source = { .addr = read.source_offset,
			    .length = read.size,
			    .lkey = read.source_stag },
		.sink_stag = read.sink_stag,
		.sink_offset = read.sink_offset,
	};
	if (!check_remote(link, &response.source, IBV_ACCESS_REMOTE_READ))
		return false;
	lock(&link->conn->lock);
	err = queue_response(&link->tx, &response);
	unlock(&link->conn->lock);
	if (unlikely(err == ENOBUFS))
		return tcp_rx_fault(link, FAULT_NO_BUFFER);
	if (unlikely(err))
		tcp_rx_stop(link, err, "out of memory");
	link->rx.owes_output = true;
	return !err;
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
	if (seg->opcode == RDMAP_READ_REQUEST)
		return begin_control(link, READ_REQUEST_SIZE, READ_REQUEST_SIZE);
	if (unlikely(seg->opcode == RDMAP_TERMINATE))
		return begin_control(link, 0, sizeof(link->rx.control));
	return begin_send(link);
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
	if (opcode == RDMAP_READ_REQUEST)
		return end_read_request(link);
	return unlikely(opcode == RDMAP_TERMINATE) ? end_terminate(link) : end_send(link);
}
