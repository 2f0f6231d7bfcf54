/* SPDX-License-Identifier: MIT */
/* Finding the connection that a packet belongs to, or beginning one for it. */
#include "ib.h"
#include "connection.h"

static struct flow *find(struct tracker *t, const struct packet *p, const struct ib_packet *ib,
			 int *end)
{
	return flow_find(t, key_forward(p, KEY_QUEUE_PAIR, ib->queue_pair), end);
}

bool ib_needs_pairing(struct tracker *t, const struct packet *p)
{
	struct ib_packet ib;
	struct flow *flow;
	int end;

	if (ib_decode(&ib, p->payload) || ib.cm)
		return false;
	flow = find(t, p, &ib, &end);
	/* After a reply alone, the evidence for the other queue pair begins with this packet. */
	return !flow || sequence_is_foreign(connection_of(flow), end, &ib) ||
	       (!is_paired(flow) && connection_of(flow)->has_reply &&
		!connection_of(flow)->ends[0].done);
}

static void set_direction(struct flow *flow, int end, struct key key)
{
	flow_set_key(flow, end, key);
	flow->ends[!end].queue_pair = key.id;
	conversation_update(flow);
}

/* The packet's queue pair is new. Its partner may be new too, or may have a connection already. */
static struct flow *pair(struct tracker *t, struct pairing *pairing, const struct packet *p,
			 const struct ib_packet *ib, int *end)
{
	struct key key = key_forward(p, KEY_QUEUE_PAIR, ib->queue_pair);
	uint32_t partner = 0;
	enum partnership found = pairing_find(pairing, key, &partner);
	struct key reverse = key_reverse(p, KEY_QUEUE_PAIR, partner);
	struct flow *flow = found ? flow_find(t, reverse, end) : NULL;

	if (flow) {
		*end = !*end;
	} else {
		struct connection *c = connection_create(t, p);

		if (!c)
			return NULL;
		flow = &c->flow;
		*end = 0;
		conversation_note(flow, NOTE_MID_STREAM);
		if (found)
			set_direction(flow, 1, reverse);
	}
	if (found == PARTNER_GUESSED)
		conversation_note(flow, NOTE_PAIRING_GUESSED);
	set_direction(flow, *end, key);
	return flow;
}

static struct flow *take_traffic(struct tracker *t, struct pairing *pairing, const struct packet *p,
				 const struct ib_packet *ib)
{
	int end;
	struct flow *flow = find(t, p, ib, &end);
	struct requester *e;

	if (flow && sequence_is_foreign(connection_of(flow), end, ib)) {
		flow_retire(flow);
		flow = NULL;
	}
	flow = flow ?: pair(t, pairing, p, ib, &end);
	if (!flow)
		return NULL;
	flow->records += p->records;
	e = &connection_of(flow)->ends[end];
	if (!e->started && !(ib->traits & IB_RESPONSE))
		sequence_start(e, pairing_first_psn(pairing, flow->aliases[end].key, ib->psn));
	sequence_add(connection_of(flow), end, p, ib);
	return flow;
}

void ib_input(struct tracker *t, struct pairing *pairing, const struct packet *p)
{
	struct ib_packet ib;
	enum skip skip = ib_decode(&ib, p->payload);
	struct flow *flow = NULL;

	if (skip) {
		t->census.skipped[skip] += p->records;
	} else if (!ib.cm) {
		flow = take_traffic(t, pairing, p, &ib);
	} else {
		flow = cm_input(t, p, &ib);
		*(flow ? &flow->records : &t->census.skipped[SKIP_MANAGEMENT]) += p->records;
	}
	if (flow)
		flow_touch(flow);
}
