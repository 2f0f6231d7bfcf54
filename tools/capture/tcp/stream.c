/* SPDX-License-Identifier: MIT */
/* Putting the segments of a TCP connection in order, and finding its holes. */
#include "stream.h"

#include <netinet/tcp.h>

/*
 * If the file has no handshake, the stream starts at the lowest sequence number among its first
 * segments. At most this many are collected.
 */
#define MAX_UNPLACED 32

static void start(struct stream_end *e, uint32_t seq)
{
	e->started = true;
	e->first = e->next = e->sent = e->acknowledged = seq;
}

void stream_start_at_syn(struct stream *s, int end, uint32_t seq)
{
	start(&s->ends[end], seq);
	s->ends[end].from_syn = s->framer.ends[end].aligned = true;
}

static void drop_early(struct stream *s, struct list *run)
{
	while (!list_empty(run)) {
		struct held *held = list_pop(run, struct held, link);

		flow_skip(&s->flow, SKIP_EARLY, held->piece.records);
		release(&s->flow, held);
	}
}

/*
 * A segment from before the frontier was sent again, or was overtaken. What lies between it and the
 * frontier may have passed before the capture began, which is no hole. So keep only the segments
 * that lead up to the frontier without a gap, and return where they begin.
 */
static uint32_t drop_stragglers(struct stream *s, struct stream_end *e)
{
	uint32_t begin = e->reorder->piece.seq, reach = begin;
	struct list run;

	list_init(&run);
	while (e->reorder && seq_ahead(e->reorder->piece.seq, e->frontier) < 0) {
		struct held *held = reorder_pop(&e->reorder);

		if (seq_ahead(held->piece.seq, reach) > 0) {
			drop_early(s, &run);
			begin = held->piece.seq;
		}
		if (seq_ahead(held->piece.seq + held->piece.bytes.size, reach) > 0)
			reach = held->piece.seq + held->piece.bytes.size;
		list_append(&run, &held->link);
	}
	if (seq_ahead(reach, e->frontier) < 0) {
		drop_early(s, &run);
		return e->frontier;
	}
	while (!list_empty(&run))
		reorder_push(&e->reorder, list_pop(&run, struct held, link));
	return begin;
}

static bool start_at_first_queued(struct stream *s, int end)
{
	struct stream_end *e = &s->ends[end];

	if (e->started || !e->reorder)
		return false;
	start(e, drop_stragglers(s, e));
	if (!s->ends[!end].started)
		conversation_note(&s->flow, NOTE_MID_STREAM);
	return true;
}

static bool lies_ahead(const struct stream_end *e, uint32_t seq)
{
	return e->started && !e->finished && seq_ahead(seq, e->next) > 0 &&
	       seq_ahead(seq, e->next) < PLAUSIBLE_WINDOW;
}

static void raise_mark(const struct stream_end *e, uint32_t *mark, uint32_t seq)
{
	if (lies_ahead(e, seq) && seq_ahead(seq, *mark) > 0)
		*mark = seq;
}

static bool in_order(const struct stream_end *e, const struct piece *piece)
{
	return e->started && seq_ahead(piece->seq, e->next) <= 0;
}

/*
 * Return whether @piece acknowledges bytes that have not been passed on yet. It must wait for them:
 * a replay that expected an answer before sending its cause would wait for ever.
 */
static bool acks_unseen_data(const struct stream *s, const struct piece *piece)
{
	return piece->bytes.size && piece->flags & TH_ACK &&
	       lies_ahead(&s->ends[!piece->end], piece->ack);
}

/* Return whether all that @piece has has been passed on, and if so count it as skipped. */
static bool skip_if_old(struct stream *s, const struct piece *piece)
{
	const struct stream_end *e = &s->ends[piece->end];
	uint32_t after = piece->seq + piece->bytes.size + !!(piece->flags & TH_FIN);
	bool early = !e->from_syn && seq_ahead(after, e->first) <= 0;

	if (!e->finished && (!e->started || seq_ahead(after, e->next) > 0))
		return false;
	if (piece->bytes.size == 1 && after == e->next && !(piece->flags & (TH_PUSH | TH_FIN)))
		flow_skip(&s->flow, SKIP_KEEPALIVE, piece->records);
	else
		flow_skip(&s->flow, early ? SKIP_EARLY : SKIP_REPEATED, piece->records);
	return true;
}

/* Pass on the bytes of @piece that have not been seen before. */
static void consume(struct stream *s, struct piece piece)
{
	struct stream_end *e = &s->ends[piece.end];
	bool fin = piece.flags & TH_FIN;

	if (skip_if_old(s, &piece))
		return;
	span_take(&piece.bytes, e->next - piece.seq);
	piece.seq = e->next;
	e->next += piece.bytes.size + fin;
	/* Keep both marks from falling behind, or they would look ahead once the numbers wrap. */
	if (seq_ahead(e->sent, e->next) < 0)
		e->sent = e->next;
	if (seq_ahead(e->acknowledged, e->next) < 0)
		e->acknowledged = e->next;
	e->finished = fin;
	e->pushed |= piece.flags & TH_PUSH;
	s->flow.closed |= fin && s->ends[!piece.end].finished;
	framer_feed(&s->flow, &s->framer, &piece);
}

/* Return the end whose first queued segment can be processed now, or -1 if there is none. */
static int next_end(const struct stream *s)
{
	const struct piece *heads[2] = { NULL, NULL };
	bool early[2] = { false, false };

	for (int end = 0; end < 2; end++) {
		const struct stream_end *e = &s->ends[end];

		if (e->reorder && in_order(e, &e->reorder->piece)) {
			heads[end] = &e->reorder->piece;
			early[end] = acks_unseen_data(s, heads[end]);
		}
	}
	/*
	 * Each may seem to wait for the other, because a retransmission carries a newer ACK than
	 * the original did. In a tie, the one that is earlier in the file goes first.
	 */
	if (heads[0] && heads[1])
		return early[0] == early[1] ? heads[1]->number < heads[0]->number : early[0];
	if (heads[0] && !early[0])
		return 0;
	return heads[1] && !early[1] ? 1 : -1;
}

static void drop_queued(struct stream *s)
{
	reorder_discard(&s->flow, &s->ends[0].reorder);
	reorder_discard(&s->flow, &s->ends[1].reorder);
}

static void drain(struct stream *s)
{
	int end;

	while (!flow_has_stopped(&s->flow) && (end = next_end(s)) >= 0) {
		struct held *held = reorder_pop(&s->ends[end].reorder);

		consume(s, held->piece);
		release(&s->flow, held);
	}
	if (flow_has_stopped(&s->flow))
		drop_queued(s);
}

/* Return the size of the gap at the current position of @end, or 0 if there is none. */
static uint32_t missing_bytes(const struct stream *s, int end)
{
	const struct stream_end *e = &s->ends[end];
	const struct held *answer = s->ends[!end].reorder;

	if (!e->started || e->finished)
		return 0;
	if (e->reorder)
		return in_order(e, &e->reorder->piece) ? 0 : e->reorder->piece.seq - e->next;
	/* Allow a difference of one, which may be a FIN that was not captured. */
	if (seq_ahead(e->acknowledged, e->next) > 1 ||
	    (answer && acks_unseen_data(s, &answer->piece)))
		return e->acknowledged - e->next;
	return seq_ahead(e->sent, e->next) > 1 ? e->sent - e->next : 0;
}

/*
 * Return whether the network, not the capture, may have lost the bytes of a gap, so that they were
 * yet to be sent again when the file ended. It takes a receiver whose ACKs stop short of the gap.
 */
static bool may_still_come(const struct stream *s, const struct stream_end *e)
{
	if (seq_ahead(e->acknowledged, e->next) > 0)
		return false;
	return s->flow.tracker->file_cut ||
	       (e->has_ack && seq_ahead(e->latest_ack, e->first) > 0 && !e->fin_seen);
}

void stream_check_gaps(struct stream *s)
{
	struct flow *flow = &s->flow;

	for (int end = 0; end < 2; end++) {
		const struct stream_end *e = &s->ends[end];
		uint32_t missing = missing_bytes(s, end);

		/* A flow that never had any payload is not a conversation, so it has no flaw. */
		if (!missing || (!flow->conversation && !e->reorder && !s->ends[!end].reorder))
			continue;
		if (may_still_come(s, e))
			conversation_cut(flow, "it ends while %u bytes of the %s are still awaited",
					 missing, role_of(flow, end));
		else
			conversation_flaw(
				flow,
				"a hole in the %s's stream: %u bytes are missing at offset %u",
				role_of(flow, end), missing, e->next - e->first);
	}
}

/* PSH may have ended a message, except in 9P, which the answer that waits for the gap may show. */
static bool may_have_whole_message(const struct stream *s, int end)
{
	const struct held *answer = s->ends[!end].reorder;

	return s->ends[end].pushed && s->flow.kind != KIND_9P &&
	       !(answer && ninep_check(answer->piece.bytes) == NINEP_YES);
}

/*
 * Part of the message in which a capture begins may have overtaken the first segments in the file.
 * Its start is lost in any case, so a gap in it is no hole: begin after the gap instead.
 */
static bool start_after_gap(struct stream *s, int end)
{
	struct stream_end *e = &s->ends[end];
	uint32_t missing = missing_bytes(s, end);

	if (!missing || e->from_syn || may_have_whole_message(s, end) ||
	    flow_has_stopped(&s->flow) || seq_ahead(e->acknowledged, e->next) <= 0 ||
	    !framer_restart(&s->flow, &s->framer, end, missing))
		return false;
	e->first = e->next += missing;
	return true;
}

/* Stop waiting for segments from before the capture. Returns false if nothing did. */
static bool start_anyway(struct stream *s)
{
	bool first = start_at_first_queued(s, 0) || start_after_gap(s, 0);
	bool second = start_at_first_queued(s, 1) || start_after_gap(s, 1);

	drain(s);
	return first || second;
}

/* After a flaw the flow stays in the table, so its later packets make no new conversation. */
static void stop_waiting(struct flow *flow)
{
	struct stream *s = stream_of(flow);

	if (start_anyway(s) || framer_flush(flow, &s->framer))
		return;
	stream_check_gaps(s);
	conversation_flaw(flow, "a hole: too many segments wait for an earlier one");
	drop_queued(s);
}

static void finish(struct flow *flow)
{
	struct stream *s = stream_of(flow);

	while (start_anyway(s))
		continue;
	framer_flush(flow, &s->framer);
	stream_check_gaps(s);
	if (!flow->conversation || flow->conversation->ending == ENDING_CLEAN)
		framer_finish(flow, &s->framer);
}

static void discard(struct flow *flow)
{
	drop_queued(stream_of(flow));
	framer_discard(flow, &stream_of(flow)->framer);
}

const struct flow_ops stream_ops = { sizeof(struct stream), stop_waiting, finish, discard };

static void note_progress(struct stream *s, const struct piece *piece)
{
	struct stream_end *self = &s->ends[piece->end], *peer = &s->ends[!piece->end];
	bool acks = piece->flags & TH_ACK;

	if (piece->bytes.size ||
	    (acks && peer->reorder && seq_ahead(piece->ack, peer->reorder->piece.seq) > 0))
		start_at_first_queued(s, !piece->end);
	raise_mark(self, &self->sent, piece->seq);
	self->fin_seen |= piece->flags & TH_FIN;
	if (!acks)
		return;
	raise_mark(peer, &peer->acknowledged, piece->ack);
	peer->has_ack = true;
	peer->latest_ack = piece->ack;
}

/*
 * A keep-alive repeats the last byte that was sent, or puts rubbish in its place. As the first
 * segment of a capture it looks like data, but a real message of one byte would have PSH.
 */
static bool opens_with_keepalive(const struct stream_end *e, const struct piece *piece)
{
	return !e->started && !e->reorder && piece->bytes.size == 1 && !(piece->flags & TH_FIN) &&
	       (!(piece->flags & TH_PUSH) || (e->has_ack && e->latest_ack == piece->seq + 1));
}

/*
 * Open the conversation at its first payload, even if that must be held for now, so that
 * conversations are numbered in the order of the file.
 */
static void open_early(struct stream *s, const struct piece *piece)
{
	const struct stream_end *e = &s->ends[piece->end];

	if (s->flow.kind == KIND_UNDECIDED && !s->flow.held_bytes && piece->bytes.size &&
	    (!e->started || piece->seq == e->next) && !iwarp_may_greet(piece->bytes))
		conversation_open(&s->flow);
}

static void admit(struct stream *s, const struct piece *piece)
{
	struct stream_end *e = &s->ends[piece->end];
	struct held *held;

	if (opens_with_keepalive(e, piece)) {
		flow_skip(&s->flow, SKIP_KEEPALIVE, piece->records);
		return;
	}
	if (skip_if_old(s, piece))
		return;
	open_early(s, piece);
	if (!e->reorder && !s->ends[!piece->end].reorder && in_order(e, piece) &&
	    !acks_unseen_data(s, piece)) {
		consume(s, *piece);
		return;
	}
	if (!e->started && !e->reorder)
		e->frontier = e->has_ack && seq_ahead(e->latest_ack, piece->seq) > 0 ? e->latest_ack
										     : piece->seq;
	held = hold(&s->flow, piece);
	if (held)
		reorder_push(&e->reorder, held);
	if (!e->started && (++e->early_segments == MAX_UNPLACED || piece->flags & TH_FIN))
		start_at_first_queued(s, piece->end);
}

/* Return whether @e has come to a hole that rdump has marked, so that nothing will fill it. */
static bool is_at_marked_hole(const struct stream *s, const struct stream_end *e)
{
	return s->flow.recorded && e->reorder && e->reorder->piece.bytes.size == HOLE_MARK_SIZE &&
	       !e->reorder->piece.bytes.stored && seq_ahead(e->acknowledged, e->next) > 0;
}

void stream_add(struct stream *s, const struct piece *piece)
{
	if (flow_has_stopped(&s->flow)) {
		flow_skip(&s->flow, SKIP_LATE, piece->records);
		return;
	}
	note_progress(s, piece);
	if (piece->bytes.size || piece->flags & TH_FIN)
		admit(s, piece);
	if (is_at_marked_hole(s, &s->ends[!piece->end]))
		stream_check_gaps(s);
	drain(s);
}
