/* SPDX-License-Identifier: MIT */
/*
 * The messages of the connection manager (CM), which give a connection's queue pairs, roles, first
 * PSNs and private data. Each begins with the sender's ID for the connection, and then the peer's.
 */
#include "connection.h"

#include <string.h>

#define REQ_PRIVATE_DATA 140
#define REP_PRIVATE_DATA 36
/* For its own services, the RDMA CM puts a header of this size before the user's private data. */
#define IP_CM_HEADER_SIZE 36
#define IP_CM_SERVICE "\0\0\0\0\1"

/*
 * Return the key of the request with @id, for a packet from its client or to it. On InfiniBand a
 * host's own CM packets may be captured before the card has filled in their source, so only the ID
 * counts there.
 */
static struct key request_key(const struct packet *p, bool from_client, uint32_t id)
{
	if (p->transport == TRANSPORT_INFINIBAND)
		return (struct key){ .type = KEY_CM_REQUEST, .id = id };
	return from_client ? key_forward(p, KEY_CM_REQUEST, id)
			   : key_reverse(p, KEY_CM_REQUEST, id);
}

static struct flow *find_by_request(struct tracker *t, const struct packet *p, bool from_client,
				    const uint8_t *cm)
{
	int alias;

	return flow_find(t, request_key(p, from_client, get_be32(from_client ? cm : cm + 4)),
			 &alias);
}

/*
 * The private data field has a fixed size, and nothing says how much of it the sender used. So take
 * all of it, or none if it is all zeros.
 */
static void take_private_data(struct flow *flow, int end, const uint8_t *cm, uint32_t offset)
{
	static const uint8_t nothing[CM_SIZE];
	uint32_t size = CM_SIZE - offset;

	if (memcmp(cm + offset, nothing, size) != 0)
		add_private_data(flow, end, span_of(cm + offset, size));
}

/*
 * Have the packets to the queue pair of @end find the connection, which ends any earlier use of it.
 */
static void claim_queue_pair(struct connection *c, int end)
{
	struct key key = { c->hosts[!end], c->hosts[end], KEY_QUEUE_PAIR,
			   c->flow.ends[end].queue_pair };
	int alias;
	struct flow *old = flow_find(c->flow.tracker, key, &alias);

	if (old && old != &c->flow)
		flow_retire(old);
	flow_set_key(&c->flow, !end, key);
}

/*
 * Take what the request or the reply says of its sender, @end. Either may be missing, and in a
 * merged capture the reply may come first. Only a destination is sure to be right, so a source
 * counts only until the other message has come.
 */
static void take_announcement(struct connection *c, int end, const struct packet *p,
			      const struct ib_packet *ib)
{
	bool other_known = end ? c->has_request : c->has_reply;
	struct requester *peer = &c->ends[!end];

	*(end ? &c->has_reply : &c->has_request) = true;
	c->hosts[!end] = p->to;
	if (!other_known)
		c->hosts[end] = p->from;
	if (c->flow.ends[!end].is_lid)
		c->flow.ends[!end].address = p->to;
	c->flow.ends[end].queue_pair = cm_queue_pair(ib);
	claim_queue_pair(c, end);
	if (other_known)
		claim_queue_pair(c, !end);
	/* Each side announces the first PSN that it expects, not the first that it sends. */
	if (!peer->started) {
		sequence_start(peer, get_be24(ib->payload.data + (end ? 20 : 44)));
		peer->aligned = true;
	}
	conversation_update(&c->flow);
}

/* People know their hosts by IP address, so on InfiniBand those are shown in place of the LIDs. */
static void take_ip_header(struct flow *flow, const uint8_t *cm)
{
	const uint8_t *header = cm + REQ_PRIVATE_DATA;

	flow->ends[0].port = get_be16(header + 2);
	flow->ends[1].port = get_be16(cm + 14);
	for (int end = 0; end < 2 && flow->kind == KIND_INFINIBAND; end++) {
		const uint8_t *address = header + 4 + 16 * end;

		flow->ends[end].is_lid = false;
		if (header[1] >> 4 == 4)
			flow->ends[end].address = address_of_ipv4(address + 12);
		else
			memcpy(&flow->ends[end].address, address, sizeof(struct in6_addr));
	}
}

/* Begin a connection for the request with @id, at a packet from its client or to it. */
static struct flow *create(struct tracker *t, const struct packet *p, bool from_client, uint32_t id)
{
	struct packet request = *p;
	struct connection *c;

	request.from = from_client ? p->from : p->to;
	request.to = from_client ? p->to : p->from;
	c = connection_create(t, &request);
	if (!c)
		return NULL;
	c->flow.client = 0;
	conversation_note(&c->flow, NOTE_MID_STREAM);
	flow_set_key(&c->flow, ALIAS_CM_REQUEST, request_key(p, from_client, id));
	return &c->flow;
}

static struct flow *take_request(struct tracker *t, const struct packet *p,
				 const struct ib_packet *ib)
{
	const uint8_t *cm = ib->payload.data;
	bool ip_cm = !memcmp(cm + 8, IP_CM_SERVICE, sizeof(IP_CM_SERVICE) - 1);
	struct flow *flow = find_by_request(t, p, true, cm);
	uint32_t mtu_code = cm[50] >> 4;

	if (flow && connection_of(flow)->has_request) {
		/* A request is sent again if its answer is slow to come. */
		if (!flow->closed && flow->ends[0].queue_pair == cm_queue_pair(ib))
			return flow;
		flow = NULL;
	}
	flow = flow && !flow->closed ? flow : create(t, p, true, get_be32(cm));
	if (!flow)
		return NULL;
	flow->notes &= ~(1U << NOTE_MID_STREAM);
	connection_of(flow)->mtu = mtu_code >= 1 && mtu_code <= 5 ? MIN_MTU << (mtu_code - 1) : 0;
	if (ip_cm)
		take_ip_header(flow, cm);
	take_private_data(flow, 0, cm, REQ_PRIVATE_DATA + (ip_cm ? IP_CM_HEADER_SIZE : 0));
	take_announcement(connection_of(flow), 0, p, ib);
	return flow;
}

static struct flow *take_reply(struct tracker *t, const struct packet *p,
			       const struct ib_packet *ib)
{
	const uint8_t *cm = ib->payload.data;
	struct flow *flow =
		find_by_request(t, p, false, cm) ?: create(t, p, false, get_be32(cm + 4));

	if (flow && !connection_of(flow)->has_reply) {
		take_private_data(flow, 1, cm, REP_PRIVATE_DATA);
		take_announcement(connection_of(flow), 1, p, ib);
	}
	return flow;
}

struct flow *cm_input(struct tracker *t, const struct packet *p, const struct ib_packet *ib)
{
	const uint8_t *cm = ib->payload.data;
	struct flow *flow, *from_server;

	if (ib->cm == CM_REQ)
		return take_request(t, p, ib);
	if (ib->cm == CM_REP)
		return take_reply(t, p, ib);
	from_server = find_by_request(t, p, false, cm);
	flow = from_server ?: find_by_request(t, p, true, cm);
	if (from_server && ib->cm == CM_REJ)
		conversation_refused(flow);
	if (flow && (ib->cm == CM_REJ || ib->cm == CM_DREQ))
		flow->closed = true;
	return flow;
}
