/* SPDX-License-Identifier: MIT */
/* Joining the packets of a connection, once they are in order, into Sends, writes and reads. */
#include "capture/ninep.h"
#include "connection.h"

static enum event_type type_of(const struct ib_packet *ib)
{
	if (ib->traits & IB_SEND)
		return EVENT_SEND;
	if (ib->traits & IB_WRITE)
		return EVENT_WRITE;
	return ib->traits & IB_ATOMIC ? EVENT_ATOMIC : EVENT_READ;
}

/* Without the CM's messages, 9P's types tell the roles. Otherwise the first speaker must do. */
static void settle_roles(struct flow *flow, int end, const struct ib_packet *ib)
{
	if (flow->client < 0 && ib->traits & IB_SEND && ninep_check(ib->payload) == NINEP_YES)
		flow->client = end ^ ninep_is_reply(ninep_type(ib->payload.data));
	guess_roles(flow, end);
}

static void begin(struct connection *c, int end, const struct ib_packet *ib)
{
	struct requester *e = &c->ends[end];
	struct assembly *a = &e->operation;

	settle_roles(&c->flow, end, ib);
	assembly_begin(&c->flow, a, end, type_of(ib));
	a->event.address = ib->address;
	a->event.key = ib->key;
	e->length = ib->length;
	e->aligned = true;
	if (ib->traits & IB_READ && ib->lacks_headers)
		conversation_flaw(&c->flow, "the %s's read with PSN %u is truncated in the file",
				  role_of(&c->flow, end), ib->psn);
	else if (ib->traits & (IB_READ | IB_WRITE))
		assembly_fits(&c->flow, a, ib->length);
}

/*
 * A response is judged by its size, not its opcode: after a loss the requester asks for the rest of
 * a read again, and the packet that goes on with it is then marked as a first one.
 */
static bool is_last(const struct requester *e, const struct ib_packet *ib)
{
	if (is_reading(e))
		return ib->traits & IB_READ_RESPONSE && e->operation.event.size >= e->length;
	return ib->traits & IB_LAST;
}

static void finish(struct connection *c, int end, const struct ib_packet *ib)
{
	struct requester *e = &c->ends[end];
	struct capture_event *event = &e->operation.event;

	event->has_immediate = ib->traits & IB_IMMEDIATE;
	event->immediate = event->has_immediate ? ib->immediate : 0;
	event->invalidates = ib->traits & IB_INVALIDATE;
	if (event->type != EVENT_SEND && event->type != EVENT_ATOMIC && e->length &&
	    event->size != e->length)
		conversation_flaw(&c->flow, "a %s of the %s has %u bytes, but its header says %u",
				  event_name(event->type), role_of(&c->flow, end), event->size,
				  e->length);
	assembly_finish(&c->flow, &e->operation, e->time);
}

static bool fits(const struct requester *e, const struct ib_packet *ib)
{
	if (!e->operation.open)
		return ib->traits & IB_FIRST && !(ib->traits & IB_RESPONSE);
	return e->operation.event.type == type_of(ib) &&
	       (is_reading(e) || !(ib->traits & IB_FIRST));
}

void operation_add(struct connection *c, int end, const struct ib_packet *ib, uint32_t records)
{
	struct requester *e = &c->ends[end];

	if (!fits(e, ib) && !e->aligned) {
		conversation_note(&c->flow, NOTE_PARTIAL_START);
		flow_skip(&c->flow, SKIP_EARLY, records);
		return;
	}
	if (!fits(e, ib)) {
		conversation_flaw(&c->flow,
				  "the %s's packet with PSN %u does not fit into its message",
				  role_of(&c->flow, end), ib->psn);
		return;
	}
	if (!e->operation.open)
		begin(c, end, ib);
	if (!(ib->traits & (IB_ATOMIC | IB_READ)))
		assembly_add(&c->flow, &e->operation, ib->payload);
	if (is_last(e, ib))
		finish(c, end, ib);
}

void operation_abandon_read(struct connection *c, int end)
{
	struct requester *e = &c->ends[end];

	assembly_add(&c->flow, &e->operation,
		     (struct span){ .size = e->length - e->operation.event.size });
	assembly_finish(&c->flow, &e->operation, e->time);
}
