/* SPDX-License-Identifier: MIT */
/* Bounds on waiting: for the rest of a message, and for receives once the peer has gone. */
#include "tcp.h"

/* A message gets the timeout, and as much again for each time that this much more has come. */
#define ALLOWANCE_STEP 65536

static bool incomplete(const struct tcp_rx *rx)
{
	return !rx->stalled && (rx->in_frame || rx->head != rx->tail || rx->receive || rx->read ||
				rx->in_write || rx->rtr_awaited);
}

/* It leaps when the message changes. Other frames cannot keep a receive, maybe shared, in use. */
static uint64_t position(const struct tcp_rx *rx)
{
	if (rx->receive)
		return ((uint64_t)rx->msn[QUEUE_SEND] << 32) + rx->received;
	return ((uint64_t)rx->messages << 32) + rx->bytes;
}

static void message_expired(struct timer *timer)
{
	struct tcp_link *link = container_of(timer, struct tcp_link, timer);
	uint64_t mark = link->rx.mark;

	/* A callback may have kept us from reading. This also starts the timer again if need be. */
	tcp_advance(link->conn);
	if (incomplete(&link->rx) && position(&link->rx) - mark < ALLOWANCE_STEP) {
		tcp_rx_stop(link, ETIMEDOUT, "the peer did not finish a message in time");
		conn_give_up(link->conn);
	}
}

static void receives_expired(struct timer *timer)
{
	struct tcp_link *link = container_of(timer, struct tcp_link, timer);
	uint64_t mark = link->rx.mark;

	tcp_advance(link->conn);
	if (link->rx.stalled && link->rx.msn[QUEUE_SEND] == mark)
		tcp_rx_stop(
			link, ECONNRESET,
			"the peer closed the connection, and its last messages found no receive");
}

static void start(struct tcp_link *link, void (*expired)(struct timer *), uint64_t mark,
		  uint64_t delay)
{
	link->rx.mark = mark;
	link->timer.expired = expired;
	timer_start(&link->conn->worker->loop, &link->timer, delay);
}

void tcp_check_deadlines(struct tcp_link *link)
{
	struct tcp_rx *rx = &link->rx;

	if (unlikely(rx->stopped))
		return;
	if (unlikely(link->peer_gone)) {
		if (!timer_running(&link->timer) || link->timer.expired != receives_expired ||
		    rx->mark != rx->msn[QUEUE_SEND])
			start(link, receives_expired, rx->msn[QUEUE_SEND], conn_linger(link->conn));
	} else if (!timer_running(&link->timer) && incomplete(rx)) {
		/* It runs out even if the message ends, so that a busy stream never touches it. */
		start(link, message_expired, position(rx),
		      (uint64_t)link->conn->pub.timeout * MSEC);
	}
}
