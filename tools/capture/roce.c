/* SPDX-License-Identifier: MIT */
/*
 * Extracting the Sends of reliable connections from RoCEv2. A packet names only its destination
 * queue pair, so the two directions are paired through the connection manager's (CM) messages, or
 * by guessing if the file lacks those.
 *
 * Request and response have InfiniBand's meaning here: a request packet is part of a Send, write,
 * read or atomic, and a response packet acknowledges or answers it. PSN is the packet sequence
 * number.
 */
#include "reading.h"

#include <string.h>
#include <sys/param.h>

#define BTH_SIZE 12
#define DETH_SIZE 8
#define RETH_SIZE 16
#define AETH_SIZE 4
#define ICRC_SIZE 4
#define PSN_MASK 0xffffffU
#define MIN_MTU 256
#define MAX_MTU 4096

enum opcode {
	SEND_FIRST = 0x00,
	SEND_MIDDLE = 0x01,
	SEND_LAST = 0x02,
	SEND_LAST_IMMEDIATE = 0x03,
	SEND_ONLY = 0x04,
	SEND_ONLY_IMMEDIATE = 0x05,
	READ_REQUEST = 0x0c,
	FIRST_RESPONSE = 0x0d,
	ACKNOWLEDGE = 0x11,
	LAST_RESPONSE = 0x12,
	SEND_LAST_INVALIDATE = 0x16,
	SEND_ONLY_INVALIDATE = 0x17,
	LAST_RELIABLE = 0x1f,
	DATAGRAM_SEND = 0x64
};

#define CM_QUEUE_PAIR 1
#define CM_CLASS 0x07
#define MAD_HEADER_SIZE 24
#define CM_SIZE 232
#define CM_REQ 0x10
#define CM_REP 0x13
#define CM_DREQ 0x15
#define REQ_PRIVATE_DATA 140
#define REP_PRIVATE_DATA 36
/* For its own services, the RDMA CM puts a header of this size before the user's private data. */
#define IP_CM_HEADER_SIZE 36
#define IP_CM_SERVICE "\0\0\0\0\1"

/* The fields of a packet's base transport header (BTH). */
struct bth {
	uint32_t opcode, queue_pair, psn;
	struct span rest; /* what follows the BTH, without the padding and the ICRC */
};

static int32_t psn_ahead(uint32_t a, uint32_t b)
{
	return (int32_t)((a - b) << 8) / 256;
}

static void start(struct end *e, uint32_t psn)
{
	e->started = true;
	e->next = e->sent = psn;
}

/*
 * The private data field has a fixed size, and nothing says how much of it the sender used. So take
 * all of it, or none if it is all zeros.
 */
static void take_private_data(struct reader *r, struct flow *flow, int end, const uint8_t *cm,
			      uint32_t offset)
{
	static const uint8_t nothing[CM_SIZE];
	uint32_t size = CM_SIZE - offset;

	if (memcmp(cm + offset, nothing, size) != 0)
		add_private_data(r, flow, end, (struct span){ cm + offset, size, size });
}

static void cm_request(struct reader *r, const struct packet *p, const uint8_t *cm)
{
	struct key answers = key_reverse(p, KEY_QUEUE_PAIR, get_be24(cm + 32));
	bool ip_cm = !memcmp(cm + 8, IP_CM_SERVICE, sizeof(IP_CM_SERVICE) - 1);
	uint32_t mtu_code = cm[50] >> 4;
	int alias;
	struct flow *flow = flow_find(&r->flows, answers, &alias);

	if (flow) {
		if (flow->cm_id != get_be32(cm) || flow->closed)
			reader_replace(r, flow);
		return;
	}
	flow = flow_create(&r->flows, p, KIND_ROCE);
	if (!flow) {
		reader_out_of_memory(r);
		return;
	}
	flow->client = 0;
	flow->cm_id = get_be32(cm);
	flow->mtu = mtu_code >= 1 && mtu_code <= 5 ? MIN_MTU << (mtu_code - 1) : 0;
	flow->ends[0].port = ip_cm ? get_be16(cm + REQ_PRIVATE_DATA + 2) : 0;
	flow->ends[1].port = ip_cm ? get_be16(cm + 14) : 0;
	/* Each side announces the first PSN that it expects, not the first that it sends. */
	start(&flow->ends[1], get_be24(cm + 44));
	take_private_data(r, flow, 0, cm, REQ_PRIVATE_DATA + (ip_cm ? IP_CM_HEADER_SIZE : 0));
	flow_set_key(&r->flows, flow, 1, answers);
	flow_set_key(&r->flows, flow, ALIAS_SPARE, key_reverse(p, KEY_CM_REQUEST, flow->cm_id));
}

static void cm_reply(struct reader *r, const struct packet *p, const uint8_t *cm)
{
	struct key requests = key_reverse(p, KEY_QUEUE_PAIR, get_be24(cm + 12));
	int alias;
	struct flow *flow =
		flow_find(&r->flows, key_forward(p, KEY_CM_REQUEST, get_be32(cm + 4)), &alias);
	struct flow *old = flow_find(&r->flows, requests, &alias);

	if (!flow)
		return;
	if (old && old != flow) {
		reader_replace(r, old);
		return;
	}
	start(&flow->ends[0], get_be24(cm + 20));
	take_private_data(r, flow, 1, cm, REP_PRIVATE_DATA);
	flow_clear_key(flow, ALIAS_SPARE);
	flow_set_key(&r->flows, flow, 0, requests);
}

static void cm_disconnect(struct reader *r, const struct packet *p, const uint8_t *cm)
{
	int end;

	r->busy = flow_find(&r->flows, key_forward(p, KEY_QUEUE_PAIR, get_be24(cm + 8)), &end);
	if (r->busy)
		r->busy->closed = true;
}

static void cm_input(struct reader *r, const struct packet *p, struct span rest)
{
	const uint8_t *mad;

	if (rest.stored < DETH_SIZE + MAD_HEADER_SIZE + CM_SIZE)
		return;
	mad = rest.data + DETH_SIZE;
	if (mad[1] != CM_CLASS)
		return;
	if (get_be16(mad + 16) == CM_REQ)
		cm_request(r, p, mad + MAD_HEADER_SIZE);
	else if (get_be16(mad + 16) == CM_REP)
		cm_reply(r, p, mad + MAD_HEADER_SIZE);
	else if (get_be16(mad + 16) == CM_DREQ)
		cm_disconnect(r, p, mad + MAD_HEADER_SIZE);
}

static bool is_send(const struct bth *bth)
{
	return bth->opcode <= SEND_ONLY_IMMEDIATE || bth->opcode == SEND_LAST_INVALIDATE ||
	       bth->opcode == SEND_ONLY_INVALIDATE;
}

static bool is_response(const struct bth *bth)
{
	return bth->opcode >= FIRST_RESPONSE && bth->opcode <= LAST_RESPONSE;
}

/*
 * Find the flow of a packet, or pair it with one. If its queue pair is unknown, a response belongs
 * to the flow whose latest request had the same PSN. A request is assumed to be the missing
 * direction of the latest unpaired flow between the same hosts, or else starts a new flow.
 */
static struct flow *find_or_pair(struct reader *r, const struct packet *p, const struct bth *bth,
				 int *end)
{
	struct key key = key_forward(p, KEY_QUEUE_PAIR, bth->queue_pair);
	struct flow *flow = flow_find(&r->flows, key, end);

	if (flow)
		return flow;
	flow = flow_find(&r->flows,
			 is_response(bth) ? key_forward(p, KEY_LAST_PSN, bth->psn)
					  : key_forward(p, KEY_HOSTS, 0),
			 end);
	*end = flow != NULL;
	if (flow) {
		flow_clear_key(flow, ALIAS_SPARE);
	} else if (is_response(bth)) {
		return NULL;
	} else if ((flow = flow_create(&r->flows, p, KIND_ROCE))) {
		flow_set_key(&r->flows, flow, ALIAS_SPARE, key_reverse(p, KEY_HOSTS, 0));
	} else {
		reader_out_of_memory(r);
		return NULL;
	}
	flow->unpaired = !*end;
	flow_set_key(&r->flows, flow, *end, key);
	return flow;
}

static void report_hole(struct reader *r, struct flow *flow, int end)
{
	conversation_flaw(r, flow, "a hole in the %s's stream: the packet with PSN %u is missing",
			  role_of(flow, end), flow->ends[end].next);
}

static void take_send(struct reader *r, struct flow *flow, int end, struct bth *bth)
{
	uint32_t op = bth->opcode;
	bool only = op == SEND_ONLY || op == SEND_ONLY_IMMEDIATE || op == SEND_ONLY_INVALIDATE;
	bool first = only || op == SEND_FIRST;
	struct end *e = &flow->ends[end];

	/* Skip the rest of a message that began before the capture did. */
	if (!first && !e->framed)
		return;
	e->framed = true;
	guess_roles(r, flow, end);
	if (first == e->open) {
		conversation_flaw(r, flow, "the %s's packet with PSN %u does not fit into a Send",
				  role_of(flow, end), bth->psn);
		return;
	}
	if (op == SEND_LAST_IMMEDIATE || op >= SEND_ONLY_IMMEDIATE)
		span_take(&bth->rest, sizeof(uint32_t));
	message_add(r, flow, end, bth->rest);
	if (op != SEND_FIRST && op != SEND_MIDDLE)
		message_finish(r, flow, end);
}

/*
 * Return whether @psn can be the first after the last read. A read uses one PSN for each packet of
 * its response, so try every MTU if the flow's is unknown.
 */
static bool follows_read(const struct flow *flow, const struct end *e, uint32_t psn)
{
	for (uint32_t mtu = MIN_MTU; mtu <= MAX_MTU; mtu *= 2)
		if ((!flow->mtu || mtu == flow->mtu) &&
		    !psn_ahead(psn, e->next + (e->read_size - 1) / mtu))
			return true;
	return false;
}

/*
 * Return whether this packet repeats part of the last read. When part of a response is lost, the
 * requester asks for the rest again, under the PSN of the lost part.
 */
static bool resumes_read(const struct flow *flow, const struct end *e, const struct bth *bth)
{
	return bth->opcode == READ_REQUEST && e->read_size &&
	       psn_ahead(bth->psn, e->next + (e->read_size - 1) / (flow->mtu ?: MIN_MTU)) < 0;
}

static void take_request(struct reader *r, struct flow *flow, int end, struct bth *bth)
{
	struct end *e = &flow->ends[end];

	if (!e->started)
		start(e, bth->psn);
	if (e->read_size ? !follows_read(flow, e, bth->psn) : bth->psn != e->next) {
		/*
		 * Drop a packet that is out of order, noting only how far the sender has got. After
		 * a loss the sender goes back, so it will send this packet again.
		 */
		if (psn_ahead(bth->psn, e->sent) >= 0 && !resumes_read(flow, e, bth))
			e->sent = (bth->psn + 1) & PSN_MASK;
		/* List it as a conversation with a hole, even if no Send is ever complete. */
		if (e->sent != e->next && is_send(bth))
			conversation_open(r, flow);
		return;
	}
	e->next = (bth->psn + 1) & PSN_MASK;
	if (psn_ahead(e->sent, e->next) < 0)
		e->sent = e->next;
	e->read_size = 0;
	if (bth->opcode == READ_REQUEST)
		e->read_size = bth->rest.stored >= RETH_SIZE ? get_be32(bth->rest.data + 12) : 0;
	else if (is_send(bth))
		take_send(r, flow, end, bth);
}

/*
 * A packet that the receiver has acknowledged will not be sent again. If the file lacks it, that is
 * a hole.
 */
static void take_acknowledgement(struct reader *r, struct flow *flow, int sender,
				 const struct bth *bth)
{
	struct end *e = &flow->ends[sender];

	if (bth->rest.stored < AETH_SIZE || bth->rest.data[0] >> 5 || !e->started || e->read_size ||
	    psn_ahead(bth->psn, e->next) < 0)
		return;
	if (e->sent != e->next && flow->conversation)
		report_hole(r, flow, sender);
	else if (psn_ahead(bth->psn, e->sent) >= 0)
		e->sent = (bth->psn + 1) & PSN_MASK;
}

void roce_check_end(struct reader *r, struct flow *flow)
{
	for (int end = 0; end < 2; end++)
		if (flow->conversation && !r->cut_in_record &&
		    flow->ends[end].sent != flow->ends[end].next)
			report_hole(r, flow, end);
}

static bool decode(struct bth *bth, struct span payload)
{
	const uint8_t *header = payload.data;
	uint32_t tail;

	if (payload.stored < BTH_SIZE)
		return false;
	span_take(&payload, BTH_SIZE);
	tail = ICRC_SIZE + (header[1] >> 4 & 3);
	if (payload.size < tail)
		return false;
	*bth = (struct bth){ header[0], get_be24(header + 5), get_be24(header + 9),
			     span_take(&payload, payload.size - tail) };
	return true;
}

void roce_input(struct reader *r, const struct packet *p)
{
	struct flow *flow;
	struct bth bth;
	int end;

	if (!decode(&bth, p->payload))
		return;
	if (bth.opcode == DATAGRAM_SEND && bth.queue_pair == CM_QUEUE_PAIR)
		cm_input(r, p, bth.rest);
	if (bth.opcode > LAST_RELIABLE)
		return;
	r->busy = flow = find_or_pair(r, p, &bth, &end);
	if (!flow || is_flawed(flow))
		return;
	flow->time = p->time;
	if (bth.opcode == ACKNOWLEDGE)
		take_acknowledgement(r, flow, !end, &bth);
	if (is_response(&bth))
		return;
	if (flow->unpaired)
		flow_set_key(&r->flows, flow, 1, key_reverse(p, KEY_LAST_PSN, bth.psn));
	take_request(r, flow, end, &bth);
}
