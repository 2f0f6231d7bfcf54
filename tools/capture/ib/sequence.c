/* SPDX-License-Identifier: MIT */
/*
 * Putting the packets of a connection in order, and finding its holes.
 *
 * A read uses one PSN for each packet of its response. So the responses are sorted into the
 * requester's own sequence, where they fill the gap behind the request. That needs no knowledge of
 * the MTU. Between the two requesters the order of the file is kept, except that a packet waits for
 * all that its sender had acknowledged: an answer must never come before its cause.
 */
#include "connection.h"
#include "iwarp/codec.h"

/* A PSN that is further off than this belongs to another use of the same queue pair. */
#define PLAUSIBLE_WINDOW (1 << 20)
/* A sender goes back no further than this, beyond the start of the capture, to send again. */
#define MAX_GOING_BACK (1 << 16)

#define PIECE_HAS_ACK 1

#define SYNDROME_TYPE(syndrome) ((syndrome) >> 5 & 3)
#define SYNDROME_ACK 0
#define SYNDROME_NAK 3
#define NAK_CODE_MASK 0x1f

/* A reorder queue compares all 32 bits. A read request sorts before its first response. */
static uint32_t seq_of(const struct ib_packet *ib)
{
	return ib->psn << 8 | !!(ib->traits & IB_READ_RESPONSE);
}

static uint32_t psn_of(const struct piece *piece)
{
	return piece->seq >> 8;
}

static bool is_response(const struct piece *piece)
{
	return piece->seq & 1;
}

void sequence_start(struct requester *e, uint32_t psn)
{
	e->started = true;
	e->next = e->reach = psn;
}

static uint32_t crc_of(const struct ib_packet *ib)
{
	return crc32c(ib->key ^ (uint32_t)ib->address, ib->payload.data, ib->payload.stored);
}

/* Many programs always begin with the same PSN. But a packet that is sent again is the same. */
static bool begins_again(const struct connection *c, const struct requester *e,
			 const struct ib_packet *ib)
{
	return !c->has_request && e->done && e->done == (uint64_t)psn_ahead(e->next, ib->psn) &&
	       ib->traits & IB_FIRST && ib->payload.stored == ib->payload.size &&
	       crc_of(ib) != e->first_crc;
}

bool sequence_is_foreign(const struct connection *c, int end, const struct ib_packet *ib)
{
	const struct requester *e = &c->ends[end];
	int32_t behind = psn_ahead(e->next, ib->psn);

	if (!e->started || ib->traits & IB_RESPONSE || flow_has_stopped(&c->flow))
		return false;
	return begins_again(c, e, ib) ||
	       behind > (int64_t)MIN(e->done + MAX_GOING_BACK, PLAUSIBLE_WINDOW) ||
	       (behind < 0 && psn_ahead(ib->psn, e->reach) > PLAUSIBLE_WINDOW);
}

/* A read request that comes while its read is under way asks again for what was lost. */
static bool is_old(const struct requester *e, const struct piece *piece)
{
	int32_t ahead = psn_ahead(psn_of(piece), e->next);

	return ahead < 0 || (!ahead && is_reading(e) && !is_response(piece));
}

/* A response that has come before its request must wait for that. */
static bool is_due(const struct requester *e, const struct piece *piece)
{
	return is_old(e, piece) ||
	       (psn_of(piece) == e->next && is_response(piece) == is_reading(e));
}

static bool acks_unseen_packets(const struct connection *c, const struct piece *piece)
{
	const struct requester *peer = &c->ends[!piece->end];

	return piece->flags & PIECE_HAS_ACK && peer->started &&
	       psn_ahead(piece->ack, peer->next) > 0;
}

static void consume(struct connection *c, const struct piece *piece)
{
	struct requester *e = &c->ends[piece->end];
	struct ib_packet ib;

	if (is_old(e, piece)) {
		bool early = (uint64_t)psn_ahead(e->next, psn_of(piece)) > e->done;

		flow_skip(&c->flow, early ? SKIP_EARLY : SKIP_REPEATED, piece->records);
		return;
	}
	/* A packet that overtook others was of no use until they had come, so their time stands. */
	if (piece->number > e->number && !is_response(piece)) {
		e->number = piece->number;
		e->time = piece->time;
	}
	ib_decode(&ib, piece->bytes);
	if (!e->done && !is_response(piece))
		e->first_crc = crc_of(&ib);
	if (!(ib.traits & IB_READ)) {
		e->next = (e->next + 1) & PSN_MASK;
		e->done++;
	}
	operation_add(c, piece->end, &ib, piece->records);
}

static bool head_is_due(const struct connection *c, int end)
{
	const struct requester *e = &c->ends[end];

	return e->reorder && is_due(e, &e->reorder->piece);
}

/* Return the end whose first queued packet can be processed now, or -1 if there is none. */
static int next_end(const struct connection *c)
{
	int oldest;

	if (list_empty(&c->held))
		return -1;
	oldest = list_first(&c->held, struct held, link)->piece.end;
	if (!head_is_due(c, oldest))
		return -1;
	if (!acks_unseen_packets(c, &c->ends[oldest].reorder->piece))
		return oldest;
	if (!head_is_due(c, !oldest))
		return -1;
	/* Each may seem to wait for the other, if one of them is a packet that was sent again. */
	return acks_unseen_packets(c, &c->ends[!oldest].reorder->piece) ? oldest : !oldest;
}

static void drop_queued(struct connection *c)
{
	reorder_discard(&c->flow, &c->ends[0].reorder);
	reorder_discard(&c->flow, &c->ends[1].reorder);
}

static void consume_head(struct connection *c, int end)
{
	struct held *held = reorder_pop(&c->ends[end].reorder);

	consume(c, &held->piece);
	release(&c->flow, held);
}

static void drain(struct connection *c)
{
	int end;

	while (!flow_has_stopped(&c->flow) && (end = next_end(c)) >= 0)
		consume_head(c, end);
	if (flow_has_stopped(&c->flow))
		drop_queued(c);
}

/* Return whether @psn can be the first after the read under way, with any MTU that is possible. */
static bool follows_read(const struct connection *c, const struct requester *e, uint32_t psn)
{
	uint32_t left = e->length - e->operation.event.size;

	for (uint32_t mtu = MIN_MTU; mtu <= MAX_MTU; mtu *= 2)
		if ((!c->mtu || mtu == c->mtu) &&
		    !psn_ahead(psn, e->next + (howmany(left, mtu) ?: 1)))
			return true;
	return false;
}

/*
 * A capture of one direction has no responses to its reads, but its Sends are whole. So go past a
 * read of which nothing came, if the next request shows that nothing else is missing.
 */
static bool skip_unanswered_read(struct connection *c, int end)
{
	struct requester *e = &c->ends[end];
	const struct piece *head = e->reorder ? &e->reorder->piece : NULL;

	if (!is_reading(e) || e->operation.event.size || !head || is_response(head) ||
	    !follows_read(c, e, psn_of(head)))
		return false;
	operation_abandon_read(c, end);
	e->done += psn_ahead(psn_of(head), e->next);
	e->next = psn_of(head);
	return true;
}

/*
 * The gap that holds up one end may never be filled. What the other end sent without having seen
 * anything beyond that gap is good all the same.
 */
static bool pass_independent(struct connection *c, int end)
{
	if (!head_is_due(c, end) || acks_unseen_packets(c, &c->ends[end].reorder->piece))
		return false;
	consume_head(c, end);
	return true;
}

static bool make_progress(struct connection *c)
{
	if (flow_has_stopped(&c->flow) ||
	    !(skip_unanswered_read(c, 0) || skip_unanswered_read(c, 1) || pass_independent(c, 0) ||
	      pass_independent(c, 1)))
		return false;
	drain(c);
	return true;
}

/*
 * A packet that the receiver has acknowledged will not be sent again, so if the file lacks it, that
 * is a hole. If the receiver's ACKs stop short of it, the file may simply end before it was.
 */
static void check_gap(struct connection *c, int end, bool at_end)
{
	const struct requester *e = &c->ends[end];
	bool acknowledged = e->started && e->has_ack && psn_ahead(e->acknowledged, e->next) > 0;
	bool blocked = e->reorder && !head_is_due(c, end);

	if (!blocked &&
	    !(acknowledged && !e->reorder && (c->flow.conversation || c->ends[!end].reorder)))
		return;
	guess_roles(&c->flow, end);
	if (at_end && !acknowledged && (e->has_ack || c->flow.tracker->file_cut))
		conversation_cut(&c->flow,
				 "it ends while the %s's packet with PSN %u is still awaited",
				 role_of(&c->flow, end), e->next);
	else
		conversation_flaw(&c->flow,
				  "a hole in the %s's stream: the packet with PSN %u is missing",
				  role_of(&c->flow, end), e->next);
}

static void stop_waiting(struct flow *flow)
{
	struct connection *c = connection_of(flow);

	if (make_progress(c))
		return;
	check_gap(c, 0, false);
	check_gap(c, 1, false);
	conversation_flaw(flow, "a hole: too many packets wait for an earlier one");
	drop_queued(c);
}

static void finish(struct flow *flow)
{
	struct connection *c = connection_of(flow);

	while (make_progress(c))
		continue;
	for (int end = 0; end < 2; end++) {
		check_gap(c, end, true);
		if (!is_reading(&c->ends[end]) || c->ends[end].length)
			assembly_check_closed(flow, &c->ends[end].operation);
	}
	if (!is_paired(flow))
		conversation_note(flow, NOTE_UNPAIRED);
}

static void discard(struct flow *flow)
{
	struct connection *c = connection_of(flow);

	drop_queued(c);
	assembly_free(&c->ends[0].operation);
	assembly_free(&c->ends[1].operation);
}

struct connection *connection_create(struct tracker *t, const struct packet *p)
{
	static const struct flow_ops ops = { sizeof(struct connection), stop_waiting, finish,
					     discard };
	struct flow *flow = flow_create(
		t, &ops, p->transport == TRANSPORT_ROCE ? KIND_ROCE : KIND_INFINIBAND, p);

	if (!flow)
		return NULL;
	list_init(&connection_of(flow)->held);
	return connection_of(flow);
}

/* An ACK covers its own PSN, and a NAK only those before it. */
static void take_syndrome(struct connection *c, struct requester *e, const struct ib_packet *ib)
{
	uint32_t type = SYNDROME_TYPE(ib->syndrome), after = ib->psn + (type == SYNDROME_ACK);

	if (ib->lacks_headers || !e->started || psn_ahead(after, e->reach) > PLAUSIBLE_WINDOW)
		return;
	if (type == SYNDROME_NAK && ib->syndrome & NAK_CODE_MASK)
		conversation_note(&c->flow, NOTE_FAILED);
	/* The last acknowledgement may be so old that the numbers have wrapped since. */
	if (!e->has_ack || psn_ahead(after, e->acknowledged) > 0 ||
	    psn_ahead(e->acknowledged, e->next) < 0)
		e->acknowledged = after & PSN_MASK;
	e->has_ack = true;
}

static void admit(struct connection *c, const struct piece *piece)
{
	struct requester *e = &c->ends[piece->end];
	struct held *held;

	if (is_old(e, piece) ||
	    (list_empty(&c->held) && is_due(e, piece) && !acks_unseen_packets(c, piece))) {
		consume(c, piece);
		return;
	}
	held = hold(&c->flow, piece);
	if (!held)
		return;
	list_append(&c->held, &held->link);
	reorder_push(&e->reorder, held);
	drain(c);
}

void sequence_add(struct connection *c, int sender, const struct packet *p,
		  const struct ib_packet *ib)
{
	int end = ib->traits & IB_RESPONSE ? !sender : sender;
	struct requester *e = &c->ends[end], *peer = &c->ends[!end];
	uint32_t reach = ib->psn + (ib->traits & IB_READ ? ib->length / MIN_MTU : 0);
	bool has_ack = end == sender && peer->has_ack;

	if (flow_has_stopped(&c->flow)) {
		flow_skip(&c->flow, SKIP_LATE, p->records);
		return;
	}
	if (ib->traits & IB_SYNDROME)
		take_syndrome(c, e, ib);
	if (ib->traits & IB_ACK)
		return;
	if (!e->started) {
		conversation_note(&c->flow, NOTE_PARTIAL_START);
		flow_skip(&c->flow, SKIP_EARLY, p->records);
		return;
	}
	if (end == sender && psn_ahead(reach, e->reach) > 0)
		e->reach = reach & PSN_MASK;
	admit(c, &(struct piece){ p->payload, end, seq_of(ib), peer->acknowledged,
				  has_ack ? PIECE_HAS_ACK : 0, p->records, p->number, p->time });
}
