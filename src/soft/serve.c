/* SPDX-License-Identifier: MIT */
/* One link's turns of reading and writing on its worker, and what follows from them. */
#include "soft.h"

#define MAX_DISCARDS 65536

void soft_write_link(struct soft_link *sl, bool writable)
{
	struct link *link = sl->link;

	lock(&link->lock);
	if (writable)
		sl->tx.blocked = false;
	if (!link->broken)
		soft_send_drops_lock(link);
	unlock(&link->lock);
}

void soft_set_watch_flag(struct soft_link *sl, bool *flag, bool value)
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
	soft_write_link(sl, false);
}

static COLD void follow_departed_peer(struct soft_link *sl)
{
	/* No event will tell of the rest of what it has sent. */
	if (!sl->rx.stalled)
		soft_kick(sl);
	else
		allow_discards(sl);
}

/* The worker may be asleep if another thread is standing in for it. */
void soft_wake_ring(struct soft_link *sl)
{
	struct soft_poller *poller = sl->poller;

	sl->idle_passes = 0;
	if (likely(!list_empty(&sl->awake_node)))
		return;
	ring_want_bell(sl->ring, false);
	list_append(&poller->awake, &sl->awake_node);
	poller->awake_count++;
	if (this_worker != sl->link->worker)
		worker_notify(sl->link->worker);
}

bool soft_read_link(struct soft_link *sl)
{
	bool moved = soft_read(sl);

	if (sl->ring) {
		soft_wake_ring(sl);
	} else if (moved) {
		sl->idle_wakeup = false;
		sl->poller->socket_moved = true;
	}
	if (sl->rx.owes_output) {
		sl->rx.owes_output = false;
		soft_write_link(sl, false);
	}
	if (unlikely(sl->muted) && !sl->rx.stalled)
		soft_set_watch_flag(sl, &sl->muted, false);
	if (unlikely(sl->peer_gone) && !sl->rx.stopped)
		follow_departed_peer(sl);
	soft_update_deadlines(sl);
	return moved;
}

/* epoll reports a hang-up whatever is asked for, so the socket has to leave the loop. */
void soft_note_peer_gone(struct soft_link *sl)
{
	sl->peer_gone = true;
	if (sl->ring)
		sl->ring->hung_up = true;
	sl->rx.receive_count.ticks = 0;
	lock(&sl->link->lock);
	tcp_unwatch(&sl->socket);
	unlock(&sl->link->lock);
}
