/* SPDX-License-Identifier: MIT */
/* TCP: each direction's bytes once and in order, and no answer before what it answers. */
#include "reading.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A number further ahead than this says nothing about this connection. */
#define PLAUSIBLE_WINDOW (1 << 26)
/* Without a handshake, the lowest of at most this many first segments starts the stream. */
#define MAX_UNPLACED 32

static void start(struct end *e, uint32_t seq)
{
	if (e->started)
		return;
	e->started = true;
	e->first = e->next = e->sent = e->acknowledged = seq;
}

static bool start_at_backlog(struct end *e)
{
	if (e->started || !e->backlog)
		return false;
	start(e, e->backlog->piece.seq);
	return true;
}

bool stream_start(struct flow *flow)
{
	bool first = start_at_backlog(&flow->ends[0]);

	return start_at_backlog(&flow->ends[1]) || first;
}

static bool lies_ahead(const struct end *e, uint32_t seq)
{
	return e->started && !e->finished && seq_ahead(seq, e->next) > 0 &&
	       seq_ahead(seq, e->next) < PLAUSIBLE_WINDOW;
}

static void raise_mark(const struct end *e, uint32_t *mark, uint32_t seq)
{
	if (lies_ahead(e, seq) && seq_ahead(seq, *mark) > 0)
		*mark = seq;
}

static bool in_turn(const struct end *e, const struct piece *piece)
{
	return e->started && seq_ahead(piece->seq, e->next) <= 0;
}

/* Replayed ahead of the request that it acknowledges, an answer would be awaited for ever. */
static bool is_early(const struct flow *flow, int end, const struct piece *piece)
{
	return piece->bytes.size && piece->flags & TH_ACK &&
	       lies_ahead(&flow->ends[!end], piece->ack);
}

static void hold(struct reader *r, struct flow *flow, int end, const struct piece *piece)
{
	size_t cost = backlog_push(&flow->ends[end].backlog, piece);

	if (!cost) {
		reader_out_of_memory(r);
		return;
	}
	if (!flow->backlog_cost)
		TAILQ_INSERT_TAIL(&r->waiting, flow, by_wait);
	flow->backlog_cost += cost;
	r->backlog_cost += cost;
}

static struct backlog *unhold(struct reader *r, struct flow *flow, int end)
{
	struct backlog *node = backlog_pop(&flow->ends[end].backlog);

	flow->backlog_cost -= node->cost;
	r->backlog_cost -= node->cost;
	if (!flow->backlog_cost)
		TAILQ_REMOVE(&r->waiting, flow, by_wait);
	return node;
}

/* Make what is new in @piece the next thing to be framed. */
static void consume(struct reader *r, struct flow *flow, int end, const struct piece *piece)
{
	struct end *e = &flow->ends[end];
	uint32_t old = e->next - piece->seq;
	bool fin = piece->flags & TH_FIN;

	if (e->finished || old >= (uint64_t)piece->bytes.size + fin)
		return;
	r->piece = *piece;
	r->piece_end = end;
	r->consuming = true;
	span_take(&r->piece.bytes, old);
	e->next += r->piece.bytes.size + fin;
	/* Left behind, the marks would seem to be ahead once the numbers have wrapped. */
	if (seq_ahead(e->sent, e->next) < 0)
		e->sent = e->next;
	if (seq_ahead(e->acknowledged, e->next) < 0)
		e->acknowledged = e->next;
	e->finished = fin;
	flow->closed |= fin && flow->ends[!end].finished;
}

static void end_piece(struct reader *r)
{
	r->consuming = false;
	free(r->piece_owner);
	r->piece_owner = NULL;
}

/* Which end's backlog can go on, or -1. */
static int next_end(const struct flow *flow)
{
	const struct piece *heads[2] = { NULL, NULL };
	bool early[2] = { false, false };

	for (int end = 0; end < 2; end++) {
		const struct end *e = &flow->ends[end];

		if (e->backlog && in_turn(e, &e->backlog->piece)) {
			heads[end] = &e->backlog->piece;
			early[end] = is_early(flow, end, heads[end]);
		}
	}
	/* Two may wait for each other: a retransmission has a newer ACK than the original had. */
	if (heads[0] && heads[1])
		return early[0] == early[1] ? heads[1]->record < heads[0]->record : early[0];
	if (heads[0] && !early[0])
		return 0;
	return heads[1] && !early[1] ? 1 : -1;
}

void stream_discard(struct reader *r, struct flow *flow)
{
	end_piece(r);
	for (int end = 0; end < 2; end++)
		while (flow->ends[end].backlog)
			free(unhold(r, flow, end));
}

bool stream_step(struct reader *r, struct flow *flow)
{
	int end;

	if (is_flawed(flow)) {
		stream_discard(r, flow);
		return false;
	}
	if (r->consuming) {
		if (framing_feed(r, flow, r->piece_end, &r->piece))
			end_piece(r);
		return true;
	}
	if (flow->ending)
		stream_start(flow);
	end = next_end(flow);
	if (end < 0)
		return flow->ending && framing_flush(r, flow);
	r->piece_owner = unhold(r, flow, end);
	consume(r, flow, end, &r->piece_owner->piece);
	if (!r->consuming)
		end_piece(r);
	return true;
}

static uint32_t missing_bytes(const struct reader *r, const struct flow *flow, int end)
{
	const struct end *e = &flow->ends[end];
	const struct backlog *answer = flow->ends[!end].backlog;
	/* One number may be that of a FIN which was not captured. */
	bool acknowledged = seq_ahead(e->acknowledged, e->next) > 1;

	/* What the peer did not have yet may well have been sent again after the cut. */
	if (!e->started || e->finished || (r->cut_in_record && !acknowledged))
		return 0;
	if (e->backlog && !in_turn(e, &e->backlog->piece))
		return e->backlog->piece.seq - e->next;
	if (e->backlog)
		return 0;
	if (acknowledged || (answer && is_early(flow, !end, &answer->piece)))
		return e->acknowledged - e->next;
	return seq_ahead(e->sent, e->next) > 1 ? e->sent - e->next : 0;
}

void stream_check_end(struct reader *r, struct flow *flow)
{
	for (int end = 0; end < 2; end++) {
		const struct end *e = &flow->ends[end];
		uint32_t missing = missing_bytes(r, flow, end);

		/* Without a byte of payload, it is other traffic. */
		if (missing && (flow->conversation || e->backlog || flow->ends[!end].backlog))
			conversation_flaw(
				r, flow,
				"a hole in the %s's stream: %u bytes are missing at offset %u",
				role_of(flow, end), missing, e->next - e->first);
	}
}

static bool has_trailer(const struct packet *p)
{
	return p->trailer.stored >= sizeof(struct capture_trailer) &&
	       !memcmp(p->trailer.data, TRAILER_MAGIC, strlen(TRAILER_MAGIC));
}

static void read_trailer(struct reader *r, struct flow *flow, int end, struct span rest)
{
	struct capture_trailer trailer;

	memcpy(&trailer, span_take(&rest, sizeof(trailer)).data, sizeof(trailer));
	if (trailer.version != TRAILER_VERSION) {
		r->error = tool_error(
			EINVAL, "%s has version %u of rmitm's layout, and only version %u is known",
			r->name, trailer.version, TRAILER_VERSION);
		return;
	}
	if (flow->kind == KIND_UNDECIDED && !flow->opening.size)
		flow->kind = KIND_RMITM;
	add_private_data(r, flow, end, span_take(&rest, get_be16(trailer.size)));
}

/* Whether this SYN belongs to a later connection between the same ports. */
static bool begins_anew(const struct flow *flow, int end, const struct packet *p)
{
	const struct end *e = &flow->ends[end];

	if (!e->started)
		return flow->closed || (e->backlog && (uint32_t)(e->backlog->piece.seq - p->seq) >
							      PLAUSIBLE_WINDOW);
	return flow->closed || e->first != p->seq + 1;
}

static void synchronise(struct reader *r, struct flow *flow, int end, const struct packet *p)
{
	bool answer = p->flags & TH_ACK;

	if (flow->ends[end].started)
		return;
	start(&flow->ends[end], p->seq + 1);
	if (answer)
		start(&flow->ends[!end], p->ack);
	if (flow->client < 0)
		flow->client = answer ? !end : end;
	if (has_trailer(p))
		read_trailer(r, flow, end, p->trailer);
}

static void note_progress(struct flow *flow, int end, const struct piece *piece)
{
	struct end *self = &flow->ends[end], *peer = &flow->ends[!end];
	bool acks = piece->flags & TH_ACK;

	if (piece->bytes.size ||
	    (acks && peer->backlog && seq_ahead(piece->ack, peer->backlog->piece.seq) > 0))
		start_at_backlog(peer);
	raise_mark(self, &self->sent, piece->seq);
	if (acks)
		raise_mark(peer, &peer->acknowledged, piece->ack);
}

/* Its number follows the order of the file, although its first bytes may have to wait. */
static void open_early(struct reader *r, struct flow *flow, int end, const struct piece *piece)
{
	const struct end *e = &flow->ends[end];

	if (flow->kind == KIND_UNDECIDED && !flow->conversation && !flow->opening.size &&
	    !flow->backlog_cost && piece->bytes.size && (!e->started || piece->seq == e->next) &&
	    !iwarp_may_begin(piece->bytes.data, piece->bytes.stored))
		conversation_open(r, flow);
}

static void admit(struct reader *r, struct flow *flow, int end, const struct piece *piece)
{
	struct end *e = &flow->ends[end];

	if (e->finished || (!piece->bytes.size && !(piece->flags & TH_FIN)))
		return;
	if (e->started &&
	    seq_ahead(piece->seq + piece->bytes.size + !!(piece->flags & TH_FIN), e->next) <= 0)
		return;
	open_early(r, flow, end, piece);
	if (!flow->backlog_cost && in_turn(e, piece) && !is_early(flow, end, piece)) {
		consume(r, flow, end, piece);
		return;
	}
	hold(r, flow, end, piece);
	if (!e->started && (++e->unplaced == MAX_UNPLACED || piece->flags & TH_FIN))
		start_at_backlog(e);
}

void stream_input(struct reader *r, const struct packet *p)
{
	bool syn = p->flags & TH_SYN;
	const struct piece piece = {
		p->payload, p->seq + syn, p->ack, p->flags, r->records, p->time
	};
	int end;
	struct flow *flow = flow_by_ports(&r->flows, p, &end);

	if (!flow) {
		reader_out_of_memory(r);
		return;
	}
	if (syn && begins_anew(flow, end, p)) {
		reader_replace(r, flow);
		return;
	}
	r->busy = flow;
	if (p->flags & TH_RST) {
		flow->closed = true;
	} else if (!is_flawed(flow)) {
		if (syn)
			synchronise(r, flow, end, p);
		note_progress(flow, end, &piece);
		admit(r, flow, end, &piece);
	}
}

void stream_empty_message(struct reader *r, const struct packet *p)
{
	int end;
	struct flow *flow = flow_find(
		&r->flows, key_along(p, KEY_TCP, (uint32_t)p->from_port << 16 | p->to_port), &end);

	if (!flow || flow->kind != KIND_RMITM || flow->closed || flow->ends[end].open)
		return;
	r->busy = flow;
	/* It has no number to wait by, and rmitm writes nothing out of order. */
	if (flow->backlog_cost)
		stream_check_end(r, flow);
	flow->time = MAX(flow->time, p->time);
	message_add(r, flow, end, p->payload);
	message_finish(r, flow, end);
}
