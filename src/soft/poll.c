/* SPDX-License-Identifier: MIT */
/* The poller decides which of a worker's links to read and write, and when. */
#include "batch.h"

/* The hot link gets this many empty reads between two looks at the others. */
#define HOT_TRIES 8
/* After this many reads in a row that found data, epoll stops watching the hot link's input. */
#define HOT_STREAK 16
#define MAX_DISCARDS 65536

void soft_recv(struct link *link)
{
	struct soft_link *sl = link->priv;

	assert_held(&link->lock);
	sl->receives++;
	if (sl->wants_receive) {
		sl->wants_receive = false;
		soft_kick(sl);
	}
}

void soft_srq_post(struct srq *srq)
{
	struct soft_domain *domain = soft_domain_of(srq->domain);
	struct workers *workers = srq->domain->provider->workers;

	atomic_store_explicit(&domain->srq_fed, true, memory_order_relaxed);
	if (!domain->srq_wanted)
		return;
	domain->srq_wanted = false;
	for (int i = 0; i < workers->count; i++) {
		domain->pollers[i].srq_refilled = true;
		worker_notify(&workers->at[i]);
	}
}

static void write_link(struct soft_link *sl, bool writable)
{
	struct link *link = sl->link;

	lock(&link->lock);
	if (writable)
		sl->tx.blocked = false;
	if (!link->broken)
		soft_send_drops_lock(link);
	unlock(&link->lock);
}

/* Change one of the flags that decide whether the link's input is watched. */
static void set_watch_flag(struct soft_link *sl, bool *flag, bool value)
{
	lock(&sl->link->lock);
	*flag = value;
	soft_update_events(sl);
	unlock(&sl->link->lock);
}

/*
 * Each time that the program takes messages from a peer that has gone, MAX_DISCARDS more answers
 * may be discarded. The limit keeps a program that only sends from succeeding for ever.
 */
static COLD void allow_discards(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	if (rx->discards_msn == rx->msn[QUEUE_SEND])
		return;
	rx->discards_msn = rx->msn[QUEUE_SEND];
	lock(&sl->link->lock);
	sl->tx.discards = MAX_DISCARDS;
	unlock(&sl->link->lock);
	write_link(sl, false);
}

static COLD void follow_departed_peer(struct soft_link *sl)
{
	/* No event will tell of the rest of what it has sent. */
	if (!sl->rx.stalled)
		soft_kick(sl);
	else
		allow_discards(sl);
}

static bool read_link(struct soft_link *sl)
{
	bool moved = soft_read(sl);

	if (moved)
		sl->idle_wakeup = false;
	if (sl->rx.owes_output) {
		sl->rx.owes_output = false;
		write_link(sl, false);
	}
	if (unlikely(sl->muted) && !sl->rx.stalled)
		set_watch_flag(sl, &sl->muted, false);
	if (unlikely(sl->peer_gone) && !sl->rx.stopped)
		follow_departed_peer(sl);
	soft_update_deadlines(sl);
	return moved;
}

/* epoll reports a hang-up whatever is asked for, so the socket has to leave the loop. */
static void note_peer_gone(struct soft_link *sl)
{
	sl->peer_gone = true;
	sl->rx.receive_count.ticks = 0;
	lock(&sl->link->lock);
	tcp_unwatch(&sl->socket);
	unlock(&sl->link->lock);
}

/* Muting costs two system calls, and a busy stream stalls often. So it waits for a second event. */
static void mute_if_stuck(struct soft_link *sl)
{
	if (sl->idle_wakeup)
		set_watch_flag(sl, &sl->muted, true);
	sl->idle_wakeup = true;
}

static void end_streak(struct soft_poller *poller)
{
	if (poller->hot && poller->hot->polled)
		set_watch_flag(poller->hot, &poller->hot->polled, false);
	poller->hot_streak = 0;
}

/* A link becomes hot once it has been ready twice with no other in between. */
static void note_ready(struct soft_poller *poller, struct soft_link *sl)
{
	if (poller->last_ready == sl) {
		poller->hot = sl;
		return;
	}
	end_streak(poller);
	poller->hot = NULL;
	poller->last_ready = sl;
}

/* Reading without epoll saves this side a system call, and not being watched saves the sender. */
static bool read_hot(struct soft_poller *poller)
{
	struct soft_link *sl = poller->hot;

	if (!read_link(sl))
		return false;
	if (!sl->polled && ++poller->hot_streak >= HOT_STREAK)
		set_watch_flag(sl, &sl->polled, true);
	return true;
}

static void link_ready(struct watch *watch, uint32_t events)
{
	struct soft_link *sl = soft_link_of(watch);

	/* While epoll has events, the hot link gets only one read between two of its rounds. */
	sl->poller->hot_tries = 1;
	if (events & EPOLLOUT)
		write_link(sl, true);
	if (unlikely(events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))) {
		note_peer_gone(sl);
		read_link(sl);
	} else if (!(events & EPOLLIN)) {
		return;
	} else if (sl->rx.stalled || sl->rx.stopped) {
		mute_if_stuck(sl);
	} else {
		note_ready(sl->poller, sl);
		read_link(sl);
	}
}

static void run_kicked(struct soft_poller *poller)
{
	struct list batch;

	lock(&poller->kick_lock);
	poller->any_kicked = false;
	list_take(&batch, &poller->kicked);
	while (!list_empty(&batch)) {
		struct soft_link *sl = list_pop(&batch, struct soft_link, kicked_node);

		unlock(&poller->kick_lock);
		if (!sl->closing) {
			write_link(sl, false);
			if (sl->rx.stalled || sl->peer_gone)
				read_link(sl);
		}
		lock(&poller->kick_lock);
	}
	unlock(&poller->kick_lock);
}

/* The waiting links read in turn until one finds the SRQ empty. That one stays first in line. */
static void resume_srq_waiters(struct soft_poller *poller)
{
	poller->srq_refilled = false;
	while (!list_empty(&poller->srq_waiters)) {
		struct soft_link *sl =
			list_pop(&poller->srq_waiters, struct soft_link, srq_waiter_node);

		if (!read_link(sl) && !list_empty(&sl->srq_waiter_node)) {
			list_remove(&sl->srq_waiter_node);
			list_append(poller->srq_waiters.next, &sl->srq_waiter_node);
			return;
		}
	}
}

static unsigned int soft_poll(struct poller *base)
{
	struct soft_poller *poller = container_of(base, struct soft_poller, poller);
	unsigned int result = 0;

	if (poller->any_kicked) {
		run_kicked(poller);
		result = POLL_BUSY;
	}
	if (poller->srq_refilled) {
		resume_srq_waiters(poller);
		result = POLL_BUSY;
	}
	if (poller->hot && poller->hot_tries && !poller->hot->rx.stalled) {
		if (read_hot(poller))
			result = POLL_BUSY;
		poller->hot_tries = result ? 0 : poller->hot_tries - 1;
		return result;
	}
	poller->hot_tries = result ? 1 : HOT_TRIES;
	return result | POLL_WATCHES;
}

/* Once epoll watches the hot link again, all work comes with an event or a notification. */
static bool soft_arm(struct poller *base)
{
	end_streak(container_of(base, struct soft_poller, poller));
	return true;
}

uint64_t soft_advance(struct link *link)
{
	struct soft_link *sl = link->priv;
	uint64_t acknowledged;

	read_link(sl);
	write_link(sl, true);
	lock(&link->lock);
	/* A socket makes room in large steps. Acknowledgements show a slow reader sooner. */
	acknowledged = sl->tx.bytes - sl->carrier->ops->unacknowledged(sl->carrier);
	/* Responses do not count as progress, since the peer could keep asking for ever. */
	acknowledged = min(acknowledged, sl->tx.request_bytes);
	unlock(&link->lock);
	return acknowledged + sl->rx.response_bytes;
}

int soft_hand_to_worker(struct soft_link *sl)
{
	struct soft_domain *domain = soft_domain_of(sl->link->domain);
	struct worker *worker = sl->link->worker;
	int err;

	tcp_unwatch(&sl->socket);
	sl->poller = &domain->pollers[worker->index];
	sl->keys = &domain->keys;
	loop_lock(&worker->loop);
	poller_add_user(worker, &sl->poller->poller);
	err = tcp_watch(&sl->socket, &worker->loop, EPOLLIN | EPOLLRDHUP, link_ready);
	if (!err)
		soft_update_deadlines(sl);
	loop_unlock(&worker->loop);
	return err;
}

void soft_stop_polling(struct soft_link *sl)
{
	struct soft_poller *poller = sl->poller;

	assert_poll_held(sl->link);
	if (poller->hot == sl)
		poller->hot = NULL;
	if (poller->last_ready == sl)
		poller->last_ready = NULL;
	timer_stop(&sl->receive_timer);
	list_remove(&sl->srq_waiter_node);
	lock(&poller->kick_lock);
	list_remove(&sl->kicked_node);
	unlock(&poller->kick_lock);
}

void soft_poller_init(struct soft_poller *poller, struct keys *keys)
{
	poller->placement.pins.keys = keys;
	poller->poller = (struct poller){ .poll = soft_poll, .arm = soft_arm };
	list_init(&poller->srq_waiters);
	list_init(&poller->kicked);
}

void soft_poller_fini(struct soft_poller *poller)
{
	while (poller->spare_count)
		free(poller->spares[--poller->spare_count]);
	batch_free_spares(poller);
}
