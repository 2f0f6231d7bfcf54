/* SPDX-License-Identifier: MIT */
/*
 * Limits on waiting: for the rest of a message, and for a receive. Both count ticks of a timer that
 * starts afresh each time, so a callback that blocks the worker uses up one tick at most.
 */
#include "soft.h"

/* In each period of the timeout, a message must either end or grow by this many bytes. */
#define MIN_GROWTH 65536
#define MESSAGE_TICKS 4
/*
 * A program that will never post another receive has to learn that its peer has gone, and nothing
 * tells it from a slow one but time. It gets this many ticks, each as long as its linger, and
 * PAUSE_FACTOR times as many more as the longest pause that it has come back from.
 */
#define RECEIVE_TICKS 5
#define PAUSE_FACTOR 4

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

static void start_counting(struct deadline_count *count, uint64_t position)
{
	count->position = position;
	count->ticks = 0;
}

static void check_message(struct soft_link *sl)
{
	struct deadline_count *count = &sl->rx.message_count;
	struct soft_rx *rx = &sl->rx;

	if (rx->stopped || !incomplete(rx)) {
		timer_stop(&sl->timer);
	} else if (position(rx) - count->position >= MIN_GROWTH) {
		start_counting(count, position(rx));
	} else if (++count->ticks == MESSAGE_TICKS) {
		rx->stopped = true;
		link_abandon(sl->link, "the peer did not finish a message in time");
	}
}

static void message_tick(struct timer *timer)
{
	struct soft_link *sl = container_of(timer, struct soft_link, timer);
	struct link *link = sl->link;

	timer_start(timer->loop, timer, link_timeout_ns(link) / MESSAGE_TICKS, message_tick);
	/* A callback may have kept the worker from reading, so the link gets a turn first. */
	link->provider->ops.advance(link);
	check_message(sl);
}

/*
 * The time is not the program's while its callbacks are put off, or while it feeds a shared queue
 * from which others take. But if it waits for an operation that can never finish, only the end of
 * the connection can free it. A read is one even if the peer's FIN has not come, since its response
 * would be behind the message that waits.
 */
static bool time_is_the_programs(struct soft_link *sl)
{
	struct link *link = sl->link;
	bool fed = link->srq && soft_domain_of(link->domain)->srq_fed, result;

	lock(&link->lock);
	result = sl->tx.reads_out || (sl->peer_gone && link->sq.pending.head) ||
		 !(link->task.scheduled || fed);
	unlock(&link->lock);
	return result;
}

static void stop_waiting_for_receive(struct soft_link *sl)
{
	if (sl->peer_gone)
		soft_rx_stop(
			sl, ECONNRESET,
			"the peer closed the connection, and its last messages found no receive");
	else
		soft_dismiss_peer(sl);
	sl->rx.receive_count.ticks = 0;
}

static void check_receive(struct soft_link *sl)
{
	struct deadline_count *count = &sl->rx.receive_count;
	struct soft_rx *rx = &sl->rx;

	if (rx->stopped || !rx->stalled)
		timer_stop(&sl->receive_timer);
	if (rx->stopped)
		return;
	if (!rx->stalled || rx->msn[QUEUE_SEND] != count->position) {
		rx->longest_pause = max(rx->longest_pause, rx->pause);
		rx->pause = 0;
		start_counting(count, rx->msn[QUEUE_SEND]);
	} else if (time_is_the_programs(sl)) {
		rx->pause++;
		if (++count->ticks >= RECEIVE_TICKS + PAUSE_FACTOR * rx->longest_pause)
			stop_waiting_for_receive(sl);
	}
}

static void receive_tick(struct timer *timer)
{
	struct soft_link *sl = container_of(timer, struct soft_link, receive_timer);
	struct link *link = sl->link;

	timer_start(timer->loop, timer, link_linger_ns(link), receive_tick);
	link->provider->ops.advance(link);
	check_receive(sl);
}

/* A timer runs on when its wait ends, so a busy stream seldom has to touch it. */
void soft_update_deadlines(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	struct link *link = sl->link;
	struct loop *loop = &link->worker->loop;

	if (unlikely(rx->stopped))
		return;
	if (!timer_running(&sl->timer) && incomplete(rx)) {
		start_counting(&rx->message_count, position(rx));
		timer_start(loop, &sl->timer, link_timeout_ns(link) / MESSAGE_TICKS, message_tick);
	}
	if (rx->stalled && !timer_running(&sl->receive_timer) && (sl->peer_gone || sl->extended)) {
		start_counting(&rx->receive_count, rx->msn[QUEUE_SEND]);
		timer_start(loop, &sl->receive_timer, link_linger_ns(link), receive_tick);
	}
}
