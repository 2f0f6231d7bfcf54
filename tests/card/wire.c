/* SPDX-License-Identifier: MIT */
/* One end of a connection: a socket that carries whole packets, and the queue in front of it. */
#include <sys/epoll.h>
#include <sys/socket.h>

#include "card.h"

struct outgoing {
	TAILQ_ENTRY(outgoing) node;
	bool is_read; /* it stands for all the packets of a response that have yet to go */
	struct packet packet;
	char payload[];
};

struct wires all_wires = TAILQ_HEAD_INITIALIZER(all_wires);

struct wire *wire_new(int fd, bool listens)
{
	struct wire *wire = zalloc(sizeof(*wire));

	wire->fd = fd;
	wire->listens = listens;
	TAILQ_INIT(&wire->out);
	TAILQ_INSERT_TAIL(&all_wires, wire, node);
	thread_watch(wire, EPOLL_CTL_ADD);
	return wire;
}

static void drop_first(struct wire *wire)
{
	struct outgoing *first = TAILQ_FIRST(&wire->out);

	TAILQ_REMOVE(&wire->out, first, node);
	free(first);
}

/* A forked child may have a copy of the descriptor, so merely closing it would tell nobody. */
static void hang_up(struct wire *wire)
{
	if (wire->fd < 0)
		return;
	thread_watch(wire, EPOLL_CTL_DEL);
	shutdown(wire->fd, SHUT_RDWR);
	close(wire->fd);
	wire->fd = -1;
}

void wire_close(struct wire *wire)
{
	wire->closed = true;
	wire->id = wire->listener = NULL;
	if (wire_flush(wire))
		hang_up(wire);
	thread_kick();
}

void wire_free(struct wire *wire)
{
	hang_up(wire);
	TAILQ_REMOVE(&all_wires, wire, node);
	free(wire);
}

static struct outgoing *queue(struct wire *wire, const struct packet *packet)
{
	struct outgoing *outgoing = zalloc(sizeof(*outgoing) + packet->size);

	outgoing->packet = *packet;
	TAILQ_INSERT_TAIL(&wire->out, outgoing, node);
	return outgoing;
}

void wire_send(struct wire *wire, const struct packet *packet, const void *payload)
{
	struct outgoing *outgoing = queue(wire, packet);

	if (payload)
		memcpy(outgoing->payload, payload, packet->size);
	wire_flush(wire);
}

void wire_send_read(struct wire *wire, const struct packet *request)
{
	struct outgoing *outgoing = queue(wire, request);

	outgoing->packet.type = PACKET_RESPONSE;
	outgoing->is_read = true;
	wire_flush(wire);
}

/* Returns false if the socket is full. A packet for a peer that has gone is simply lost. */
static bool transmit(struct wire *wire, struct packet *packet, void *payload)
{
	struct iovec parts[] = { { packet, sizeof(*packet) }, { payload, packet->size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };

	if (wire->cut || card.crashed || card.port_down || wire->fd < 0)
		return true;
	return sendmsg(wire->fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

/* The key is checked for each packet, as the region may go at any time. */
static bool transmit_read(struct wire *wire, struct packet *packet)
{
	do {
		void *memory = NULL;

		if (!wire->qp || !qp_works(wire->qp))
			return true;
		packet->size = (uint32_t)MIN(packet->length - packet->offset, MAX_PAYLOAD);
		if (packet->size)
			memory = memory_find(wire->qp->pub.pd, packet->rkey,
					     packet->addr + packet->offset, packet->size,
					     IBV_ACCESS_REMOTE_READ);
		if (packet->size && !memory) {
			responder_refuse(wire->qp, packet, IBV_WC_REM_ACCESS_ERR);
			return true;
		}
		if (!transmit(wire, packet, memory))
			return false;
		packet->offset += packet->size;
	} while (packet->offset < packet->length);
	return true;
}

bool wire_flush(struct wire *wire)
{
	static bool flushing;
	struct outgoing *first;

	/* A refusal in transmit_read() queues its packet, which the loop below then sends. */
	if (flushing)
		return false;
	flushing = true;
	/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot follow TAILQ_REMOVE() */
	while ((first = TAILQ_FIRST(&wire->out)) &&
	       (first->is_read ? transmit_read(wire, &first->packet)
			       : transmit(wire, &first->packet, first->payload)))
		drop_first(wire);
	/* NOLINTEND(clang-analyzer-unix.Malloc) */
	flushing = false;
	if (wire->blocked != (first != NULL) && wire->fd >= 0) {
		wire->blocked = first;
		thread_watch(wire, EPOLL_CTL_MOD);
	}
	return !first;
}

bool wire_receive(struct wire *wire, struct packet *packet, void *payload)
{
	struct iovec parts[] = { { packet, sizeof(*packet) }, { payload, MAX_PAYLOAD } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	ssize_t size;

	if (wire->fd < 0)
		return false;
	/* ECONNRESET comes once, ahead of the packets that are still to be read. */
	size = recvmsg(wire->fd, &message, MSG_DONTWAIT);
	if (size < 0)
		return false;
	if (!size) {
		hang_up(wire);
		*packet = (struct packet){ .type = PACKET_EOF };
	}
	return true;
}
