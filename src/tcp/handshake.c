/* SPDX-License-Identifier: MIT */
/* The MPA exchange, on the CM thread. */
#include <unistd.h>

#include "tcp.h"

/* Not a byte more than the frame is read: siw may send its first message right behind it. */
int tcp_read_handshake(struct tcp_link *link, bool reply)
{
	struct handshake *hs = link->handshake;

	for (;;) {
		size_t total = hs->size < MPA_HEADER_SIZE ? MPA_HEADER_SIZE
							  : mpa_frame_size(hs->bytes, reply);
		ssize_t got;

		if (!total)
			return EPROTO;
		if (hs->size == total)
			break;
		got = recv(link->watch.fd, hs->bytes + hs->size, total - hs->size, 0);
		if (got <= 0)
			return got ? last_error() : ECONNRESET;
		hs->size += (size_t)got;
	}
	mpa_decode(hs->bytes, &hs->frame);
	return 0;
}

/* Nothing else has been written yet, so there is room. */
static int send_whole(struct tcp_link *link, const void *bytes, size_t size)
{
	ssize_t sent = send(link->watch.fd, bytes, size, MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EPIPE ? ECONNRESET : last_error();
	return (size_t)sent == size ? 0 : ENOBUFS;
}

static int send_handshake(struct tcp_link *link, const struct mpa_frame *frame)
{
	uint8_t bytes[MPA_MAX_SIZE];

	return send_whole(link, bytes, mpa_encode(bytes, frame));
}

static int send_frame(struct tcp_link *link, const struct segment *seg, const void *payload)
{
	uint8_t frame[MAX_HEADER_SIZE + MAX_TERMINATE_SIZE + MAX_TRAILER_SIZE];

	return send_whole(link, frame, frame_encode(frame, seg, payload, link->crc));
}

/* Where the depth is not negotiated, one read at a time is all that can be counted on. */
static unsigned int reads_allowed(const struct mpa_frame *peer)
{
	return peer->enhanced && peer->ird != MPA_DEPTH_UNSET ? min(peer->ird, READ_DEPTH) : 1;
}

static int establish(struct tcp_link *link)
{
	struct conn *conn = link->conn;
	int err;

	link->tx.max_reads = reads_allowed(&link->handshake->frame);
	conn->capabilities = MSK_CAP_READ | MSK_CAP_IMMEDIATE | MSK_CAP_ATOMIC;
	if (!link->tx.max_reads)
		conn_peer_serves_no_reads(conn);
	if (conn->options.keepalive_ms)
		tcp_keepalive_start(link);
	tcp_tune(link->watch.fd, &conn->src, &conn->dst);
	free(link->handshake);
	link->handshake = NULL;
	err = tcp_hand_to_worker(link);
	if (!err)
		conn_established(conn);
	return err;
}

static struct mpa_frame reply_to(const struct mpa_frame *request, const void *data, size_t size)
{
	struct mpa_frame reply = {
		.reply = true,
		.crc = request->crc,
		.revision = request->revision,
		.enhanced = request->enhanced,
		.peer_to_peer = request->peer_to_peer,
		.ird = request->ord == MPA_DEPTH_UNSET ? MPA_DEPTH_UNSET : READ_DEPTH,
		.ord = request->ird == MPA_DEPTH_UNSET ? MPA_DEPTH_UNSET : reads_allowed(request),
		.data = data,
		.size = size,
	};

	/* A Send would use up one of the application's receives. */
	if (request->peer_to_peer)
		reply.rtr =
			(request->rtr & (RTR_WRITE | RTR_READ)) == RTR_READ ? RTR_READ : RTR_WRITE;
	return reply;
}

void tcp_refuse(struct tcp_link *link, const void *data, size_t size)
{
	struct mpa_frame reply = reply_to(&link->handshake->frame, data, size);

	reply.reject = true;
	send_handshake(link, &reply);
}

int tcp_accept(struct conn *conn)
{
	struct tcp_link *link = conn->link;
	struct mpa_frame reply =
		reply_to(&link->handshake->frame, conn->own_data, conn->own_data_size);
	int err;

	reply.crc |= conn->options.crc;
	err = send_handshake(link, &reply);
	if (err)
		return err;
	link->crc = reply.crc;
	link->tx.gated = true;
	link->rx.rtr_awaited = reply.peer_to_peer;
	return establish(link);
}

static int reject_terms(struct tcp_link *link, enum fault fault)
{
	struct segment seg = { .opcode = RDMAP_TERMINATE, .last = true, .msn = 1 };
	uint8_t payload[MAX_TERMINATE_SIZE];

	seg.size = (uint32_t)terminate_encode(payload, fault, NULL, NULL);
	send_frame(link, &seg, payload);
	return conn_blame(link->conn, "the server's terms cannot be met", EPROTO);
}

/* An empty message that the application never sees. Some adapters dislike a tag of 0 in it. */
static int send_rtr(struct tcp_link *link, unsigned int kinds)
{
	const struct read_request read = { .sink_stag = SINK_STAG, .source_stag = 1 };
	struct segment seg = { .opcode = RDMAP_WRITE, .last = true, .stag = 1 };
	uint8_t payload[READ_REQUEST_SIZE];

	if (kinds & RTR_WRITE)
		return send_frame(link, &seg, NULL);
	if (!(kinds & RTR_READ))
		return reject_terms(link, FAULT_NO_RTR);
	seg.opcode = RDMAP_READ_REQUEST;
	seg.size = sizeof(payload);
	seg.msn = link->tx.msn[QUEUE_READ]++;
	read_request_encode(payload, &read);
	link->tx.reads_out++;
	link->rx.rtr_response_awaited = true;
	return send_frame(link, &seg, payload);
}

static int take_reply(struct tcp_link *link)
{
	const struct mpa_frame *reply = &link->handshake->frame;
	int err = conn_set_peer_data(link->conn, reply->data, reply->size);

	if (err)
		return err;
	if (reply->reject)
		return ECONNREFUSED;
	if (reply->markers)
		return conn_blame(link->conn, "the server wants MPA markers", EPROTONOSUPPORT);
	link->crc = reply->crc || link->conn->options.crc;
	if (reply->ord > READ_DEPTH && reply->ord != MPA_DEPTH_UNSET)
		return reject_terms(link, FAULT_READ_DEPTH);
	if (reply->peer_to_peer)
		err = send_rtr(link, reply->rtr);
	return err ?: establish(link);
}

static void reply_ready(struct watch *watch, uint32_t events)
{
	struct tcp_link *link = container_of(watch, struct tcp_link, watch);
	int err = tcp_read_handshake(link, true);

	if (err == EAGAIN)
		return;
	if (err == EPROTO)
		conn_blame(link->conn, "the server does not speak iWARP", err);
	else if (err == ECONNRESET)
		err = ECONNREFUSED; /* a listener that goes away leaves requests unanswered */
	else if (!err)
		err = take_reply(link);
	if (err)
		conn_setup_failed(link->conn, err);
}

static int send_request(struct tcp_link *link)
{
	const struct mpa_frame request = {
		.crc = link->conn->options.crc,
		.revision = 2,
		.enhanced = true,
		.peer_to_peer = true,
		.rtr = RTR_WRITE | RTR_READ,
		.ird = READ_DEPTH,
		.ord = READ_DEPTH,
		.data = link->conn->own_data,
		.size = link->conn->own_data_size,
	};

	return send_handshake(link, &request) ?: tcp_watch(link, link->loop, EPOLLIN, reply_ready);
}

static void connect_ready(struct watch *watch, uint32_t events)
{
	struct tcp_link *link = container_of(watch, struct tcp_link, watch);
	int err = tcp_socket_error(watch->fd) ?: send_request(link);

	if (err)
		conn_setup_failed(link->conn, err == ECONNRESET ? ECONNREFUSED : err);
}

int tcp_connect(struct conn *conn)
{
	struct tcp_link *link = conn->link;

	/* We were given that very port, so nobody listens; TCP would connect us to ourselves. */
	if (!memcmp(&conn->src, &conn->dst, address_size(&conn->dst)))
		return ECONNREFUSED;
	if (connect(link->watch.fd, &conn->dst.sa, address_size(&conn->dst)) &&
	    errno != EINPROGRESS)
		return last_error();
	return tcp_watch(link, &conn->engine->cm, EPOLLOUT, connect_ready);
}

/* Connecting a datagram socket finds the route and sends nothing. */
static int source_for(const sockaddr_union_t *dst, sockaddr_union_t *src)
{
	int fd = socket(dst->sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return last_error();
	if (connect(fd, &dst->sa, address_size(dst)))
		err = last_error();
	else
		err = tcp_socket_address(fd, false, src);
	close(fd);
	return err;
}

int tcp_resolve(struct conn *conn, uint16_t src_port)
{
	int err = source_for(&conn->dst, &conn->src), fd;
	struct tcp_link *link;

	if (err)
		return err;
	address_set_port(&conn->src, src_port);
	fd = tcp_bound_socket(&conn->src, false);
	if (fd < 0)
		return -fd;
	link = tcp_link_new(fd);
	if (!link)
		return ENOMEM;
	link->conn = conn;
	conn->link = link;
	conn->device = conn->engine;
	conn_resolved(conn);
	return 0;
}
