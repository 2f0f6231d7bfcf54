/* SPDX-License-Identifier: MIT */
/*
 * Finding the Sends in one direction of an iWARP stream. The library's codec parses each header;
 * this file keeps its place in a stream that arrives in pieces and may have been truncated.
 */
#include "reading.h"

#include "iwarp/codec.h"

_Static_assert(IWARP_HEADER_SIZE == MPA_HEADER_SIZE, "a start-up frame's header must fit");
_Static_assert(IWARP_HEADER_SIZE == MAX_HEADER_SIZE, "an FPDU's header must fit");

bool iwarp_may_begin(const uint8_t *bytes, uint32_t size)
{
	return size && mpa_key_matches(bytes, size);
}

static void begin_greeting(struct reader *r, struct flow *flow, int end)
{
	struct end *e = &flow->ends[end];
	struct mpa_frame frame;

	mpa_parse_header(e->header, &frame);
	e->greeted = e->in_private_data = true;
	e->wants_markers = frame.markers;
	e->body = (uint32_t)frame.size;
	if (!mpa_key_matches(e->header, MPA_KEY_SIZE) || e->body > CAPTURE_MAX_PRIVATE_DATA) {
		conversation_flaw(r, flow, "the %s's MPA start-up frame is missing or malformed",
				  role_of(flow, end));
		return;
	}
	if (!flow->conversation)
		flow->client = frame.reply ? !end : end;
}

/*
 * Return whether a reply chooses an empty Send as the client's ready-to-receive message. The first
 * byte of its enhanced block decides that, so the block need not have arrived in one piece.
 */
static bool chooses_send_rtr(uint8_t first_byte)
{
	struct mpa_frame frame = { 0 };

	mpa_parse_enhanced((uint8_t[MPA_ENHANCED_SIZE]){ first_byte }, &frame);
	return frame.rtr & RTR_SEND;
}

static void feed_private_data(struct reader *r, struct flow *flow, int end, struct span part)
{
	const struct end *e = &flow->ends[end];
	struct mpa_frame frame;
	uint32_t offset;

	/* Until the first FPDU, the gathered header is still that of the start-up frame. */
	mpa_parse_header(e->header, &frame);
	offset = (uint32_t)frame.size - e->body;
	if (frame.enhanced && offset < MPA_ENHANCED_SIZE) {
		if (!offset && part.stored && end != flow->client)
			flow->send_rtr = chooses_send_rtr(part.data[0]);
		span_take(&part, MPA_ENHANCED_SIZE - offset);
	}
	add_private_data(r, flow, end, part);
}

static void begin_send(struct reader *r, struct flow *flow, int end, const struct segment *seg)
{
	struct end *e = &flow->ends[end];

	if (!message_fits(r, flow, end, seg->offset + seg->size))
		return;
	if (seg->offset != e->size) {
		conversation_flaw(r, flow, "a hole in a Send of the %s: offset %u follows %u bytes",
				  role_of(flow, end), (uint32_t)seg->offset, e->size);
		return;
	}
	e->body = seg->size;
	e->skip -= seg->size;
	e->last = seg->last;
	message_add(r, flow, end, (struct span){ 0 });
	if (!seg->size && e->last)
		message_finish(r, flow, end);
}

static void begin_fpdu(struct reader *r, struct flow *flow, int end)
{
	struct end *e = &flow->ends[end];
	bool may_be_rtr = flow->send_rtr && end == flow->client && !e->framed;
	struct segment seg;

	e->framed = true;
	if (!segment_parse(e->header, &seg)) {
		conversation_flaw(r, flow, "the %s's stream has a malformed iWARP frame",
				  role_of(flow, end));
		return;
	}
	e->skip = (uint32_t)frame_size(e->header) - IWARP_HEADER_SIZE;
	if (!frame_is_tagged(e->header) && is_send(seg.opcode) && !(may_be_rtr && !seg.size))
		begin_send(r, flow, end, &seg);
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
