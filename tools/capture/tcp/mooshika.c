/* SPDX-License-Identifier: MIT */
/* Reading the files of mooshika's rmitm, which have one record per message and no handshake. */
#include "capture/flow/assembly.h"
#include "tcp.h"

struct mooshika_flow {
	struct flow flow;
	bool started[2];
	uint32_t next[2];
	struct assembly message;
};

static struct mooshika_flow *mooshika_of(struct flow *flow)
{
	return container_of(flow, struct mooshika_flow, flow);
}

/* No packet is ever held, and no message is ever left open. */
static void do_nothing(struct flow *flow)
{
}

static void discard(struct flow *flow)
{
	assembly_free(&mooshika_of(flow)->message);
}

static const struct flow_ops mooshika_ops = { sizeof(struct mooshika_flow), do_nothing, do_nothing,
					      discard };

/*
 * mooshika starts both sequence numbers at 0. That is the only sign that a new connection has
 * reused the ports of an old one.
 */
static bool is_new_connection(const struct mooshika_flow *m, const struct packet *p)
{
	return !p->seq && !p->ack && (m->next[0] || m->next[1]);
}

static void take_record(struct mooshika_flow *m, int end, const struct packet *p)
{
	struct flow *flow = &m->flow;
	struct span bytes = p->payload;

	guess_roles(flow, end);
	if (m->started[end] && p->seq != m->next[end])
		conversation_flaw(flow, "a hole in the %s's stream: offset %u follows %u bytes",
				  role_of(flow, end), p->seq, m->next[end]);
	if (flow_has_stopped(flow)) {
		flow_skip(flow, SKIP_LATE, p->records);
		return;
	}
	m->started[end] = true;
	m->next[end] = p->seq + bytes.size;
	/*
	 * mooshika cuts the packet's length to the snapshot length too, so a record of that size
	 * may only look whole. Add a byte, to make it count as truncated.
	 */
	if (p->fills_snapshot && bytes.stored == bytes.size)
		bytes.size++;
	assembly_begin(flow, &m->message, end, EVENT_SEND);
	assembly_add(flow, &m->message, bytes);
	assembly_finish(flow, &m->message, p->time);
}

void mooshika_input(struct tracker *t, const struct packet *p)
{
	int end;
	struct flow *flow = flow_by_ports(t, &mooshika_ops, p, &end);

	if (flow && is_new_connection(mooshika_of(flow), p)) {
		flow_retire(flow);
		flow = flow_by_ports(t, &mooshika_ops, p, &end);
	}
	if (!flow)
		return;
	flow->records += p->records;
	take_record(mooshika_of(flow), end, p);
	flow_touch(flow);
}
