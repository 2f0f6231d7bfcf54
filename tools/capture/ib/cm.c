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

/* Give @end the queue pair that it has announced, which ends any earlier use of that. */
static void take_queue_pair(struct flow *flow, int end, struct key key)
{
	int alias;
	struct flow *old = flow_find(flow->tracker, key, &alias);

	if (old && old != flow)
		flow_retire(old);
	flow_set_key(flow, !end, key);
	flow->ends[end].queue_pair = key.id;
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

static struct flow *take_request(struct tracker *t, const struct packet *p,
				 const struct ib_packet *ib)
{
	const uint8_t *cm = ib->payload.data;
	bool ip_cm = !memcmp(cm + 8, IP_CM_SERVICE, sizeof(IP_CM_SERVICE) - 1);
	struct flow *flow = find_by_request(t, p, true, cm);
	uint32_t mtu_code = cm[50] >> 4;
	struct connection *c;

	/* A request is sent again if its answer is slow to come. */
	if (flow && !flow->closed && flow->ends[0].queue_pair == cm_queue_pair(ib))
		return flow;
	c = connection_create(t, p);
	if (!c)
		return NULL;
	flow = &c->flow;
	flow->client = 0;
	c->has_request = true;
	c->mtu = mtu_code >= 1 && mtu_code <= 5 ? MIN_MTU << (mtu_code - 1) : 0;
	if (ip_cm)
		take_ip_header(flow, cm);
	/* Each side announces the first PSN that it expects, not the first that it sends. */
	sequence_start(&c->ends[1], get_be24(cm + 44));
	c->ends[1].aligned = true;
	take_private_data(flow, 0, cm, REQ_PRIVATE_DATA + (ip_cm ? IP_CM_HEADER_SIZE : 0));
	take_queue_pair(flow, 0, key_reverse(p, KEY_QUEUE_PAIR, cm_queue_pair(ib)));
	flow_set_key(flow, ALIAS_CM_REQUEST, request_key(p, true, get_be32(cm)));
	return flow;
}

/* A reply whose request came before the capture still tells the roles. */
static struct flow *create_for_reply(struct tracker *t, const struct packet *p, const uint8_t *cm)
{
	struct packet request = *p;
	struct connection *c;

	request.from = p->to;
	request.to = p->from;
	c = connection_create(t, &request);
	if (!c)
		return NULL;
	c->flow.client = 0;
	conversation_note(&c->flow, NOTE_MID_STREAM);
	flow_set_key(&c->flow, ALIAS_CM_REQUEST, request_key(p, false, get_be32(cm + 4)));
	return &c->flow;
}

/* Only destinations are sure to be right, so the hosts come from those of request and reply. */
static void take_queue_pairs(struct flow *flow, const struct packet *p, const struct ib_packet *ib)
{
	struct key answers = flow->aliases[1].key;
	struct key requests = key_reverse(p, KEY_QUEUE_PAIR, cm_queue_pair(ib));

	if (connection_of(flow)->has_request) {
		requests.to = answers.from;
		answers.to = p->to;
		take_queue_pair(flow, 0, answers);
	}
	if (flow->ends[0].is_lid)
		flow->ends[0].address = p->to;
	take_queue_pair(flow, 1, requests);
}

static struct flow *take_reply(struct tracker *t, const struct packet *p,
			       const struct ib_packet *ib)
{
	const uint8_t *cm = ib->payload.data;
	struct flow *flow = find_by_request(t, p, false, cm) ?: create_for_reply(t, p, cm);
	struct connection *c = flow ? connection_of(flow) : NULL;

	if (!c || c->has_reply)
		return flow;
	c->has_reply = true;
	if (!c->ends[0].started) {
		sequence_start(&c->ends[0], get_be24(cm + 20));
		c->ends[0].aligned = true;
	}
	take_private_data(flow, 1, cm, REP_PRIVATE_DATA);
	take_queue_pairs(flow, p, ib);
	conversation_update(flow);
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
