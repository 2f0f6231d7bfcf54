/* SPDX-License-Identifier: MIT */
/*
 * Moving a connection within one host to shared memory. It takes no more steps than MPA's own
 * handshake: the request offers it, the reply has a ticket for the memory, and the client's
 * ready-to-receive message says whether it has taken that. Until then a server sends nothing, so
 * no frame ever has to change carriers. If any step fails, the connection stays on its socket.
 */
#include <unistd.h>

#include "shm/mailbox.h"
#include "shm/memory.h"
#include "soft.h"

_Static_assert(sizeof(struct ticket) == MPA_TICKET_SIZE, "the reply has room for a ticket");

static bool succeeded(struct soft_link *sl, const char *step, int err)
{
	if (err == ENOSPC)
		link_log(
			sl->link, MSK_DEBUG_EVENT,
			"staying on the socket: the process has all the shared memory that it may");
	else if (err)
		link_log(sl->link, MSK_DEBUG_EVENT, "staying on the socket: %s: %s", step,
			 strerror(err));
	return !err;
}

/* A program that asks for CRC wants the frames checked, which only the socket's path does. */
static bool is_wanted(struct soft_link *sl)
{
	const struct link *link = sl->link;

	return link->options.shm && !link->options.crc && tcp_within_host(&link->src, &link->dst) &&
	       succeeded(sl, NULL, shared_has_room() ? 0 : ENOSPC);
}

bool soft_offer_shortcut(struct soft_link *sl)
{
	struct link *link = sl->link;

	soft_close_mailbox(sl->handshake);
	return is_wanted(sl) &&
	       succeeded(sl, "opening a mailbox for shared memory",
			 mailbox_open(&link->src, &link->dst, &sl->handshake->mailbox));
}

/* The client's answer is its ready-to-receive message, so that must be an empty write. */
bool soft_grant_shortcut(struct soft_link *sl, const struct mpa_frame *reply,
			 uint8_t bytes[MPA_TICKET_SIZE])
{
	struct link *link = sl->link;
	struct ticket ticket;
	int fd, err;

	if (!sl->handshake->frame.shortcut || reply->crc || reply->rtr != RTR_WRITE ||
	    !is_wanted(sl) || !succeeded(sl, "making shared memory", shared_create(&fd)))
		return false;
	err = ring_new(fd, SIDE_SERVER, sl->socket.watch.fd, &sl->granted)
		      ?: mailbox_send(&link->dst, &link->src, fd, &ticket);
	close(fd);
	if (!succeeded(sl, "sending shared memory to the client", err)) {
		ring_free(&sl->granted);
		return false;
	}
	memcpy(bytes, &ticket, sizeof(ticket));
	return true;
}

static int take_memory(struct soft_link *sl, const uint8_t *bytes)
{
	struct ticket ticket;
	int fd, err;

	memcpy(&ticket, bytes, sizeof(ticket));
	err = mailbox_take(sl->handshake->mailbox, &ticket, &fd);
	if (err)
		return err;
	err = ring_new(fd, SIDE_CLIENT, sl->socket.watch.fd, &sl->ring);
	close(fd);
	return err;
}

bool soft_take_shortcut(struct soft_link *sl)
{
	const struct mpa_frame *reply = &sl->handshake->frame;

	if (!reply->ticket || sl->handshake->mailbox < 0 || sl->crc ||
	    !succeeded(sl, "taking the server's shared memory", take_memory(sl, reply->ticket)))
		return false;
	sl->carrier = &sl->ring->carrier;
	return true;
}

void soft_settle_shortcut(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	assert_held(&sl->link->lock);
	if (rx->seg.opcode != RDMAP_WRITE || rx->seg.size || rx->seg.offset != SHORTCUT_TAKEN) {
		link_log(sl->link, MSK_DEBUG_EVENT,
			 "staying on the socket: the client has not taken the shared memory");
		sl->link->path = MSK_PATH_SOCKET;
		ring_free(&sl->granted);
		return;
	}
	sl->ring = sl->granted;
	sl->granted = NULL;
	sl->carrier = &sl->ring->carrier;
	sl->ring->hung_up = sl->peer_gone;
	/* Whatever else has come on the socket is only the bell. */
	rx->head = rx->tail;
	soft_update_events(sl);
}
