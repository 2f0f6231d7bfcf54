/* SPDX-License-Identifier: MIT */
/* DDP and RDMAP: turning the frames of an iWARP stream into Sends, writes and reads. */
#include "iwarp.h"

#include <stdlib.h>

/* MPA cannot negotiate more. */
#define MAX_PENDING_READS 16383

void rdmap_drop_read(struct iwarp_end *e)
{
	struct pending_read *read = e->reads;

	e->reads = read->next;
	e->read_count--;
	free(read);
}

static void begin_send(struct flow *flow, struct iwarp_end *e, int end)
{
	const struct segment *seg = &e->segment;
	struct assembly *a = &e->send;

	if (e->mid_stream && seg->offset) {
		conversation_note(flow, NOTE_PARTIAL_START);
		return;
	}
	e->mid_stream = false;
	if (!a->open)
		assembly_begin(flow, a, end, EVENT_SEND);
	if (assembly_fits(flow, a, seg->offset + seg->size) && seg->offset != a->event.size)
		conversation_flaw(flow, "a hole in a Send of the %s: offset %u follows %u bytes",
				  role_of(flow, end), (uint32_t)seg->offset, a->event.size);
	a->event.invalidates = seg->opcode == RDMAP_SEND_INVALIDATE ||
			       seg->opcode == RDMAP_SEND_SOLICITED_INVALIDATE;
	e->target = a;
}

static void begin_write(struct flow *flow, struct iwarp_end *e, int end)
{
	const struct segment *seg = &e->segment;
	struct assembly *a = &e->write;

	if (!a->open) {
		assembly_begin(flow, a, end, EVENT_WRITE);
		a->event.key = seg->stag;
		a->event.address = seg->offset;
	} else if (seg->size &&
		   (seg->stag != a->event.key || seg->offset != a->event.address + a->event.size)) {
		conversation_flaw(flow, "the frames of a write of the %s do not follow each other",
				  role_of(flow, end));
	}
	e->target = a;
}

static bool continues_read(const struct iwarp_end *reader, const struct segment *seg)
{
	const struct read_request *request = &reader->reads->request;
	uint32_t done = reader->read.open ? reader->read.event.size : 0;

	if (!seg->size)
		return !seg->last || done == request->size;
	return seg->stag == request->sink_stag && seg->offset == request->sink_offset + done &&
	       seg->size <= request->size - done;
}

/* Responses come in the order of their requests. */
static void begin_response(struct flow *flow, struct iwarp *iwarp, int end)
{
	struct iwarp_end *e = &iwarp->ends[end], *reader = &iwarp->ends[!end];
	struct assembly *a = &reader->read;

	if (!reader->reads || !continues_read(reader, &e->segment)) {
		if (flow->notes & 1U << NOTE_MID_STREAM && !a->open)
			conversation_note(flow, NOTE_PARTIAL_START);
		else
			conversation_flaw(flow, "a read response of the %s fits no request",
					  role_of(flow, end));
		return;
	}
	if (!a->open) {
		assembly_begin(flow, a, !end, EVENT_READ);
		a->event.key = reader->reads->request.source_stag;
		a->event.address = reader->reads->request.source_offset;
	}
	e->target = a;
}

void rdmap_begin_frame(struct flow *flow, struct iwarp *iwarp, int end)
{
	struct iwarp_end *e = &iwarp->ends[end];
	bool is_rtr = iwarp->send_rtr && end == flow->client && !e->framed && !e->segment.size;

	e->framed = true;
	e->target = NULL;
	if (e->segment.opcode == RDMAP_WRITE)
		begin_write(flow, e, end);
	else if (e->segment.opcode == RDMAP_READ_RESPONSE)
		begin_response(flow, iwarp, end);
	else if (is_send(e->segment.opcode) && !is_rtr)
		begin_send(flow, e, end);
}

static void take_read_request(struct flow *flow, struct iwarp_end *e, int end, double time)
{
	struct pending_read *read;

	if (e->read_count == MAX_PENDING_READS) {
		conversation_flaw(flow, "the file lacks the responses to the %s's reads",
				  role_of(flow, end));
		return;
	}
	read = calloc(1, sizeof(*read));
	if (!read) {
		tracker_out_of_memory(flow->tracker);
		return;
	}
	read_request_decode(e->control, &read->request);
	read->time = time;
	*(e->reads ? &e->last_read->next : &e->reads) = read;
	e->last_read = read;
	e->read_count++;
}

/* iWARP has immediate data as a message of its own, which is like a write of no bytes with it. */
static void take_immediate(struct flow *flow, struct iwarp_end *e, int end, double time)
{
	struct assembly a = { 0 };

	assembly_begin(flow, &a, end, EVENT_WRITE);
	a.event.has_immediate = true;
	a.event.immediate = get_be32(e->control);
	assembly_finish(flow, &a, time);
}

static void take_atomic(struct flow *flow, struct iwarp_end *e, int end, double time)
{
	struct assembly a = { 0 };

	assembly_begin(flow, &a, end, EVENT_ATOMIC);
	a.event.key = get_be32(e->control + 8);
	a.event.address = get_be64(e->control + 12);
	assembly_finish(flow, &a, time);
}

static bool has_control(struct flow *flow, const struct iwarp_end *e, int end, uint32_t size)
{
	if (e->have < size)
		conversation_flaw(flow,
				  "a request of the %s is too short, or truncated in the file",
				  role_of(flow, end));
	return e->have >= size;
}

static void take_control(struct flow *flow, struct iwarp_end *e, int end, double time)
{
	switch (e->segment.opcode) {
	case RDMAP_READ_REQUEST:
		if (has_control(flow, e, end, READ_REQUEST_SIZE))
			take_read_request(flow, e, end, time);
		break;
	case RDMAP_IMMEDIATE:
	case RDMAP_IMMEDIATE_SOLICITED:
		if (has_control(flow, e, end, sizeof(uint32_t)))
			take_immediate(flow, e, end, time);
		break;
	case RDMAP_ATOMIC_REQUEST:
		if (has_control(flow, e, end, ATOMIC_REQUEST_SIZE))
			take_atomic(flow, e, end, time);
		break;
	case RDMAP_TERMINATE:
		if (conversation_open(flow))
			conversation_note(flow, NOTE_FAILED);
		break;
	default:
		if (e->segment.opcode > RDMAP_ATOMIC_RESPONSE)
			conversation_flaw(flow,
					  "the %s's stream has the unknown iWARP operation %u",
					  role_of(flow, end), e->segment.opcode);
	}
}

void rdmap_end_frame(struct flow *flow, struct iwarp *iwarp, int end, double time)
{
	struct iwarp_end *e = &iwarp->ends[end];

	if (!e->target) {
		take_control(flow, e, end, time);
	} else if (e->segment.last && e->segment.opcode == RDMAP_READ_RESPONSE) {
		assembly_finish(flow, e->target, iwarp->ends[!end].reads->time);
		rdmap_drop_read(&iwarp->ends[!end]);
	} else if (e->segment.last) {
		assembly_finish(flow, e->target, time);
	}
}
