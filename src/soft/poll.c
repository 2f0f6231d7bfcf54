/* SPDX-License-Identifier: MIT */
/* The poller decides which of a worker's links to read and write, and when. */
#include "batch.h"

/* The hot link gets this many empty reads between two looks at the others. */
#define HOT_TRIES 8
/* After this many reads in a row that found data, epoll stops watching the hot link's input. */
#define HOT_STREAK 16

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

/* Muting costs two system calls, and a busy stream stalls often. So it waits for a second event. */
static void mute_if_stuck(struct soft_link *sl)
{
	if (sl->idle_wakeup)
		soft_set_watch_flag(sl, &sl->muted, true);
	sl->idle_wakeup = true;
}

static void end_streak(struct soft_poller *poller)
{
	if (poller->hot && poller->hot->polled)
		soft_set_watch_flag(poller->hot, &poller->hot->polled, false);
	poller->hot_streak = 0;
}

static void forget_hot(struct soft_poller *poller)
{
	end_streak(poller);
	poller->hot = NULL;
}

/* A link becomes hot once it has been ready twice with no other in between. */
static void note_ready(struct soft_poller *poller, struct soft_link *sl)
{
	if (poller->last_ready == sl) {
		poller->hot = sl;
		return;
	}
	forget_hot(poller);
	poller->last_ready = sl;
}

/* Reading without epoll saves this side a system call, and not being watched saves the sender. */
static bool read_hot(struct soft_poller *poller)
{
	struct soft_link *sl = poller->hot;

	if (!soft_read_link(sl))
		return false;
	if (!sl->polled && ++poller->hot_streak >= HOT_STREAK)
		soft_set_watch_flag(sl, &sl->polled, true);
	return true;
}

static void link_ready(struct watch *watch, uint32_t events)
{
	struct soft_link *sl = soft_link_of(watch);

	if (sl->ring) {
		soft_answer_bell(sl);
		return;
	}
	sl->poller->socket_moved = true;
	/* While epoll has events, the hot link gets only one read between two of its rounds. */
	sl->poller->hot_tries = 1;
	if (events & EPOLLOUT)
		soft_write_link(sl, true);
	if (unlikely(events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))) {
		soft_note_peer_gone(sl);
		soft_read_link(sl);
	} else if (!(events & EPOLLIN)) {
		return;
	} else if (sl->rx.stalled || sl->rx.stopped) {
		mute_if_stuck(sl);
	} else {
		note_ready(sl->poller, sl);
		soft_read_link(sl);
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
			soft_write_link(sl, false);
			soft_start_trim(sl);
			if (sl->rx.stalled || sl->peer_gone)
				soft_read_link(sl);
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

		if (!soft_read_link(sl) && !list_empty(&sl->srq_waiter_node)) {
			list_remove(&sl->srq_waiter_node);
			list_append(poller->srq_waiters.next, &sl->srq_waiter_node);
			return;
		}
	}
}

/* @result is that of the rest of the pass. */
static unsigned int poll_sockets(struct soft_poller *poller, unsigned int result)
{
	if (poller->hot && poller->hot_tries && !poller->hot->rx.stalled) {
		if (read_hot(poller))
			result = POLL_BUSY;
		poller->hot_tries = result ? 0 : poller->hot_tries - 1;
		return result;
	}
	poller->hot_tries = result ? 1 : HOT_TRIES;
	return result | POLL_WATCHES;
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
	if (poller->awake_count) {
		bool due = soft_sockets_are_due(poller);

		if (soft_poll_rings(poller))
			result = POLL_BUSY;
		if (!due)
			return result;
		if (!poller->socket_busy_until)
			forget_hot(poller);
	} else {
		poller->now = 0;
	}
	return poll_sockets(poller, result);
}

/* Once epoll watches the hot link again, all work comes with an event or a notification. */
static bool soft_arm(struct poller *base)
{
	struct soft_poller *poller = container_of(base, struct soft_poller, poller);

	poller->now = 0;
	end_streak(poller);
	return soft_arm_rings(poller);
}

uint64_t soft_advance(struct link *link)
{
	struct soft_link *sl = link->priv;
	uint64_t acknowledged;

	if (sl->ring)
		soft_answer_bell(sl);
	soft_read_link(sl);
	soft_write_link(sl, true);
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
	if (!err && sl->ring)
		soft_wake_ring(sl);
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
	timer_stop(&sl->trim.timer);
	poller->awake_count -= !list_empty(&sl->awake_node);
	list_remove(&sl->awake_node);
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
	list_init(&poller->awake);
	list_init(&poller->kicked);
}

void soft_poller_fini(struct soft_poller *poller)
{
	while (poller->spare_count)
		free(poller->spares[--poller->spare_count]);
	batch_free_spares(poller);
}
