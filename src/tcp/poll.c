/* SPDX-License-Identifier: MIT */
/* Which of a worker's sockets to read and write, and when. */
#include "tcp.h"

/* Empty reads of the hot socket between two looks at the others. */
#define HOT_TRIES 8
/* After so many reads in a row, it pays to spare the sender telling epoll of each message. */
#define HOT_STREAK 16

void tcp_update_events(struct tcp_link *link)
{
	uint32_t events = EPOLLRDHUP | (link->muted || link->polled ? 0 : EPOLLIN) |
			  (link->tx.blocked ? EPOLLOUT : 0);

	if (events == link->events || !link->loop)
		return;
	link->events = events;
	loop_modify(link->loop, &link->watch, events);
}

void tcp_kick(struct tcp_link *link)
{
	struct tcp_poller *poller = link->poller;

	lock(&poller->kick_lock);
	if (list_empty(&link->kicked_node))
		list_append(&poller->kicked, &link->kicked_node);
	poller->any_kicked = true;
	unlock(&poller->kick_lock);
	worker_poke(link->conn->worker);
}

void tcp_recv(struct conn *conn)
{
	struct tcp_link *link = conn->link;

	link->receives++;
	if (link->wants_receive) {
		link->wants_receive = false;
		tcp_kick(link);
	}
}

void tcp_shared_post(struct shared *shared)
{
	struct tcp_domain *domain = tcp_domain_of(shared->domain);
	struct engine *engine = shared->domain->engine;

	if (!domain->shared_wanted)
		return;
	domain->shared_wanted = false;
	for (int i = 0; i < engine->worker_count; i++) {
		((struct tcp_poller *)engine->workers[i].priv)->fed = true;
		worker_poke(&engine->workers[i]);
	}
}

static void write_link(struct tcp_link *link, bool writable)
{
	struct conn *conn = link->conn;

	lock(&conn->lock);
	if (writable)
		link->tx.blocked = false;
	if (!conn->broken)
		tcp_send(conn);
	unlock(&conn->lock);
}

static void set_flag(struct tcp_link *link, bool *flag, bool value)
{
	lock(&link->conn->lock);
	*flag = value;
	tcp_update_events(link);
	unlock(&link->conn->lock);
}

static bool read_link(struct tcp_link *link)
{
	bool moved = tcp_read(link);

	if (moved)
		link->idle_wakeup = false;
	if (link->rx.owes_output) {
		link->rx.owes_output = false;
		write_link(link, false);
	}
	if (unlikely(link->muted) && !link->rx.stalled)
		set_flag(link, &link->muted, false);
	/* No event will tell of the rest of what a departed peer has sent. */
	if (unlikely(link->peer_gone) && !link->rx.stalled && !link->rx.stopped)
		tcp_kick(link);
	tcp_check_deadlines(link);
	return moved;
}

/* A hang-up cannot be masked, so the socket leaves the loop. */
static void note_peer_gone(struct tcp_link *link)
{
	link->peer_gone = true;
	lock(&link->conn->lock);
	tcp_unwatch(link);
	unlock(&link->conn->lock);
}

/* A busy stream stalls and resumes all the time: spare it two system calls for each stall. */
static void mute_if_stuck(struct tcp_link *link)
{
	if (link->idle_wakeup)
		set_flag(link, &link->muted, true);
	link->idle_wakeup = true;
}

static void end_streak(struct tcp_poller *poller)
{
	if (poller->hot && poller->hot->polled)
		set_flag(poller->hot, &poller->hot->polled, false);
	poller->hot_streak = 0;
}

/* A socket is hot once it has been ready twice with no other in between. */
static void note_ready(struct tcp_poller *poller, struct tcp_link *link)
{
	if (poller->last_ready == link) {
		poller->hot = link;
		return;
	}
	end_streak(poller);
	poller->hot = NULL;
	poller->last_ready = link;
}

/* Finding data in the socket itself saves the answer a system call. */
static bool read_hot(struct tcp_poller *poller)
{
	struct tcp_link *link = poller->hot;

	if (!read_link(link))
		return false;
	if (!link->polled && ++poller->hot_streak >= HOT_STREAK)
		set_flag(link, &link->polled, true);
	return true;
}

static void link_ready(struct watch *watch, uint32_t events)
{
	struct tcp_link *link = container_of(watch, struct tcp_link, watch);
	struct tcp_poller *poller = link->poller;

	if (events & EPOLLOUT)
		write_link(link, true);
	if (unlikely(events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))) {
		note_peer_gone(link);
		read_link(link);
	} else if (!(events & EPOLLIN)) {
		return;
	} else if (link->rx.stalled || link->rx.stopped) {
		mute_if_stuck(link);
	} else {
		note_ready(poller, link);
		read_link(link);
	}
}

static void run_kicked(struct tcp_poller *poller)
{
	struct list batch;

	lock(&poller->kick_lock);
	poller->any_kicked = false;
	list_take(&batch, &poller->kicked);
	while (!list_empty(&batch)) {
		struct tcp_link *link = list_pop(&batch, struct tcp_link, kicked_node);

		unlock(&poller->kick_lock);
		if (!link->closing) {
			write_link(link, false);
			if (link->rx.stalled || link->peer_gone)
				read_link(link);
		}
		lock(&poller->kick_lock);
	}
	unlock(&poller->kick_lock);
}

/* In turn, until one finds nothing: that one keeps its place. */
static void feed_hungry(struct tcp_poller *poller)
{
	poller->fed = false;
	while (!list_empty(&poller->hungry)) {
		struct tcp_link *link = list_pop(&poller->hungry, struct tcp_link, hungry_node);

		if (!read_link(link) && !list_empty(&link->hungry_node)) {
			list_remove(&link->hungry_node);
			list_append(poller->hungry.next, &link->hungry_node);
			return;
		}
	}
}

bool tcp_poll(struct worker *worker)
{
	struct tcp_poller *poller = worker->priv;
	bool busy = false;

	if (poller->any_kicked) {
		run_kicked(poller);
		busy = true;
	}
	if (poller->fed) {
		feed_hungry(poller);
		busy = true;
	}
	if (poller->hot && poller->hot_tries && !poller->hot->rx.stalled) {
		busy |= read_hot(poller);
		poller->hot_tries = busy ? 0 : poller->hot_tries - 1;
		return busy;
	}
	busy |= loop_run(&worker->loop, false) > 0;
	poller->hot_tries = busy ? 1 : HOT_TRIES;
	return busy;
}

/* All work but that of the sockets comes with a poke. */
bool tcp_arm(struct worker *worker)
{
	end_streak(worker->priv);
	return true;
}

uint64_t tcp_advance(struct conn *conn)
{
	struct tcp_link *link = conn->link;
	uint64_t acknowledged;

	read_link(link);
	write_link(link, true);
	lock(&conn->lock);
	/* The socket takes more only in large steps; acknowledgements show a slow reader sooner. */
	acknowledged = link->tx.bytes - tcp_unacknowledged(link->watch.fd);
	/* Answering the peer's reads is no progress: it could keep those up for ever. */
	acknowledged = min(acknowledged, link->tx.own_bytes);
	unlock(&conn->lock);
	return acknowledged + link->rx.response_bytes;
}

int tcp_hand_to_worker(struct tcp_link *link)
{
	struct worker *worker = link->conn->worker;
	int err;

	tcp_unwatch(link);
	link->poller = worker->priv;
	link->keys = &tcp_domain_of(link->conn->domain)->keys;
	loop_lock(&worker->loop);
	err = tcp_watch(link, &worker->loop, EPOLLIN | EPOLLRDHUP, link_ready);
	if (!err)
		tcp_check_deadlines(link);
	loop_unlock(&worker->loop);
	return err;
}

void tcp_leave_poller(struct tcp_link *link)
{
	struct tcp_poller *poller = link->poller;

	if (poller->hot == link)
		poller->hot = NULL;
	if (poller->last_ready == link)
		poller->last_ready = NULL;
	list_remove(&link->hungry_node);
	lock(&poller->kick_lock);
	list_remove(&link->kicked_node);
	unlock(&poller->kick_lock);
}

void tcp_stop(struct engine *engine)
{
	struct tcp_poller *pollers = engine->priv;

	for (int i = 0; i < engine->worker_count; i++)
		while (pollers[i].spare_count)
			free(pollers[i].spares[--pollers[i].spare_count]);
	free(pollers);
}

int tcp_start(struct engine *engine)
{
	struct tcp_poller *pollers = calloc((size_t)engine->worker_count, sizeof(*pollers));

	if (!pollers)
		return ENOMEM;
	engine->priv = pollers;
	for (int i = 0; i < engine->worker_count; i++) {
		list_init(&pollers[i].hungry);
		list_init(&pollers[i].kicked);
		engine->workers[i].priv = &pollers[i];
	}
	return 0;
}
