/* SPDX-License-Identifier: MIT */
/* The files of mooshika's rmitm: a record for each message, and no handshake. */
#include "reading.h"

#include <pcap/pcap.h>
#include <string.h>

#define PCAP_MAGIC 0xa1b2c3d4
#define LINKTYPE_RAW 101
#define LONGEST_RAW_RECORD 262144

/*
 * Its records are as long as -t allows, and libpcap refuses one of raw IP that is over 256 KiB.
 * For D-Bus it takes 128 MiB, and passes the bytes on just as untouched.
 */
bool mooshika_allow_long_records(uint8_t *header)
{
	struct pcap_file_header h;

	memcpy(&h, header, sizeof(h));
	if (h.magic != PCAP_MAGIC || h.linktype != LINKTYPE_RAW || h.snaplen <= LONGEST_RAW_RECORD)
		return false;
	h.linktype = DLT_DBUS;
	memcpy(header, &h, sizeof(h));
	return true;
}

/* Both of its counters start at 0, and nothing else shows that ports were used again. */
static bool begins_anew(const struct flow *flow, const struct packet *p)
{
	return !p->seq && !p->ack && (flow->ends[0].next || flow->ends[1].next);
}

void mooshika_input(struct reader *r, const struct packet *p, bool fills_snapshot)
{
	struct span bytes = p->payload;
	int end;
	struct flow *flow = flow_by_ports(&r->flows, p, &end);
	struct end *e;

	if (!flow) {
		reader_out_of_memory(r);
		return;
	}
	if (begins_anew(flow, p)) {
		reader_replace(r, flow);
		return;
	}
	r->busy = flow;
	flow->time = p->time;
	guess_roles(r, flow, end);
	e = &flow->ends[end];
	if (e->started && p->seq != e->next)
		conversation_flaw(r, flow, "a hole in the %s's stream: offset %u follows %u bytes",
				  role_of(flow, end), p->seq, e->next);
	e->started = true;
	e->next = p->seq + bytes.size;
	/* It cuts the length to the snapshot too, so such a record only looks whole. */
	if (fills_snapshot && bytes.stored == bytes.size)
		bytes.size++;
	message_add(r, flow, end, bytes);
	message_finish(r, flow, end);
}
