/* SPDX-License-Identifier: MIT */
/*
 * TCP reassembly. Each direction's bytes are passed on once and in order, and never before the
 * bytes of the other direction that their segment acknowledges.
 */
#include "reading.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A sequence number that is further ahead than this is taken not to belong to the connection. */
#define PLAUSIBLE_WINDOW (1 << 26)
/*
 * If the file has no handshake, the stream starts at the lowest sequence number among its first
 * segments. At most this many are collected.
 */
#define MAX_UNPLACED 32

static void start(struct end *e, uint32_t seq)
{
	if (e->started)
		return;
	e->started = true;
	e->first = e->next = e->sent = e->acknowledged = seq;
}

static bool start_at_first_queued(struct end *e)
{
	if (e->started || !e->reorder)
		return false;
	start(e, e->reorder->piece.seq);
	return true;
}

bool stream_start(struct flow *flow)
{
	bool first = start_at_first_queued(&flow->ends[0]);

	return start_at_first_queued(&flow->ends[1]) || first;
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

static bool in_order(const struct end *e, const struct piece *piece)
{
	return e->started && seq_ahead(piece->seq, e->next) <= 0;
}

/*
 * Return whether @piece acknowledges bytes that have not been passed on yet. It must wait for them:
 * a replay that expected an answer before sending its cause would wait for ever.
 */
static bool acks_unseen_data(const struct flow *flow, int end, const struct piece *piece)
{
	return piece->bytes.size && piece->flags & TH_ACK &&
	       lies_ahead(&flow->ends[!end], piece->ack);
}

static void enqueue(struct reader *r, struct flow *flow, int end, const struct piece *piece)
{
	size_t cost = reorder_push(&flow->ends[end].reorder, piece);

	if (!cost) {
		reader_out_of_memory(r);
		return;
	}
	if (!flow->reorder_bytes)
		list_append(&r->waiting, &flow->by_wait);
	flow->reorder_bytes += cost;
	r->reorder_bytes += cost;
}

static struct reorder_node *dequeue(struct reader *r, struct flow *flow, int end)
{
	struct reorder_node *node = reorder_pop(&flow->ends[end].reorder);

	flow->reorder_bytes -= node->cost;
	r->reorder_bytes -= node->cost;
	if (!flow->reorder_bytes)
		list_remove(&flow->by_wait);
	return node;
}

/* Make the bytes of @piece that have not been seen before the next input for framing. */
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
	/* Keep both marks from falling behind, or they would look ahead once the numbers wrap. */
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

/* Return the end whose first queued segment can be processed now, or -1 if there is none. */
static int next_end(const struct flow *flow)
{
	const struct piece *heads[2] = { NULL, NULL };
	bool early[2] = { false, false };

	for (int end = 0; end < 2; end++) {
		const struct end *e = &flow->ends[end];

		if (e->reorder && in_order(e, &e->reorder->piece)) {
			heads[end] = &e->reorder->piece;
			early[end] = acks_unseen_data(flow, end, heads[end]);
		}
	}
	/*
	 * Each may seem to wait for the other, because a retransmission carries a newer ACK than
	 * the original did. In a tie, the one that is earlier in the file goes first.
	 */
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
		while (flow->ends[end].reorder)
			free(dequeue(r, flow, end));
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
	r->piece_owner = dequeue(r, flow, end);
	consume(r, flow, end, &r->piece_owner->piece);
	if (!r->consuming)
		end_piece(r);
	return true;
}

/* Return the size of the hole at the current position of @end, or 0 if there is none. */
static uint32_t missing_bytes(const struct reader *r, const struct flow *flow, int end)
{
	const struct end *e = &flow->ends[end];
	const struct reorder_node *answer = flow->ends[!end].reorder;
	/* Allow a difference of one, which may be a FIN that was not captured. */
	bool acknowledged = seq_ahead(e->acknowledged, e->next) > 1;

	/*
	 * In a file that is cut off, unacknowledged bytes may have been sent again after the cut.
	 */
	if (!e->started || e->finished || (r->cut_in_record && !acknowledged))
		return 0;
	if (e->reorder && !in_order(e, &e->reorder->piece))
		return e->reorder->piece.seq - e->next;
	if (e->reorder)
		return 0;
	if (acknowledged || (answer && acks_unseen_data(flow, !end, &answer->piece)))
		return e->acknowledged - e->next;
	return seq_ahead(e->sent, e->next) > 1 ? e->sent - e->next : 0;
}

void stream_check_end(struct reader *r, struct flow *flow)
{
	for (int end = 0; end < 2; end++) {
		const struct end *e = &flow->ends[end];
		uint32_t missing = missing_bytes(r, flow, end);

		/* A flow that never had any payload is not a conversation, so it has no flaw. */
		if (missing && (flow->conversation || e->reorder || flow->ends[!end].reorder))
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

/* Return whether this SYN belongs to a later connection between the same ports. */
static bool is_new_connection(const struct flow *flow, int end, const struct packet *p)
{
	const struct end *e = &flow->ends[end];

	if (!e->started)
		return flow->closed || (e->reorder && (uint32_t)(e->reorder->piece.seq - p->seq) >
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
	    (acks && peer->reorder && seq_ahead(piece->ack, peer->reorder->piece.seq) > 0))
		start_at_first_queued(peer);
	raise_mark(self, &self->sent, piece->seq);
	if (acks)
		raise_mark(peer, &peer->acknowledged, piece->ack);
}

/*
 * Open the conversation at its first payload, even if that must wait in the reorder queue, so that
 * conversations are numbered in the order of the file.
 */
static void open_early(struct reader *r, struct flow *flow, int end, const struct piece *piece)
{
	const struct end *e = &flow->ends[end];

	if (flow->kind == KIND_UNDECIDED && !flow->conversation && !flow->opening.size &&
	    !flow->reorder_bytes && piece->bytes.size && (!e->started || piece->seq == e->next) &&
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
	if (!flow->reorder_bytes && in_order(e, piece) && !acks_unseen_data(flow, end, piece)) {
		consume(r, flow, end, piece);
		return;
	}
	enqueue(r, flow, end, piece);
	if (!e->started && (++e->early_segments == MAX_UNPLACED || piece->flags & TH_FIN))
		start_at_first_queued(e);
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
	if (syn && is_new_connection(flow, end, p)) {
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
	struct flow *flow =
		flow_find(&r->flows,
			  key_forward(p, KEY_TCP, (uint32_t)p->from_port << 16 | p->to_port), &end);

	if (!flow || flow->kind != KIND_RMITM || flow->closed || flow->ends[end].open)
		return;
	r->busy = flow;
	/*
	 * A datagram has no sequence number, so it cannot be queued. rmitm writes nothing out of
	 * order, so any segment that is still queued means a hole.
	 */
	if (flow->reorder_bytes)
		stream_check_end(r, flow);
	flow->time = MAX(flow->time, p->time);
	message_add(r, flow, end, p->payload);
	message_finish(r, flow, end);
}
