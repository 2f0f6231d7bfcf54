/* SPDX-License-Identifier: MIT */
/* When to take a turn of writing, and what follows from its result. */
#include "soft.h"

/* A closing link takes this many turns at a time, as it holds the CM lock and the poll lock. */
#define CLOSING_TURNS 4
/* A message that the worker has left alone for this long is carried on by the CM thread. */
#define BACKSTOP_DELAY (25 * MSEC)

/* A send or a write is finished once the carrier has it, and a read once it has been answered. */
static bool oldest_is_finished(const struct queue *sq)
{
	const struct request *req = sq->pending.head;

	return sq->active && !req->status && (req->op < OP_READ || req->stage == READ_ANSWERED);
}

void soft_retire(struct link *link)
{
	struct queue *sq = &link->sq;
	struct completions run;

	if (!oldest_is_finished(sq))
		return;
	run = completions_begin(link);
	do
		completions_add(&run, sq);
	while (oldest_is_finished(sq));
	completions_end(&run, link);
}

/* The oldest response cannot be sent. The Terminate quotes its request, as the peer made it. */
static void refuse_response(struct soft_link *sl, enum fault fault)
{
	const struct response *response = &sl->tx.responses[sl->tx.response_head % RESPONSE_RING];
	const struct segment seg = { .opcode = RDMAP_READ_REQUEST,
				     .last = true,
				     .size = READ_REQUEST_SIZE,
				     .msn = response->msn };
	const struct read_request read = { .sink_stag = response->tag,
					   .sink_offset = response->sink_offset,
					   .size = response->source.length,
					   .source_stag = response->source.lkey,
					   .source_offset = response->source.addr };
	uint8_t header[MAX_HEADER_SIZE], bytes[READ_REQUEST_SIZE];

	segment_encode(header, &seg);
	read_request_encode(bytes, &read);
	soft_terminate(sl, fault, header, bytes);
	sl->tx.response_count = 0;
	sl->tx.refused = true;
}

static COLD void source_failed(struct soft_link *sl, int err)
{
	struct link *link = sl->link;
	struct ibv_sge source;

	if (sl->tx.responding) {
		source = sl->tx.responses[sl->tx.response_head % RESPONSE_RING].source;
		refuse_response(sl, err == EACCES ? FAULT_READ_KEY : FAULT_ACCESS);
	} else {
		source = link->sq.unsent->sge[0];
		link->sq.unsent->status = IBV_WC_LOC_PROT_ERR;
		soft_terminate(sl, FAULT_LOCAL, NULL, NULL);
	}
	link_fail_at_locked(link, err,
			    err == EACCES ? "memory was deregistered while it was being sent"
					  : "registered memory cannot be read: " FAULT_CAUSES,
			    &source);
}

static COLD void write_failed(struct soft_link *sl, int err)
{
	if (err == EACCES || err == EFAULT) {
		source_failed(sl, err);
		return;
	}
	/* If the carrier is dead, reading finds that out after the messages that it holds. */
	sl->tx.error = err;
	if (err == ENOMEM || err == ENOBUFS || err == EMFILE || err == ENFILE)
		link_fail_locked(sl->link, err, "cannot send: %s", strerror(err));
	else if (sl->ring && err == EPROTO)
		link_fail_locked(sl->link, err, CORRUPT_RING);
}

/* The peer's reads and atomic operations that came before the close still get their answers. */
static int answer_for_close_drops_lock(struct soft_link *sl)
{
	struct soft_tx *tx = &sl->tx;
	int err = 0;

	/* A request that has gone out in part stays so. */
	if (!tx->responding)
		tx->offset = 0;
	tx->responding = true;
	for (int turn = 0; !err && tx->response_count; turn++)
		err = turn < CLOSING_TURNS ? soft_write_turn_drops_lock(sl) : EAGAIN;
	if (err != EACCES && err != EFAULT)
		return err;
	tx->response_count = 0;
	return tx->error;
}

int soft_flush_for_close_drops_lock(struct soft_link *sl)
{
	const struct segment terminate = {
		.opcode = RDMAP_TERMINATE, .last = true, .msn = 1, .size = sl->terminate_size
	};
	int err = sl->tx.error ?: soft_flush_spill(sl);

	soft_retire(sl->link);
	err = err ?: answer_for_close_drops_lock(sl);
	if (err || !sl->terminate_size)
		return err;
	sl->terminate_size = 0;
	return soft_write_frame(sl, &terminate, sl->terminate);
}

/*
 * The peer has gone, and has left messages that wait for receives. A program that answers each
 * message may post the next receive only once its answer has completed. A closing peer throws such
 * answers away in any case, so they succeed here too.
 */
static COLD void discard_answers(struct soft_link *sl)
{
	struct queue *sq = &sl->link->sq;
	struct soft_tx *tx = &sl->tx;

	while (tx->discards && sq->unsent && sq->unsent->op < OP_READ && queue_take(sq)) {
		tx->discards--;
		tx->error = tx->error ?: EPIPE;
		soft_retire(sl->link);
	}
}

static void backstop_expired(struct timer *timer)
{
	struct soft_link *sl = container_of(timer, struct soft_link, backstop.timer);
	struct link *link = sl->link;

	lock(&link->lock);
	sl->backstop.armed = false;
	if (sl->tx.bytes == sl->backstop.bytes)
		sl->tx.blocked = false;
	if (!link->broken)
		soft_send_drops_lock(link);
	unlock(&link->lock);
}

static void backstop_ready(struct watch *watch, uint32_t events)
{
	struct soft_link *sl = container_of(watch, struct soft_link, backstop.watch);
	struct loop *cm = sl->link->provider->cm;

	loop_remove(cm, watch);
	timer_start(cm, &sl->backstop.timer, BACKSTOP_DELAY, backstop_expired);
	lock(&sl->link->lock);
	sl->backstop.bytes = sl->tx.bytes;
	unlock(&sl->link->lock);
}

/*
 * The peer gives a message that has begun only so long, and a callback may block the worker for
 * longer. So the CM thread watches the socket too, and looks in a while after that has had room.
 */
static void arm_backstop(struct soft_link *sl)
{
	struct backstop *backstop = &sl->backstop;
	struct loop *cm = sl->link->provider->cm;
	struct soft_tx *tx = &sl->tx;
	/* A full ring tells of room by its bell. Its socket is always writable. */
	uint32_t events = sl->ring && tx->blocked ? EPOLLIN : EPOLLOUT;

	if (sl->link->broken || (!tx->offset && tx->spill_head == tx->spill_tail))
		return;
	if (!backstop->armed) {
		backstop->watch = (struct watch){ sl->socket.watch.fd, backstop_ready };
		backstop->events = events;
		backstop->armed = !loop_add(cm, &backstop->watch, events);
	} else if (events == EPOLLOUT && backstop->events != events) {
		/* If the timer is running already, this does nothing. */
		backstop->events = events;
		loop_modify(cm, &backstop->watch, events);
	}
}

void soft_stop_backstop(struct soft_link *sl)
{
	assert_held(&sl->link->lock);
	if (timer_running(&sl->backstop.timer))
		timer_stop(&sl->backstop.timer);
	else if (sl->backstop.armed)
		loop_remove(sl->link->provider->cm, &sl->backstop.watch);
	sl->backstop.armed = false;
}

static bool has_output(const struct soft_link *sl)
{
	return sl->tx.response_count || soft_has_requests(sl);
}

/* Only the worker can start the timer. */
static void want_trim(struct soft_link *sl)
{
	if (likely(sl->trim.wanted) || !sl->ring->out.has_pages)
		return;
	sl->trim.wanted = true;
	soft_kick(sl);
}

static void wrote(struct soft_link *sl, int err)
{
	struct soft_tx *tx = &sl->tx;

	soft_retire(sl->link);
	/* A ring also stops short at a fault, and then no bell will call for the next turn. */
	if (err == EAGAIN && (!sl->ring || ring_awaits_room(sl->ring))) {
		tx->blocked = true;
		arm_backstop(sl);
	} else if (unlikely(err) && err != EAGAIN) {
		write_failed(sl, err);
	} else if (unlikely(err) || has_output(sl)) {
		if (likely(!sl->closing))
			soft_kick(sl);
		arm_backstop(sl);
	} else {
		tx->one_by_one = false;
		if (unlikely(tx->spill)) {
			free(tx->spill);
			tx->spill = NULL;
		}
	}
	if (unlikely(sl->closing))
		return;
	if (sl->ring)
		want_trim(sl);
	else
		soft_update_events(sl);
}

static int write_drops_lock(struct soft_link *sl)
{
	struct soft_tx *tx = &sl->tx;
	int err = soft_flush_spill(sl);

	if (sl->ring && likely(!err && !tx->offset && !tx->response_count) &&
	    soft_put_short_sends(sl) && !sl->link->sq.unsent)
		return 0;
	if (soft_has_requests(sl))
		tx->request_bytes = tx->bytes;
	if (unlikely(err) || !has_output(sl))
		return err;
	err = soft_write_turn_drops_lock(sl);
	if (!tx->responding || soft_has_requests(sl))
		tx->request_bytes = tx->bytes;
	return err;
}

void soft_send_drops_lock(struct link *link)
{
	struct soft_link *sl = link->priv;
	struct soft_tx *tx = &sl->tx;

	assert_held(&link->lock);
	if (tx->busy || tx->gated)
		return;
	if (sl->ring && link->sq.unsent)
		ring_prepare(sl->ring);
	if (likely(!tx->blocked && !tx->error))
		wrote(sl, write_drops_lock(sl));
	else if (!tx->error)
		arm_backstop(sl);
	if (unlikely(tx->discards) && (tx->blocked || tx->error) && !link->broken)
		discard_answers(sl);
}

void soft_dismiss_peer(struct soft_link *sl)
{
	struct soft_tx *tx = &sl->tx;

	lock(&sl->link->lock);
	if (!tx->busy && !tx->blocked && !tx->gated && !tx->error && !tx->offset &&
	    tx->spill_head == tx->spill_tail)
		wrote(sl, soft_write_frame(sl, &DISMISSAL, NULL));
	unlock(&sl->link->lock);
}
