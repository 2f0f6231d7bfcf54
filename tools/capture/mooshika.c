/* SPDX-License-Identifier: MIT */
/* Reading the files of mooshika's rmitm, which have one record per message and no handshake. */
#include "reading.h"

#include <pcap/pcap.h>
#include <string.h>

#define PCAP_MAGIC 0xa1b2c3d4
#define LINKTYPE_RAW 101
#define LONGEST_RAW_RECORD 262144

/*
 * mooshika's records are as long as its -t option allows, but libpcap refuses a raw IP record of
 * over 256 KiB. So claim the link type of D-Bus, for which libpcap allows 128 MiB and likewise
 * leaves the bytes untouched.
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

/*
 * mooshika starts both sequence numbers at 0. That is the only sign that a new connection has
 * reused the ports of an old one.
 */
static bool is_new_connection(const struct flow *flow, const struct packet *p)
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
	if (is_new_connection(flow, p)) {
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
	/*
	 * mooshika cuts the packet's length to the snapshot length too, so a record of that size
	 * may only look whole. Add a byte, to make it count as truncated.
	 */
	if (fills_snapshot && bytes.stored == bytes.size)
		bytes.size++;
	message_add(r, flow, end, bytes);
	message_finish(r, flow, end);
}
