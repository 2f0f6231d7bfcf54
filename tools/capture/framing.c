/* SPDX-License-Identifier: MIT */
/* Detecting the protocol of a TCP stream, and cutting the stream into messages accordingly. */
#include "reading.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>

/* A 9P header is size[4] type[1] tag[2], little-endian. 9P requests have even types. */
#define NINEP_SIZE_FIELD 4
#define NINEP_HEADER 7
#define NINEP_TVERSION 100
#define NINEP_NO_TAG 0xffff
#define NINEP_LIKELY_SIZE (16 << 20)
/*
 * A sender may set PSH in the middle of a message, but hardly ever within this many bytes of its
 * start.
 */
#define SMALL_SEGMENT 500

static uint32_t get_le32(const uint8_t *at)
{
	return __builtin_bswap32(get_be32(at));
}

bool gather_header(struct reader *r, struct flow *flow, int end, struct span *bytes, uint32_t size)
{
	struct end *e = &flow->ends[end];
	struct span part = span_take(bytes, size - e->header_size);

	if (part.stored < part.size) {
		conversation_flaw(
			r, flow,
			"the %s's packets are truncated in the file, and the length of a message is lost",
			role_of(flow, end));
		return false;
	}
	memcpy(e->header + e->header_size, part.data, part.size);
	e->header_size = (e->header_size + part.size) % size;
	return part.size && !e->header_size;
}

static void begin_9p(struct reader *r, struct flow *flow, int end)
{
	struct end *e = &flow->ends[end];
	uint32_t size = get_le32(e->header);

	if (size < NINEP_HEADER) {
		conversation_flaw(r, flow, "the %s's stream is not 9P: a message claims %u bytes",
				  role_of(flow, end), size);
	} else if (message_fits(r, flow, end, size)) {
		message_add(r, flow, end,
			    (struct span){ e->header, NINEP_SIZE_FIELD, NINEP_SIZE_FIELD });
		e->body = size - NINEP_SIZE_FIELD;
	}
}

static void feed_9p(struct reader *r, struct flow *flow, int end, struct span *bytes)
{
	struct end *e = &flow->ends[end];
	struct span part;

	if (!e->body) {
		if (gather_header(r, flow, end, bytes, NINEP_SIZE_FIELD))
			begin_9p(r, flow, end);
		return;
	}
	part = span_take(bytes, e->body);
	message_add(r, flow, end, part);
	e->body -= part.size;
	if (!e->body)
		message_finish(r, flow, end);
}

static void feed(struct reader *r, struct flow *flow, int end, struct span *bytes, bool boundary)
{
	if (flow->kind == KIND_9P) {
		feed_9p(r, flow, end, bytes);
	} else if (flow->kind == KIND_IWARP) {
		iwarp_feed(r, flow, end, bytes);
	} else {
		if (bytes->size)
			message_add(r, flow, end, span_take(bytes, bytes->size));
		if (boundary)
			message_finish(r, flow, end);
	}
}

static bool is_boundary(const struct reader *r, const struct flow *flow, const struct piece *piece)
{
	return piece->flags & (TH_PUSH | TH_FIN) ||
	       (r->options.framing == FRAMING_SEGMENT && flow->kind != KIND_RMITM);
}

/*
 * Return whether @type is a message type of 9P2000 or 9P2000.L. The table lists only the requests
 * of 9P2000.L; the type of each reply is one higher.
 */
static bool is_9p_type(uint8_t type)
{
	static const uint8_t linux_types[] = { 6,  8,  12, 14, 16, 18, 20, 22, 24, 26,
					       30, 32, 40, 50, 52, 54, 70, 72, 74, 76 };

	return (type >= NINEP_TVERSION && type < 128) ||
	       memchr(linux_types, type & ~1, sizeof(linux_types));
}

static bool looks_like_9p(struct span start, bool pushed)
{
	uint32_t size;

	if (start.stored < NINEP_HEADER)
		return false;
	size = get_le32(start.data);
	if (start.data[4] == NINEP_TVERSION && get_be16(start.data + 5) == NINEP_NO_TAG)
		return true;
	return size >= NINEP_HEADER && size <= NINEP_LIKELY_SIZE && is_9p_type(start.data[4]) &&
	       (size <= start.size || !pushed || start.size >= SMALL_SEGMENT);
}

static enum kind kind_of(enum framing framing, struct span start, bool pushed)
{
	if (start.stored >= OPENING_SIZE && iwarp_may_begin(start.data, start.stored))
		return KIND_IWARP;
	if (framing == FRAMING_9P || (framing == FRAMING_AUTO && looks_like_9p(start, pushed)))
		return KIND_9P;
	return framing == FRAMING_SEGMENT ? KIND_SEGMENT : KIND_PUSH;
}

static void decide(struct reader *r, struct flow *flow, int end, struct span start, bool pushed)
{
	flow->kind = kind_of(r->options.framing, start, pushed);
	if (flow->kind == KIND_9P && flow->client < 0 && start.stored > NINEP_SIZE_FIELD &&
	    is_9p_type(start.data[4]))
		flow->client = start.data[4] & 1 ? !end : end;
	guess_roles(r, flow, end);
	if (flow->kind != KIND_IWARP)
		conversation_open(r, flow);
}

static void decide_by_opening(struct reader *r, struct flow *flow)
{
	const struct opening *o = &flow->opening;

	decide(r, flow, o->end, (struct span){ o->bytes, o->size, o->size }, true);
}

/*
 * Try to identify the protocol of @flow. If the bytes so far are too few, add all of @piece to the
 * flow's opening and return true.
 */
static bool defer(struct reader *r, struct flow *flow, int end, const struct piece *piece)
{
	struct opening *o = &flow->opening;
	uint32_t added = MIN(piece->bytes.stored, (uint32_t)OPENING_SIZE - o->size);
	struct span start = { o->bytes, o->size + added,
			      MIN(piece->bytes.size, INT32_MAX) + o->size };

	if (o->size && (o->end != end || !piece->bytes.size)) {
		decide_by_opening(r, flow);
		return false;
	}
	if (!piece->bytes.size)
		return true;
	memcpy(o->bytes + o->size, piece->bytes.data, added);
	if (start.stored < start.size || start.size >= OPENING_SIZE || piece->flags & TH_FIN ||
	    (start.size >= NINEP_HEADER && !iwarp_may_begin(o->bytes, start.size))) {
		decide(r, flow, end, start, piece->flags & TH_PUSH && !o->size);
		return false;
	}
	o->size = start.size;
	o->boundaries |= is_boundary(r, flow, piece) << (o->size - 1);
	o->end = end;
	o->time = piece->time;
	return true;
}

bool framing_flush(struct reader *r, struct flow *flow)
{
	struct opening *o = &flow->opening;
	struct span byte = { o->bytes + o->used, 1, 1 };

	if (o->used == o->size)
		return false;
	if (flow->kind == KIND_UNDECIDED)
		decide_by_opening(r, flow);
	flow->time = MAX(flow->time, o->time);
	feed(r, flow, o->end, &byte, o->boundaries >> o->used & 1);
	o->used++;
	return true;
}

bool framing_feed(struct reader *r, struct flow *flow, int end, struct piece *piece)
{
	if (flow->kind == KIND_UNDECIDED && defer(r, flow, end, piece))
		return true;
	if (framing_flush(r, flow))
		return false;
	flow->time = MAX(flow->time, piece->time);
	feed(r, flow, end, &piece->bytes, is_boundary(r, flow, piece));
	return !piece->bytes.size;
}
