/* SPDX-License-Identifier: MIT */
/*
 * A send is complete once the socket has it, but closing a socket that has unread input resets the
 * connection and throws away all that is unsent. So a closing link lingers: it discards what comes
 * in until the peer has acknowledged everything, for as long as that makes progress.
 */
#include "soft.h"

#define LINGER_TICK (10 * MSEC)
/* A close from this side first takes this many turns of reading, for messages that have arrived. */
#define LAST_READS 64

/* Finish the outbound stream as far as the carrier lets it. Returns false if that is dead. */
static bool finish_output(struct soft_link *sl)
{
	int err = soft_flush_for_close(sl);

	if (err)
		return err == EAGAIN;
	sl->fin_sent = true;
	return tcp_send_fin(&sl->socket);
}

static bool keep_lingering(struct soft_link *sl)
{
	struct link *link = sl->link;
	unsigned int unacknowledged;

	assert_held(&link->lock);
	if (!link->abandoned) {
		if ((!sl->fin_sent && !finish_output(sl)) || !tcp_discard_input(&sl->socket))
			return false;
		unacknowledged = sl->carrier->ops->unacknowledged(sl->carrier);
		if (sl->fin_sent && unacknowledged <= 1)
			return false;
		if (progress_update(&sl->linger, sl->tx.bytes - unacknowledged) <
		    link_linger_ns(link))
			return true;
		link->abandoned = true;
	}
	tcp_reset(&sl->socket);
	return false;
}

static void linger(struct timer *timer)
{
	struct soft_link *sl = container_of(timer, struct soft_link, timer);
	struct link *link = sl->link;
	bool waiting;

	lock(&link->lock);
	waiting = sl->tx.busy || keep_lingering(sl);
	if (!waiting)
		tcp_unwatch(&sl->socket);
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

static void stop_reading(struct soft_link *sl)
{
	for (int i = 0; i < LAST_READS && soft_read(sl); i++)
		;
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
	if (sl->socket.loop)
		tcp_watch(&sl->socket, sl->socket.loop, EPOLLIN, linger_ready);
	unlock(&link->lock);
	linger(&sl->timer);
}
