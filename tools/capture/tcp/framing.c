/* SPDX-License-Identifier: MIT */
/* Holding a TCP stream back until its protocol is known, and then cutting it into messages. */
#include "framing.h"

#include <netinet/tcp.h>

void framer_init(struct framer *framer)
{
	list_init(&framer->opening);
}

static void begin_9p(struct flow *flow, struct framed_end *e, int end)
{
	uint32_t size = get_le32(e->size_field);

	if (size < NINEP_HEADER) {
		conversation_flaw(flow, "the %s's stream is not 9P: a message claims %u bytes",
				  role_of(flow, end), size);
	} else if (assembly_fits(flow, &e->message, size)) {
		assembly_add(flow, &e->message, span_of(e->size_field, NINEP_SIZE_FIELD));
		e->left = size - NINEP_SIZE_FIELD;
		e->have = 0;
	}
}

static void feed_9p_size(struct flow *flow, struct framed_end *e, int end, struct span *bytes)
{
	struct span part = span_take(bytes, NINEP_SIZE_FIELD - e->have);

	if (part.stored < part.size) {
		conversation_flaw(flow,
				  "the %s's packets are truncated in the file, "
				  "and the length of a message is lost",
				  role_of(flow, end));
		return;
	}
	if (!e->message.open)
		assembly_begin(flow, &e->message, end, EVENT_SEND);
	memcpy(e->size_field + e->have, part.data, part.size);
	e->have += part.size;
	if (e->have == NINEP_SIZE_FIELD)
		begin_9p(flow, e, end);
}

static void feed_9p(struct flow *flow, struct framed_end *e, int end, struct span bytes)
{
	while (bytes.size && !flow_has_stopped(flow) && !flow->tracker->error) {
		struct span part = span_take(&bytes, e->left);

		if (!part.size) {
			feed_9p_size(flow, e, end, &bytes);
			continue;
		}
		assembly_add(flow, &e->message, part);
		e->left -= part.size;
		if (!e->left)
			assembly_finish(flow, &e->message, e->time);
	}
}

/*
 * Some stacks never set PSH, so an answer must end a message too. But both sides may be sending at
 * once: if a sender does use PSH, and its last segment was full, it has more to say.
 */
static bool is_answered(const struct framed_end *e, const struct piece *answer)
{
	return e->message.open && (!e->pushes || e->last_size < e->largest_size) &&
	       (!(answer->flags & TH_ACK) || seq_ahead(answer->ack, e->next) >= 0);
}

static void feed_plain(struct flow *flow, struct framer *framer, const struct piece *piece)
{
	struct framed_end *e = &framer->ends[piece->end], *peer = &framer->ends[!piece->end];

	if (piece->bytes.size) {
		if (flow->kind == KIND_PUSH && is_answered(peer, piece))
			assembly_finish(flow, &peer->message, peer->time);
		if (!e->message.open)
			assembly_begin(flow, &e->message, piece->end, EVENT_SEND);
		assembly_add(flow, &e->message, piece->bytes);
		e->next = piece->seq + piece->bytes.size;
		e->last_size = piece->bytes.size;
		e->largest_size = MAX(e->largest_size, e->last_size);
		e->pushes |= piece->flags & TH_PUSH;
	}
	if (piece->flags & (TH_PUSH | TH_FIN) || flow->kind == KIND_SEGMENT)
		assembly_finish(flow, &e->message, e->time);
}

/* In a capture that began late, drop what comes before the first header of @piece's direction. */
static bool align(struct flow *flow, struct framer *framer, struct piece *piece)
{
	struct framed_end *e = &framer->ends[piece->end];
	uint32_t size = piece->bytes.size;

	if (e->aligned || !size)
		return e->aligned;
	if (flow->kind == KIND_IWARP && iwarp_may_greet(piece->bytes))
		return e->aligned = true;
	e->aligned = detect_header(flow->kind, &piece->bytes);
	if (!e->aligned || piece->bytes.size < size)
		conversation_note(flow, NOTE_PARTIAL_START);
	if (!e->aligned)
		flow_skip(flow, SKIP_EARLY, piece->records);
	else if (flow->kind == KIND_IWARP)
		iwarp_join(&framer->iwarp, piece->end);
	return e->aligned;
}

static void feed(struct flow *flow, struct framer *framer, struct piece piece)
{
	struct framed_end *e = &framer->ends[piece.end];

	if (flow_has_stopped(flow)) {
		flow_skip(flow, SKIP_LATE, piece.records);
		return;
	}
	/*
	 * A segment that overtook others was of no use until they had come, so their time stands.
	 */
	if (piece.bytes.size && piece.number > e->number) {
		e->number = piece.number;
		e->time = piece.time;
	}
	if ((flow->kind == KIND_9P || flow->kind == KIND_IWARP) && !align(flow, framer, &piece))
		return;
	e->records += piece.records;
	if (flow->kind == KIND_9P)
		feed_9p(flow, e, piece.end, piece.bytes);
	else if (flow->kind == KIND_IWARP)
		iwarp_feed(flow, &framer->iwarp, piece.end, piece.bytes, e->time);
	else
		feed_plain(flow, framer, &piece);
}

/* 9P's message types tell who asks and who answers. */
static void take_roles_from_9p(struct flow *flow, const struct framer *framer)
{
	const struct held *held;

	list_for_each(held, &framer->opening, link) {
		struct span bytes = held->piece.bytes;

		if (flow->client < 0 && detect_header(KIND_9P, &bytes))
			flow->client = held->piece.end ^ ninep_is_reply(ninep_type(bytes.data));
	}
}

static void settle(struct flow *flow, struct framer *framer, enum kind kind)
{
	const struct piece *first = &list_first(&framer->opening, struct held, link)->piece;

	flow->kind = kind;
	if (kind == KIND_9P)
		take_roles_from_9p(flow, framer);
	/* The start-up frame will put the roles right, so they are no guess. */
	if (kind == KIND_IWARP && flow->client < 0 && iwarp_may_greet(first->bytes))
		flow->client = first->end;
	detect_roles(flow, first);
	conversation_update(flow);
	while (!list_empty(&framer->opening)) {
		struct held *held = list_pop(&framer->opening, struct held, link);

		feed(flow, framer, held->piece);
		release(flow, held);
	}
}

static const struct piece *latest(const struct framer *framer)
{
	return &container_of(framer->opening.prev, struct held, link)->piece;
}

static void add_to_opening(struct flow *flow, struct framer *framer, const struct piece *piece)
{
	struct held *held = hold(flow, piece);
	enum kind kind;

	if (!held)
		return;
	framer->turns += !list_empty(&framer->opening) && latest(framer)->end != piece->end;
	framer->opening_size += piece->bytes.size;
	list_append(&framer->opening, &held->link);
	kind = detect_kind(flow, framer, piece, false);
	if (kind != KIND_UNDECIDED)
		settle(flow, framer, kind);
}

void framer_feed(struct flow *flow, struct framer *framer, const struct piece *piece)
{
	if (flow->kind != KIND_UNDECIDED)
		feed(flow, framer, *piece);
	else if (piece->bytes.size || !list_empty(&framer->opening))
		add_to_opening(flow, framer, piece);
}

bool framer_flush(struct flow *flow, struct framer *framer)
{
	if (list_empty(&framer->opening))
		return false;
	settle(flow, framer, detect_kind(flow, framer, latest(framer), true));
	return true;
}

static void drop_from_opening(struct flow *flow, struct framer *framer, int end)
{
	struct list all;

	list_take(&all, &framer->opening);
	while (!list_empty(&all)) {
		struct held *held = list_pop(&all, struct held, link);

		if (held->piece.end != end) {
			list_append(&framer->opening, &held->link);
			continue;
		}
		framer->opening_size -= held->piece.bytes.size;
		flow_skip(flow, SKIP_EARLY, held->piece.records);
		release(flow, held);
	}
}

bool framer_restart(struct flow *flow, struct framer *framer, int end, uint32_t missing)
{
	struct framed_end *e = &framer->ends[end];
	const struct conversation *c = flow->conversation;

	/* iWARP's frames are more than messages, so it is restarted only before its first. */
	if (flow->kind == KIND_IWARP ? e->aligned
				     : c && c->parties[side_of(flow, end)].counts[EVENT_SEND])
		return false;
	if (flow->kind == KIND_9P && e->aligned && missing > e->left)
		return false;
	drop_from_opening(flow, framer, end);
	flow_skip(flow, SKIP_EARLY, e->records);
	assembly_free(&e->message);
	*e = (struct framed_end){ 0 };
	conversation_note(flow, NOTE_PARTIAL_START);
	return true;
}

/* Plain TCP has no sign that a message goes on, so its last bytes are a message as they stand. */
static void finish_plain(struct flow *flow, struct framed_end *e)
{
	if (e->message.open && !flow->closed)
		conversation_note(flow, NOTE_OPEN_END);
	assembly_finish(flow, &e->message, e->time);
}

void framer_finish(struct flow *flow, struct framer *framer)
{
	int earlier = framer->ends[1].number < framer->ends[0].number;

	if (flow->kind == KIND_IWARP)
		iwarp_finish(flow, &framer->iwarp);
	if (flow->kind == KIND_PUSH && (flow->closed || !flow->tracker->file_cut)) {
		finish_plain(flow, &framer->ends[earlier]);
		finish_plain(flow, &framer->ends[!earlier]);
	}
	assembly_check_closed(flow, &framer->ends[0].message);
	assembly_check_closed(flow, &framer->ends[1].message);
}

void framer_discard(struct flow *flow, struct framer *framer)
{
	while (!list_empty(&framer->opening))
		release(flow, list_pop(&framer->opening, struct held, link));
	assembly_free(&framer->ends[0].message);
	assembly_free(&framer->ends[1].message);
	iwarp_discard(&framer->iwarp);
}
