/* SPDX-License-Identifier: MIT */
/* Limits on waiting: for the rest of a message, and for receives once the peer has gone. */
#include "soft.h"

/* In each period of the timeout, a message must either end or grow by this many bytes. */
#define MIN_GROWTH 65536

static bool incomplete(const struct soft_rx *rx)
{
	return !rx->stalled && (rx->in_frame || rx->head != rx->tail || rx->receive || rx->read ||
				rx->in_write || rx->rtr_awaited);
}

/*
 * The position leaps whenever a message ends. While a receive is being filled, only that message
 * counts, so that other frames cannot keep the receive, which may be a shared one, in use.
 */
static uint64_t position(const struct soft_rx *rx)
{
	if (rx->receive)
		return ((uint64_t)rx->msn[QUEUE_SEND] << 32) + rx->received;
	return ((uint64_t)rx->messages << 32) + rx->bytes;
}

void soft_enforce_deadline(struct soft_link *sl, struct rx_deadline deadline)
{
	struct soft_rx *rx = &sl->rx;

	if (deadline.for_receives) {
		if (rx->stalled && rx->msn[QUEUE_SEND] == deadline.position)
			soft_rx_stop(
				sl, ECONNRESET,
				"the peer closed the connection, and its last messages found no receive");
	} else if (incomplete(rx) && position(rx) - deadline.position < MIN_GROWTH) {
		rx->stopped = true;
		link_abandon(sl->link, "the peer did not finish a message in time");
	}
}

void soft_update_deadline(struct soft_link *sl, void (*expired)(struct timer *timer))
{
	struct soft_rx *rx = &sl->rx;
	struct link *link = sl->link;

	if (unlikely(rx->stopped))
		return;
	if (unlikely(sl->peer_gone)) {
		if (timer_running(&sl->timer) && rx->deadline.for_receives &&
		    rx->deadline.position == rx->msn[QUEUE_SEND])
			return;
		rx->deadline = (struct rx_deadline){ true, rx->msn[QUEUE_SEND] };
		timer_start(&link->worker->loop, &sl->timer, link_linger_ns(link), expired);
	} else if (!timer_running(&sl->timer) && incomplete(rx)) {
		/* The timer runs on when the message ends, so a busy stream need never touch it. */
		rx->deadline = (struct rx_deadline){ false, position(rx) };
		timer_start(&link->worker->loop, &sl->timer, link_timeout_ns(link), expired);
	}
}
