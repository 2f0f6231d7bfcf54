/* SPDX-License-Identifier: MIT */
/* The exchange of MPA start-up frames. All of it runs under the CM lock. */
#include "soft.h"

/* This reads no byte beyond the frame, because siw may send its first message right behind it. */
int soft_read_handshake(struct soft_link *sl, bool reply)
{
	struct handshake *hs = sl->handshake;

	for (;;) {
		size_t total = hs->size < MPA_HEADER_SIZE ? MPA_HEADER_SIZE
							  : mpa_frame_size(hs->bytes, reply);
		ssize_t got;

		if (!total)
			return EPROTO;
		if (hs->size == total)
			break;
		got = carrier_read(&sl->socket.carrier, hs->bytes + hs->size, total - hs->size);
		if (got <= 0)
			return got ? last_error() : ECONNRESET;
		hs->size += (size_t)got;
	}
	mpa_decode(hs->bytes, &hs->frame);
	return 0;
}

/* Nothing else has been written to the socket yet, so it has room for the handshake's frames. */
static int send_whole(struct soft_link *sl, const void *bytes, size_t size)
{
	ssize_t sent = carrier_write(&sl->socket.carrier, bytes, size);

	if (sent < 0)
		return errno == EPIPE ? ECONNRESET : last_error();
	return (size_t)sent == size ? 0 : ENOBUFS;
}

static int send_handshake(struct soft_link *sl, const struct mpa_frame *frame)
{
	uint8_t bytes[MPA_MAX_SIZE];

	return send_whole(sl, bytes, mpa_encode(bytes, frame));
}

static int send_frame(struct soft_link *sl, const struct segment *seg, const void *payload)
{
	uint8_t frame[MAX_HEADER_SIZE + MAX_TERMINATE_SIZE + MAX_TRAILER_SIZE];

	return send_whole(sl, frame, frame_encode(frame, seg, payload, sl->crc));
}

/* This is the depth to announce. A peer that goes beyond it is still served, up to READ_DEPTH. */
static unsigned int own_depth(const struct link *link)
{
	return link->options.read_depth < 0 ? READ_DEPTH
					    : min(link->options.read_depth, READ_DEPTH);
}

/* Where the depth is not negotiated, one read at a time is all that can be counted on. */
static unsigned int reads_allowed(const struct mpa_frame *peer, unsigned int depth)
{
	unsigned int served = peer->enhanced && peer->ird != MPA_DEPTH_UNSET ? peer->ird : 1;

	return min(served, depth);
}

static int establish(struct soft_link *sl)
{
	struct link *link = sl->link;
	int err;

	link->path = sl->ring || sl->granted ? MSK_PATH_SHM : MSK_PATH_SOCKET;
	sl->extended = sl->handshake->frame.extended;
	sl->tx.max_reads = reads_allowed(&sl->handshake->frame, own_depth(link));
	link->capabilities = MSK_CAP_READ | MSK_CAP_IMMEDIATE | MSK_CAP_ATOMIC;
	link->sends_immediates = false;
	link->sees_waits = true;
	if (!sl->tx.max_reads)
		link_disable_reads(link);
	if (link->options.keepalive_ms)
		tcp_keepalive_start(&sl->socket, link->options.keepalive_ms);
	tcp_tune(&sl->socket, &link->src, &link->dst);
	soft_free_handshake(sl);
	link_agreed(link);
	err = soft_hand_to_worker(sl);
	if (!err)
		link_established(link);
	return err;
}

static struct mpa_frame reply_to(const struct mpa_frame *request, unsigned int depth,
				 const void *data, size_t size)
{
	unsigned int allowed = reads_allowed(request, depth);
	struct mpa_frame reply = {
		.reply = true,
		.crc = request->crc,
		.extended = request->extended,
		.revision = request->revision,
		.enhanced = request->enhanced,
		.peer_to_peer = request->peer_to_peer,
		.ird = request->ord == MPA_DEPTH_UNSET ? MPA_DEPTH_UNSET : depth,
		.ord = request->ird == MPA_DEPTH_UNSET ? MPA_DEPTH_UNSET : allowed,
		.data = data,
		.size = size,
	};

	/* A Send as the ready-to-receive message would use up one of the application's receives. */
	if (request->peer_to_peer)
		reply.rtr =
			(request->rtr & (RTR_WRITE | RTR_READ)) == RTR_READ ? RTR_READ : RTR_WRITE;
	/* A client that can open only with a read must be allowed that one. */
	if (reply.rtr == RTR_READ && !reply.ird)
		reply.ird = 1;
	return reply;
}

void soft_refuse(struct soft_link *sl, const void *data, size_t size)
{
	struct mpa_frame reply = reply_to(&sl->handshake->frame, READ_DEPTH, data, size);

	reply.reject = true;
	send_handshake(sl, &reply);
}

int soft_accept(struct link *link)
{
	struct soft_link *sl = link->priv;
	struct mpa_frame reply = reply_to(&sl->handshake->frame, own_depth(link), link->local_data,
					  link->local_data_size);
	uint8_t ticket[MPA_TICKET_SIZE];
	int err;

	reply.crc |= link->options.crc;
	reply.shortcut = soft_grant_shortcut(sl, &reply, ticket);
	reply.ticket = reply.shortcut ? ticket : NULL;
	err = send_handshake(sl, &reply);
	if (err)
		return err;
	sl->crc = reply.crc;
	sl->tx.gated = true;
	sl->rx.rtr_awaited = reply.peer_to_peer;
	return establish(sl);
}

static int reject_terms(struct soft_link *sl, enum fault fault)
{
	struct segment seg = { .opcode = RDMAP_TERMINATE, .last = true, .msn = 1 };
	uint8_t payload[MAX_TERMINATE_SIZE];

	seg.size = (uint32_t)terminate_encode(payload, fault, NULL, NULL);
	send_frame(sl, &seg, payload);
	return link_blame(sl->link, "the server's terms cannot be met", EPROTO);
}

/* Send the empty ready-to-receive message. Its tag is 1, because some adapters refuse 0. */
static int send_rtr(struct soft_link *sl, unsigned int kinds)
{
	const struct read_request read = { .sink_stag = SINK_STAG, .source_stag = 1 };
	struct segment seg = { .opcode = RDMAP_WRITE, .last = true, .stag = 1 };
	uint8_t payload[READ_REQUEST_SIZE];

	if (kinds & RTR_WRITE) {
		seg.offset = soft_take_shortcut(sl) ? SHORTCUT_TAKEN : 0;
		return send_frame(sl, &seg, NULL);
	}
	if (!(kinds & RTR_READ))
		return reject_terms(sl, FAULT_NO_RTR);
	seg.opcode = RDMAP_READ_REQUEST;
	seg.size = sizeof(payload);
	seg.msn = sl->tx.msn[QUEUE_READ]++;
	read_request_encode(payload, &read);
	sl->tx.reads_out++;
	sl->rx.rtr_response_awaited = true;
	return send_frame(sl, &seg, payload);
}

static int take_reply(struct soft_link *sl)
{
	const struct mpa_frame *reply = &sl->handshake->frame;
	int err = link_set_peer_data(sl->link, reply->data, reply->size);

	if (err)
		return err;
	if (reply->reject)
		return ECONNREFUSED;
	if (reply->markers)
		return link_blame(sl->link, "the server wants MPA markers", EPROTONOSUPPORT);
	sl->crc = reply->crc || sl->link->options.crc;
	if (reply->ord > READ_DEPTH && reply->ord != MPA_DEPTH_UNSET)
		return reject_terms(sl, FAULT_READ_DEPTH);
	if (reply->peer_to_peer)
		err = send_rtr(sl, reply->rtr);
	return err ?: establish(sl);
}

static void reply_ready_may_release(struct watch *watch, uint32_t events)
{
	struct soft_link *sl = soft_link_of(watch);
	int err = soft_read_handshake(sl, true);

	if (err == EAGAIN)
		return;
	if (err == EPROTO)
		link_blame(sl->link, "the server does not speak iWARP", err);
	else if (err == ECONNRESET)
		err = ECONNREFUSED; /* a listener that goes away leaves requests unanswered */
	else if (!err)
		err = take_reply(sl);
	if (err)
		link_abort_and_release(sl->link, err);
}

int soft_send_request(struct soft_link *sl)
{
	unsigned int depth = own_depth(sl->link);
	const struct mpa_frame request = {
		.crc = sl->link->options.crc,
		.extended = true,
		.shortcut = soft_offer_shortcut(sl),
		.revision = 2,
		.enhanced = true,
		.peer_to_peer = true,
		.rtr = depth ? RTR_WRITE | RTR_READ : RTR_WRITE,
		.ird = depth,
		.ord = depth,
		.data = sl->link->local_data,
		.size = sl->link->local_data_size,
	};

	return send_handshake(sl, &request)
		       ?: tcp_watch(&sl->socket, sl->socket.loop, EPOLLIN, reply_ready_may_release);
}
