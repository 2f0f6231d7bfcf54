/* SPDX-License-Identifier: MIT */
/* Making and freeing a link, and the small changes to it that several files make. */
#include <unistd.h>

#include "shm/mailbox.h"
#include "soft.h"

/* The MSS follows the path's MTU, so it is asked for again after this long. */
#define MSS_LIFETIME (10 * MSEC)

struct soft_link *soft_link_new(int fd)
{
	struct soft_link *sl = calloc(1, sizeof(*sl));
	struct handshake *handshake = calloc(1, sizeof(*handshake));

	if (!sl || !handshake) {
		free(sl);
		free(handshake);
		close(fd);
		return NULL;
	}
	tcp_init(&sl->socket, fd);
	sl->carrier = &sl->socket.carrier;
	sl->handshake = handshake;
	handshake->sl = sl;
	handshake->mailbox = -1;
	list_init(&handshake->node);
	list_init(&sl->srq_waiter_node);
	list_init(&sl->awake_node);
	list_init(&sl->kicked_node);
	sl->rx.discards_msn = 1;
	for (int queue = 0; queue < QUEUE_COUNT; queue++) {
		sl->rx.msn[queue] = 1;
		sl->tx.msn[queue] = 1;
	}
	return sl;
}

void soft_close_mailbox(struct handshake *handshake)
{
	if (handshake->mailbox >= 0)
		mailbox_close(handshake->mailbox);
	handshake->mailbox = -1;
}

void soft_free_handshake(struct soft_link *sl)
{
	if (!sl->handshake)
		return;
	soft_close_mailbox(sl->handshake);
	scout_free(&sl->handshake->scout);
	free(sl->handshake);
	sl->handshake = NULL;
}

void soft_link_free(struct soft_link *sl)
{
	timer_stop(&sl->timer);
	tcp_close(&sl->socket);
	soft_free_handshake(sl);
	ring_free(&sl->ring);
	ring_free(&sl->granted);
	free(sl->tx.spill);
	free(sl->tx.responses);
	free(sl);
}

bool soft_reset_spill(struct soft_tx *tx)
{
	tx->spill = tx->spill ?: malloc(MAX_HEADER_SIZE + MAX_PAYLOAD + MAX_TRAILER_SIZE);
	tx->spill_head = 0;
	tx->spill_tail = 0;
	return tx->spill;
}

/* Cards drop a connection on which a frame is longer than a TCP segment. */
uint32_t soft_max_frame(struct soft_link *sl)
{
	struct soft_tx *tx = &sl->tx;
	uint64_t now;

	if (likely(sl->extended))
		return MAX_FRAME_SIZE;
	now = clock_ns(CLOCK_MONOTONIC_COARSE);
	if (now >= tx->max_frame_until) {
		tx->max_frame = frame_size_for_mss(tcp_segment_size(&sl->socket));
		tx->max_frame_until = now + MSS_LIFETIME;
	}
	return tx->max_frame;
}

void soft_kick(struct soft_link *sl)
{
	struct soft_poller *poller = sl->poller;

	lock(&poller->kick_lock);
	if (list_empty(&sl->kicked_node))
		list_append(&poller->kicked, &sl->kicked_node);
	poller->any_kicked = true;
	unlock(&poller->kick_lock);
	worker_notify(sl->link->worker);
}

void soft_update_events(struct soft_link *sl)
{
	uint32_t events = (sl->muted || sl->polled ? 0 : EPOLLIN) | (sl->tx.blocked ? EPOLLOUT : 0);

	assert_held(&sl->link->lock);
	/* A ring's bell tells of input and of room alike. */
	tcp_set_events(&sl->socket, EPOLLRDHUP | (sl->ring ? EPOLLIN : events));
}

void soft_terminate(struct soft_link *sl, enum fault fault, const uint8_t *header,
		    const uint8_t *read)
{
	assert_held(&sl->link->lock);
	if (!sl->link->broken && !sl->terminate_size)
		sl->terminate_size = (uint8_t)terminate_encode(sl->terminate, fault, header, read);
}
