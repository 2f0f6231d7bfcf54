/* SPDX-License-Identifier: MIT */
/*
 * MPA: cutting each direction of an iWARP stream into frames. The library's codec parses each
 * header; this file keeps its place in a stream that arrives in pieces and may have been truncated.
 */
#include "iwarp.h"

#define RESERVED_CONTROL_BITS 0x3c30

_Static_assert(MPA_HEADER_SIZE <= MAX_HEADER_SIZE, "a start-up frame's header must fit");

bool iwarp_may_greet(struct span bytes)
{
	return bytes.stored && mpa_key_matches(bytes.data, MIN(bytes.stored, MPA_KEY_SIZE));
}

static bool is_frame(struct span bytes)
{
	struct segment seg;
	enum fault fault;

	if (bytes.stored < MAX_HEADER_SIZE || get_be16(bytes.data + 2) & RESERVED_CONTROL_BITS)
		return false;
	fault = segment_decode(bytes.data, &seg);
	return fault == FAULT_NONE || fault == FAULT_INVALIDATE;
}

/*
 * A tagged header has only two bytes that can be checked, so it takes more to be certain: that the
 * frame ends where the bytes do, or that another follows it.
 */
bool iwarp_has_frames(struct span bytes, bool certain)
{
	uint32_t size;
	bool tagged;

	if (bytes.stored >= MARKER_SIZE && !get_be32(bytes.data))
		span_take(&bytes, MARKER_SIZE);
	if (!is_frame(bytes))
		return false;
	tagged = frame_is_tagged(bytes.data);
	size = (uint32_t)frame_size(bytes.data);
	if (size == bytes.size)
		return true;
	span_take(&bytes, size);
	return bytes.stored >= MAX_HEADER_SIZE ? is_frame(bytes) : !certain || !tagged;
}

void iwarp_join(struct iwarp *iwarp, int end)
{
	iwarp->ends[end].part = PART_HEADER;
	iwarp->ends[end].mid_stream = true;
	iwarp->ends[end].unsure = MARKER_DISTANCE;
}

/* Move bytes to @to until that has @size. Returns true once it has. */
static bool gather(struct flow *flow, struct iwarp_end *e, uint8_t *to, struct span *bytes,
		   uint32_t size)
{
	struct span part = span_take(bytes, size - MIN(size, e->have));

	if (part.stored < part.size) {
		conversation_flaw(flow, "packets are truncated in the file, and a header is lost");
		return false;
	}
	memcpy(to + e->have, part.data, part.size);
	e->have += part.size;
	return e->have >= size;
}

static void enter(struct iwarp_end *e, enum iwarp_part part, uint32_t size)
{
	e->part = part;
	e->left = size;
	e->have = 0;
}

static void begin_greeting(struct flow *flow, struct iwarp_end *e, int end)
{
	struct mpa_frame frame;

	mpa_parse_header(e->header, &frame);
	if (!mpa_key_matches(e->header, MPA_KEY_SIZE) || frame.size > CAPTURE_MAX_PRIVATE_DATA) {
		conversation_flaw(flow, "the %s's MPA start-up frame is missing or malformed",
				  role_of(flow, end));
		return;
	}
	if (!flow->conversation)
		flow->client = frame.reply ? !end : end;
	/*
	 * With its MPA request the file has all of a conversation, even if it lacks the SYN. But
	 * rdump makes one up.
	 */
	if (!frame.reply && !flow->recorded)
		flow->notes &= ~(1U << NOTE_MID_STREAM);
	if (frame.reply && frame.reject)
		conversation_refused(flow);
	else if (frame.reply && frame.shortcut)
		flow->why_silent = SKIP_SHARED_MEMORY;
	enter(e, frame.size ? PART_PRIVATE_DATA : PART_HEADER, (uint32_t)frame.size);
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

static void feed_private_data(struct flow *flow, struct iwarp *iwarp, int end, struct span *bytes)
{
	struct iwarp_end *e = &iwarp->ends[end];
	struct span part = span_take(bytes, e->left);
	struct mpa_frame frame;
	uint32_t offset;

	/* Until the first FPDU, the gathered header is still that of the start-up frame. */
	mpa_parse_header(e->header, &frame);
	offset = (uint32_t)frame.size - e->left;
	e->left -= part.size;
	if (frame.enhanced && offset < MPA_ENHANCED_SIZE) {
		if (!offset && part.stored && frame.reply)
			iwarp->send_rtr = chooses_send_rtr(part.data[0]);
		span_take(&part, MPA_ENHANCED_SIZE - offset);
	}
	add_private_data(flow, end, part);
	if (!e->left)
		enter(e, PART_HEADER, 0);
}

static void end_payload(struct flow *flow, struct iwarp *iwarp, int end, double time)
{
	struct iwarp_end *e = &iwarp->ends[end];

	rdmap_end_frame(flow, iwarp, end, time);
	enter(e, PART_TRAILER, (uint32_t)padding_size(e->segment.size) + CRC_SIZE);
}

/*
 * Markers begin with one of four zero bytes before the first FPDU, and no FPDU has a length of 0.
 * That is a surer sign of them than the start-up frame of the peer, which the file may lack.
 */
static bool knows_markers(struct flow *flow, struct iwarp_end *e, struct span *bytes)
{
	if (e->markers != MARKERS_UNKNOWN)
		return true;
	if (!gather(flow, e, e->header, bytes, LENGTH_SIZE))
		return false;
	e->markers = get_be16(e->header) ? MARKERS_OFF : MARKERS_ON;
	if (e->markers == MARKERS_ON) {
		e->position = LENGTH_SIZE;
		e->have = 0;
	}
	return e->markers == MARKERS_OFF;
}

static void feed_header(struct flow *flow, struct iwarp *iwarp, int end, struct span *bytes,
			double time)
{
	struct iwarp_end *e = &iwarp->ends[end];

	if (!knows_markers(flow, e, bytes) ||
	    !gather(flow, e, e->header, bytes, TAGGED_HEADER_SIZE) ||
	    !gather(flow, e, e->header, bytes, (uint32_t)frame_header_size(e->header)))
		return;
	if (!segment_parse(e->header, &e->segment) ||
	    is_tagged(e->segment.opcode) != frame_is_tagged(e->header)) {
		conversation_flaw(flow, "the %s's stream has a malformed iWARP frame",
				  role_of(flow, end));
		return;
	}
	enter(e, PART_PAYLOAD, e->segment.size);
	rdmap_begin_frame(flow, iwarp, end);
	if (!e->left)
		end_payload(flow, iwarp, end, time);
}

static void feed_payload(struct flow *flow, struct iwarp *iwarp, int end, struct span *bytes,
			 double time)
{
	struct iwarp_end *e = &iwarp->ends[end];
	struct span part = span_take(bytes, e->left);
	uint32_t kept = MIN(part.stored, MAX_CONTROL_SIZE - e->have);

	/* The bytes of a control message count only as long as none has been missing. */
	if (e->target) {
		assembly_add(flow, e->target, part);
	} else if (e->have == e->segment.size - e->left) {
		memcpy(e->control + e->have, part.data, kept);
		e->have += kept;
	}
	e->left -= part.size;
	if (!e->left)
		end_payload(flow, iwarp, end, time);
}

/* Consume some of @bytes, which have no marker among them. */
static void feed_part(struct flow *flow, struct iwarp *iwarp, int end, struct span *bytes,
		      double time)
{
	struct iwarp_end *e = &iwarp->ends[end];

	switch (e->part) {
	case PART_GREETING:
		if (gather(flow, e, e->header, bytes, MPA_HEADER_SIZE))
			begin_greeting(flow, e, end);
		break;
	case PART_PRIVATE_DATA:
		feed_private_data(flow, iwarp, end, bytes);
		break;
	case PART_HEADER:
		feed_header(flow, iwarp, end, bytes, time);
		break;
	case PART_PAYLOAD:
		feed_payload(flow, iwarp, end, bytes, time);
		break;
	case PART_TRAILER:
		e->left -= span_take(bytes, e->left).size;
		if (!e->left)
			enter(e, PART_HEADER, 0);
	}
}

/* Consume a marker, or the bytes up to the next one. */
static void feed_marked(struct flow *flow, struct iwarp *iwarp, int end, struct span *bytes,
			double time)
{
	struct iwarp_end *e = &iwarp->ends[end];
	bool marker = e->position < MARKER_SIZE;
	struct span run = span_take(bytes, (marker ? MARKER_SIZE : MARKER_DISTANCE) - e->position);

	e->position = (e->position + run.size) % MARKER_DISTANCE;
	while (!marker && run.size && !flow_has_stopped(flow) && !flow->tracker->error)
		feed_part(flow, iwarp, end, &run, time);
}

static void watch_for_markers(struct iwarp_end *e, struct span bytes)
{
	uint32_t first;

	if (e->markers != MARKERS_ON && e->part == PART_HEADER && !e->have &&
	    find_markers(bytes, &first)) {
		e->markers = MARKERS_ON;
		e->position = (MARKER_DISTANCE - first) % MARKER_DISTANCE;
	}
	e->unsure -= MIN(e->unsure, bytes.size);
}

void iwarp_feed(struct flow *flow, struct iwarp *iwarp, int end, struct span bytes, double time)
{
	if (iwarp->ends[end].unsure)
		watch_for_markers(&iwarp->ends[end], bytes);
	while (bytes.size && !flow_has_stopped(flow) && !flow->tracker->error) {
		if (iwarp->ends[end].markers == MARKERS_ON)
			feed_marked(flow, iwarp, end, &bytes, time);
		else
			feed_part(flow, iwarp, end, &bytes, time);
	}
}

/* A write that is under way goes on in the new file. */
void iwarp_resume(struct flow *flow, struct iwarp *iwarp)
{
	for (int end = 0; end < 2; end++) {
		struct iwarp_end *e = &iwarp->ends[end];

		if (e->send.open || e->read.open || e->part != PART_HEADER || e->have)
			conversation_flaw(flow, "a hole: a file of the set ends inside a message");
		while (e->reads)
			rdmap_drop_read(e);
		flow->ends[end].private_size = 0;
		enter(e, PART_GREETING, 0);
	}
}

void iwarp_finish(struct flow *flow, struct iwarp *iwarp)
{
	for (int end = 0; end < 2; end++) {
		const struct iwarp_end *e = &iwarp->ends[end];

		assembly_check_closed(flow, &e->send);
		assembly_check_closed(flow, &e->write);
		assembly_check_closed(flow, &e->read);
		if (e->reads && e->reads->request.size)
			conversation_cut(flow, "it ends before the response to a read of the %s",
					 role_of(flow, end));
		if (flow->conversation &&
		    (e->part == PART_PAYLOAD || (e->part == PART_HEADER && e->have)))
			conversation_cut(flow, "it ends inside a frame of the %s",
					 role_of(flow, end));
	}
}

void iwarp_discard(struct iwarp *iwarp)
{
	for (int end = 0; end < 2; end++) {
		struct iwarp_end *e = &iwarp->ends[end];

		assembly_free(&e->send);
		assembly_free(&e->write);
		assembly_free(&e->read);
		while (e->reads)
			rdmap_drop_read(e);
	}
}
