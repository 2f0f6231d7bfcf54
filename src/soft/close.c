/* SPDX-License-Identifier: MIT */
/*
 * A send is complete once the socket has it, but closing a socket that has unread input resets the
 * connection and throws away all that is unsent. So a closing link lingers: it discards what comes
 * in until the peer has acknowledged everything, for as long as that makes progress. If the peer
 * is slower than that, the link closes and its socket lingers on without it. What is in
 * shared memory stays there for the peer, so such a link lingers only until all its output is in
 * the ring.
 */
#include "soft.h"
#include "tcp/linger.h"

#define LINGER_TICK (10 * MSEC)
/* A close from this side first takes this many turns of reading, for messages that have arrived. */
#define LAST_READS 64
/* A turn may take as little as one record from a ring, which holds no more bytes than this. */
#define LAST_RING_BYTES (RING_SIZE + RING_BLOCK_SIZE)
#define LAST_RING_READS (LAST_RING_BYTES / RECORD_ALIGNMENT)

/* Finish the outbound stream as far as the carrier lets it. Returns false if that is dead. */
static bool finish_output_drops_lock(struct soft_link *sl)
{
	if (sl->fin_sent || soft_flush_for_close_drops_lock(sl) == EAGAIN)
		return true;
	sl->fin_sent = true;
	return tcp_send_fin(&sl->socket);
}

/* A reset tells the peer at once, but it would destroy any whole message that is still here. */
static void stop_waiting(struct soft_link *sl)
{
	uint64_t unacknowledged = sl->carrier->ops->unacknowledged(sl->carrier);
	uint8_t dismissal[MAX_DISMISSAL];

	tcp_unwatch(&sl->socket);
	if (sl->tx.bytes >= sl->tx.promised_bytes + unacknowledged || !sl->tx.promised_bytes) {
		tcp_reset(&sl->socket);
		return;
	}
	if ((sl->fin_sent || tcp_send_fin(&sl->socket)) && tcp_discard_input(&sl->socket))
		tcp_linger(&sl->socket, dismissal,
			   sl->extended ? frame_encode(dismissal, &DISMISSAL, NULL, sl->crc) : 0);
}

/* Returns false once the peer has closed too. */
static bool discard_input(struct soft_link *sl)
{
	bool peer_open = tcp_discard_input(&sl->socket);

	if (sl->ring) {
		ring_discard(sl->ring);
		sl->ring->hung_up = !peer_open;
	}
	if (!peer_open)
		tcp_unwatch(&sl->socket);
	return peer_open;
}

static bool keep_lingering_drops_lock(struct soft_link *sl)
{
	struct link *link = sl->link;
	unsigned int unacknowledged;
	bool peer_open;

	assert_held(&link->lock);
	if (!link->abandoned) {
		if (!finish_output_drops_lock(sl))
			return false;
		/* A peer that has sent its own FIN may still be waiting for responses. */
		peer_open = discard_input(sl);
		unacknowledged = sl->carrier->ops->unacknowledged(sl->carrier);
		if (sl->fin_sent && (sl->ring || unacknowledged <= 1 || !peer_open))
			return false;
		if (!progress_stalled(&sl->linger, sl->tx.bytes - unacknowledged,
				      link_linger_ns(link)))
			return true;
		link->abandoned = true;
	}
	if (!sl->ring)
		stop_waiting(sl);
	return false;
}

/* The program may keep a closed transport for long, and its ring counts against the bound. */
static void let_go_of_carrier(struct soft_link *sl)
{
	tcp_unwatch(&sl->socket);
	sl->carrier = &sl->socket.carrier;
	ring_free(&sl->ring);
	ring_free(&sl->granted);
}

static void linger(struct timer *timer)
{
	struct soft_link *sl = container_of(timer, struct soft_link, timer);
	struct link *link = sl->link;
	bool waiting;

	lock(&link->lock);
	waiting = sl->tx.busy || keep_lingering_drops_lock(sl);
	if (!waiting)
		let_go_of_carrier(sl);
	unlock(&link->lock);
	if (waiting) {
		timer_start(&link->worker->loop, timer, LINGER_TICK, linger);
		return;
	}
	timer_stop(timer);
	tcp_close(&sl->socket);
	link_closed(link);
}

static void linger_ready(struct watch *watch, uint32_t events)
{
	linger(&soft_link_of(watch)->timer);
}

static void take_last_messages(struct soft_link *sl)
{
	uint64_t before = sl->rx.bytes;

	for (size_t turn = 0; soft_read(sl); turn++)
		if (sl->ring ? turn > LAST_RING_READS || sl->rx.bytes - before > LAST_RING_BYTES
			     : turn > LAST_READS)
			break;
}

static void stop_reading(struct soft_link *sl)
{
	take_last_messages(sl);
	sl->rx.stopped = true;
	soft_rx_drop_buffer(sl);
	soft_stop_polling(sl);
	if (sl->link->srq && sl->rx.receive)
		link_return_shared_recv(sl->link, sl->rx.receive);
}

void soft_close(struct link *link)
{
	struct soft_link *sl = link->priv;

	stop_reading(sl);
	lock(&link->lock);
	sl->closing = true;
	soft_stop_backstop(sl);
	if (sl->socket.loop)
		tcp_watch(&sl->socket, sl->socket.loop, EPOLLIN, linger_ready);
	unlock(&link->lock);
	linger(&sl->timer);
}
