/* SPDX-License-Identifier: MIT */
/* What each incoming frame means: where its payload goes, and what follows once it is whole. */
#include "soft.h"

static bool set_sink(struct soft_rx *rx, const struct ibv_sge *sink, uint32_t offset, int access)
{
	rx->sink = sink;
	rx->sink_offset = offset;
	rx->sink_access = access;
	return true;
}

static struct request *take_shared_receive(struct soft_link *sl)
{
	struct srq *srq = sl->link->srq;
	struct request *req;

	lock(&srq->lock);
	req = srq_take(srq);
	if (!req) {
		soft_domain_of(srq->domain)->srq_wanted = true;
		queue_note_left(&srq->queue, 0);
	}
	unlock(&srq->lock);
	if (req)
		list_remove(&sl->srq_waiter_node);
	else if (list_empty(&sl->srq_waiter_node))
		list_append(&sl->poller->srq_waiters, &sl->srq_waiter_node);
	return req;
}

static struct request *take_receive(struct soft_link *sl)
{
	struct link *link = sl->link;
	struct request *req;

	if (link->srq)
		return take_shared_receive(sl);
	lock(&link->lock);
	req = queue_take(&link->rq);
	sl->wants_receive = !req;
	sl->receives -= req != NULL;
	queue_note_left(&link->rq, sl->receives - link->rq.withdrawn);
	unlock(&link->lock);
	return req;
}

static NOINLINE bool set_stalled(struct soft_link *sl, bool stalled)
{
	sl->rx.stalled = stalled;
	link_note_wait(sl->link, stalled);
	return !stalled;
}

static ALWAYS_INLINE bool find_receive(struct soft_link *sl)
{
	sl->rx.receive = take_receive(sl);
	if (unlikely(!sl->rx.receive))
		return set_stalled(sl, true);
	return likely(!sl->rx.stalled) || set_stalled(sl, false);
}

static void complete_receive(struct soft_link *sl, const uint32_t *imm)
{
	struct soft_rx *rx = &sl->rx;

	link_complete_recv(sl->link, rx->receive, rx->received, imm);
	rx->receive = NULL;
	rx->received = 0;
}

static bool begin_send(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	if (unlikely(rx->seg.offset != rx->received))
		return soft_rx_fault(sl, FAULT_OFFSET);
	if (!rx->receive && !find_receive(sl))
		return false;
	if (unlikely(rx->seg.size > rx->receive->length - rx->received)) {
		soft_blame_request(sl->link, rx->receive, IBV_WC_LOC_LEN_ERR);
		return soft_rx_fault(sl, FAULT_TOO_LONG);
	}
	return set_sink(rx, rx->receive->sge, rx->received, IBV_ACCESS_LOCAL_WRITE);
}

static bool end_send(struct soft_link *sl)
{
	sl->rx.received += sl->rx.seg.size;
	if (sl->rx.seg.last)
		complete_receive(sl, NULL);
	return true;
}

static bool begin_write(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	rx->target = (struct ibv_sge){ .addr = rx->seg.offset,
				       .length = rx->seg.size,
				       .lkey = rx->seg.stag };
	rx->in_write = !rx->seg.last;
	return soft_check_remote(sl, &rx->target, IBV_ACCESS_REMOTE_WRITE) &&
	       set_sink(rx, &rx->target, 0, IBV_ACCESS_REMOTE_WRITE);
}

/* The tap copies from the program's memory, so the payload has to be there. */
static COLD bool tap_write(struct soft_link *sl)
{
	const struct peer_access access = { .op = OP_WRITE,
					    .range = sl->rx.target,
					    .more = !sl->rx.seg.last };

	if (!soft_place_collected(sl))
		return false;
	link_tap_access(sl->link, &access);
	return true;
}

/* An empty write is the library's own, as a probe or a greeting, and so is not counted. */
static bool end_write(struct soft_link *sl)
{
	struct link_traffic *writes = &sl->link->counts.peer_writes;
	const struct segment *seg = &sl->rx.seg;

	if (unlikely(!seg->size))
		return true;
	link_count(&writes->operations, seg->last);
	link_count(&writes->bytes, seg->size);
	return !link_is_tapped(sl->link) || tap_write(sl);
}

/* The search is short: all requests ahead of that read are finished, and about to be retired. */
static struct request *oldest_open_read(struct soft_link *sl)
{
	struct request *req = sl->tx.reads_out ? sl->link->sq.pending.head : NULL;

	assert_held(&sl->link->lock);
	while (req && req->stage != READ_ASKED)
		req = req->next;
	return req;
}

static bool find_read(struct soft_link *sl)
{
	lock(&sl->link->lock);
	sl->rx.read = oldest_open_read(sl);
	unlock(&sl->link->lock);
	return sl->rx.read;
}

static bool begin_response(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	const struct segment *seg = &rx->seg;
	uint32_t left;

	if (unlikely(rx->rtr_response_awaited))
		return (seg->last && !seg->size) || soft_rx_fault(sl, FAULT_BOUNDS);
	if (!rx->read && unlikely(!find_read(sl) || rx->read->op >= OP_FETCH_ADD))
		return soft_rx_fault(sl, FAULT_OPCODE);
	left = read_size(rx->read) - rx->read_so_far;
	if (unlikely(seg->size && seg->stag != SINK_STAG))
		return soft_rx_fault(sl, FAULT_KEY);
	if (unlikely((seg->size && seg->offset != rx->read_so_far) || seg->size > left ||
		     (seg->last && seg->size != left)))
		return soft_rx_fault(sl, FAULT_BOUNDS);
	return set_sink(rx, rx->read->op == OP_FLUSH ? NULL : rx->read->sge, rx->read_so_far,
			IBV_ACCESS_LOCAL_WRITE);
}

static void complete_read(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	struct link *link = sl->link;

	lock(&link->lock);
	if (rx->read)
		rx->read->stage = READ_ANSWERED;
	/* If the read depth was used up, requests may have been waiting for this one. */
	if (sl->tx.reads_out-- == sl->tx.max_reads)
		soft_kick(sl);
	soft_retire(link);
	unlock(&link->lock);
	rx->read = NULL;
	rx->read_so_far = 0;
	rx->reads_answered++;
	rx->rtr_response_awaited = false;
}

static bool end_response(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	rx->read_so_far += rx->seg.size;
	rx->response_bytes += rx->seg.size;
	if (rx->seg.last)
		complete_read(sl);
	return true;
}

/* A control message comes in one frame, and its payload goes to rx.control. */
static bool begin_control(struct soft_link *sl, uint32_t least, uint32_t most)
{
	const struct segment *seg = &sl->rx.seg;

	if (unlikely(!seg->last || seg->offset || seg->size < least || seg->size > most))
		return soft_rx_fault(sl, FAULT_STREAM);
	return set_sink(&sl->rx, NULL, 0, 0);
}

/* Immediate data uses up a receive as a Send does, so it cannot come in the middle of a Send. */
static bool begin_immediate(struct soft_link *sl)
{
	if (unlikely(sl->rx.receive))
		return soft_rx_fault(sl, FAULT_OFFSET);
	return begin_control(sl, IMMEDIATE_SIZE, IMMEDIATE_SIZE) && find_receive(sl);
}

static bool end_immediate(struct soft_link *sl)
{
	uint32_t imm = get32(sl->rx.control);

	complete_receive(sl, &imm);
	return true;
}

static bool end_atomic_response(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	struct placement *placement = &sl->poller->placement;
	uint64_t earlier = get64(rx->control + 4);

	if (unlikely(rx->read || rx->rtr_response_awaited || !find_read(sl) ||
		     rx->read->op < OP_FETCH_ADD))
		return soft_rx_fault(sl, FAULT_OPCODE);
	if (keys_map(&placement->pins, rx->read->sge, 0, sizeof(earlier), IBV_ACCESS_LOCAL_WRITE,
		     placement->sink) < 0)
		return soft_sink_unreachable(sl);
	if (!soft_place(sl, 1, (const uint8_t *)&earlier, sizeof(earlier)) ||
	    !soft_place_collected(sl))
		return false;
	rx->response_bytes += sizeof(earlier);
	complete_read(sl);
	return true;
}

bool soft_frame_begin(struct soft_link *sl)
{
	const struct segment *seg = &sl->rx.seg;

	if (seg->opcode == RDMAP_WRITE)
		return begin_write(sl);
	if (seg->opcode == RDMAP_READ_RESPONSE)
		return begin_response(sl);
	if (unlikely(seg->msn != sl->rx.msn[queue_of(seg->opcode)]))
		return soft_rx_fault(sl, FAULT_SEQUENCE);
	switch (seg->opcode) {
	case RDMAP_READ_REQUEST:
		return begin_control(sl, READ_REQUEST_SIZE, READ_REQUEST_SIZE);
	case RDMAP_TERMINATE:
		return begin_control(sl, 0, MAX_TERMINATE_SIZE);
	case RDMAP_IMMEDIATE:
	case RDMAP_IMMEDIATE_SOLICITED:
		return begin_immediate(sl);
	case RDMAP_ATOMIC_REQUEST:
		return begin_control(sl, ATOMIC_REQUEST_SIZE, ATOMIC_REQUEST_SIZE);
	case RDMAP_ATOMIC_RESPONSE:
		return begin_control(sl, ATOMIC_RESPONSE_SIZE, ATOMIC_RESPONSE_SIZE);
	default:
		return begin_send(sl);
	}
}

/* The peer's first frame lets a server begin to send. */
static COLD void open_gate(struct soft_link *sl)
{
	sl->rx.had_frame = true;
	sl->rx.rtr_awaited = false;
	sl->rx.owes_output = true;
	lock(&sl->link->lock);
	if (sl->granted)
		soft_settle_shortcut(sl);
	sl->tx.gated = false;
	unlock(&sl->link->lock);
}

bool soft_frame_end(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	uint8_t opcode = rx->seg.opcode;

	if (unlikely(!rx->had_frame))
		open_gate(sl);
	rx->messages += rx->seg.last;
	if (opcode == RDMAP_WRITE)
		return end_write(sl);
	if (opcode == RDMAP_READ_RESPONSE)
		return end_response(sl);
	rx->msn[queue_of(opcode)] += rx->seg.last;
	switch (opcode) {
	case RDMAP_READ_REQUEST:
		return soft_serve_read(sl);
	case RDMAP_TERMINATE:
		return soft_take_terminate(sl);
	case RDMAP_IMMEDIATE:
	case RDMAP_IMMEDIATE_SOLICITED:
		return end_immediate(sl);
	case RDMAP_ATOMIC_REQUEST:
		return soft_serve_atomic(sl);
	case RDMAP_ATOMIC_RESPONSE:
		return end_atomic_response(sl);
	default:
		return end_send(sl);
	}
}
