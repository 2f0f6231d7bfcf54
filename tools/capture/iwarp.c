/* SPDX-License-Identifier: MIT */
/* The Sends in an iWARP stream: RFC 5044 and 6581 (MPA), 5041 (DDP) and 5040 (RDMAP). */
#include "reading.h"

#include <string.h>
#include <sys/param.h>

#define MPA_REQUEST "MPA ID Req Frame"
#define MPA_REPLY "MPA ID Rep Frame"
#define MPA_KEY_SIZE 16
#define MPA_MARKERS 0x80
#define MPA_ENHANCED 0x10
#define MPA_BLOCK_SIZE 4
/* In the first byte of the enhanced block: peer-to-peer mode, opened by an empty Send. */
#define MPA_SEND_RTR 0xc0
#define MPA_LENGTH_SIZE 2
#define MPA_CRC_SIZE 4

#define DDP_TAGGED 0x80
#define DDP_LAST 0x40
#define DDP_TAGGED_SIZE 14
#define DDP_UNTAGGED_SIZE 18
#define RDMAP_FIRST_SEND 3
#define RDMAP_LAST_SEND 6

bool iwarp_may_begin(const uint8_t *bytes, uint32_t size)
{
	size = MIN(size, MPA_KEY_SIZE);
	return size && (!memcmp(bytes, MPA_REQUEST, size) || !memcmp(bytes, MPA_REPLY, size));
}

static void begin_greeting(struct reader *r, struct flow *flow, int end)
{
	struct end *e = &flow->ends[end];

	e->greeted = e->in_private_data = true;
	e->wants_markers = e->header[MPA_KEY_SIZE] & MPA_MARKERS;
	e->body = get_be16(e->header + 18);
	if (!iwarp_may_begin(e->header, MPA_KEY_SIZE) || e->body > CAPTURE_MAX_PRIVATE_DATA) {
		conversation_flaw(r, flow, "the %s's MPA start-up frame is missing or malformed",
				  role_of(flow, end));
		return;
	}
	if (!flow->conversation)
		flow->client = memcmp(e->header, MPA_REQUEST, MPA_KEY_SIZE) ? !end : end;
}

/* Until the first FPDU, the header is still that of the start-up frame. */
static void feed_private_data(struct reader *r, struct flow *flow, int end, struct span part)
{
	const struct end *e = &flow->ends[end];
	uint32_t offset = get_be16(e->header + 18) - e->body;

	if (e->header[MPA_KEY_SIZE] & MPA_ENHANCED && offset < MPA_BLOCK_SIZE) {
		if (!offset && part.stored && end != flow->client)
			flow->send_rtr = (part.data[0] & MPA_SEND_RTR) == MPA_SEND_RTR;
		span_take(&part, MPA_BLOCK_SIZE - offset);
	}
	add_private_data(r, flow, end, part);
}

static void begin_send(struct reader *r, struct flow *flow, int end, uint32_t size)
{
	struct end *e = &flow->ends[end];
	uint32_t offset = get_be32(e->header + 16);

	if (!message_fits(r, flow, end, (uint64_t)offset + size))
		return;
	if (offset != e->size) {
		conversation_flaw(r, flow, "a hole in a Send of the %s: offset %u follows %u bytes",
				  role_of(flow, end), offset, e->size);
		return;
	}
	e->body = size;
	e->skip -= size;
	e->last = e->header[2] & DDP_LAST;
	message_add(r, flow, end, (struct span){ 0 });
	if (!size && e->last)
		message_finish(r, flow, end);
}

/* The shortest FPDU, an empty tagged one with its CRC, is as long as the header gathered. */
static void begin_fpdu(struct reader *r, struct flow *flow, int end)
{
	struct end *e = &flow->ends[end];
	uint32_t length = get_be16(e->header), opcode = e->header[3] & 0x0f;
	bool tagged = e->header[2] & DDP_TAGGED;
	bool may_be_rtr = flow->send_rtr && end == flow->client && !e->framed;

	e->framed = true;
	if (length < (tagged ? DDP_TAGGED_SIZE : DDP_UNTAGGED_SIZE) || (e->header[2] & 3) != 1) {
		conversation_flaw(r, flow, "the %s's stream has a malformed iWARP frame",
				  role_of(flow, end));
		return;
	}
	e->skip = roundup(MPA_LENGTH_SIZE + length, 4) + MPA_CRC_SIZE - IWARP_HEADER_SIZE;
	if (!tagged && opcode >= RDMAP_FIRST_SEND && opcode <= RDMAP_LAST_SEND &&
	    !(may_be_rtr && length == DDP_UNTAGGED_SIZE))
		begin_send(r, flow, end, length - DDP_UNTAGGED_SIZE);
}

static void feed_body(struct reader *r, struct flow *flow, int end, struct span *bytes)
{
	struct end *e = &flow->ends[end];
	struct span part = span_take(bytes, e->body);

	if (e->in_private_data)
		feed_private_data(r, flow, end, part);
	else
		message_add(r, flow, end, part);
	e->body -= part.size;
	if (!e->body && e->last)
		message_finish(r, flow, end);
}

void iwarp_feed(struct reader *r, struct flow *flow, int end, struct span *bytes)
{
	struct end *e = &flow->ends[end];

	if (e->body) {
		feed_body(r, flow, end, bytes);
	} else if (e->skip) {
		e->skip -= span_take(bytes, e->skip).size;
	} else if (!e->greeted) {
		if (gather_header(r, flow, end, bytes, IWARP_HEADER_SIZE))
			begin_greeting(r, flow, end);
	} else if (flow->ends[!end].wants_markers && bytes->size) {
		conversation_flaw(r, flow,
				  "the %s's stream has MPA markers, which are not supported",
				  role_of(flow, end));
	} else if (gather_header(r, flow, end, bytes, IWARP_HEADER_SIZE)) {
		e->in_private_data = false;
		begin_fpdu(r, flow, end);
	}
}
