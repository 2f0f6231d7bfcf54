/* SPDX-License-Identifier: MIT */
/*
 * A worker's links on shared memory. It looks at those that are awake in every pass, which takes no
 * system call. The others have asked their peers for the bell, and epoll tells of that.
 */
#include "soft.h"

/* A link that has been idle for this many passes makes way for the others. */
#define MAX_IDLE_PASSES 65536
#define PASSES_PER_CLOCK_READ 32
/* While rings are awake, the worker asks epoll this often about its other links. */
#define LOOK_INTERVAL (100 * USEC)
/* If all its links are awake rings, epoll can only report a peer's end, which is less urgent. */
#define LONE_LOOK_INTERVAL MSEC
/* For this long after a socket has had traffic, the worker serves the sockets in every pass. */
#define SOCKET_TIME MSEC
#define TRIM_TICK (500 * MSEC)

static bool can_read(const struct soft_link *sl)
{
	return !sl->rx.stalled && !sl->rx.stopped;
}

static bool serve(struct soft_link *sl)
{
	bool emptied = ring_has_emptied(sl->ring);

	if (unlikely(emptied))
		soft_write_link(sl, true);
	return (can_read(sl) && ring_has_input(sl->ring) && soft_read_link(sl)) || emptied;
}

/* Returns false if a record has come meanwhile. A stalled link is woken by its next receive. */
static bool put_to_sleep(struct soft_link *sl)
{
	ring_want_bell(sl->ring, can_read(sl));
	if (can_read(sl) && ring_has_input(sl->ring))
		return false;
	list_remove(&sl->awake_node);
	sl->poller->awake_count--;
	return true;
}

bool soft_poll_rings(struct soft_poller *poller)
{
	struct list *node, *next;
	bool busy = false;

	for (node = poller->awake.next; node != &poller->awake; node = next) {
		struct soft_link *sl = container_of(node, struct soft_link, awake_node);

		next = node->next;
		if (serve(sl))
			busy = true;
		else if (unlikely(++sl->idle_passes >= MAX_IDLE_PASSES) && poller->awake_count > 1)
			put_to_sleep(sl);
	}
	return busy;
}

bool soft_arm_rings(struct soft_poller *poller)
{
	while (poller->awake_count)
		if (!put_to_sleep(list_first(&poller->awake, struct soft_link, awake_node)))
			return false;
	return true;
}

/* A pass that has done work may have taken any time. The interval starts when the look is over. */
bool soft_sockets_are_due(struct soft_poller *poller)
{
	uint64_t now;

	if (this_worker->spin.polls % PASSES_PER_CLOCK_READ)
		return poller->socket_busy_until;
	poller->now = now = now_ns();
	if (poller->socket_moved)
		poller->socket_busy_until = now + SOCKET_TIME;
	poller->socket_moved = false;
	if (now < poller->socket_busy_until)
		return true;
	poller->socket_busy_until = 0;
	if (!poller->next_look)
		poller->next_look =
			now + (poller->awake_count < poller->poller.users ? LOOK_INTERVAL
									  : LONE_LOOK_INTERVAL);
	if (now < poller->next_look)
		return false;
	poller->next_look = 0;
	return true;
}

void soft_answer_bell(struct soft_link *sl)
{
	if (!sl->peer_gone && !ring_answer_bell(sl->ring))
		soft_note_peer_gone(sl);
	soft_write_link(sl, true);
	soft_read_link(sl);
}

static void trim_tick(struct timer *timer)
{
	struct soft_link *sl = container_of(timer, struct soft_link, trim.timer);

	lock(&sl->link->lock);
	if (!sl->tx.busy && sl->tx.bytes == sl->trim.bytes && ring_trim(sl->ring))
		sl->trim.wanted = false;
	else
		timer_start_tick(timer->loop, timer, TRIM_TICK, 1, trim_tick);
	sl->trim.bytes = sl->tx.bytes;
	unlock(&sl->link->lock);
}

void soft_start_trim(struct soft_link *sl)
{
	if (sl->trim.wanted && !timer_running(&sl->trim.timer))
		timer_start_tick(&sl->link->worker->loop, &sl->trim.timer, TRIM_TICK, 1, trim_tick);
}
