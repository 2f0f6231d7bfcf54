/* SPDX-License-Identifier: MIT */
#include "rogue.h"
#include "base/worker.h"

/* The mailbox's code is compiled again here, without the workers' that would bring this. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
	return pthread_create(thread, NULL, run, arg);
}

struct ends ends_of(int fd, enum ring_side side)
{
	socklen_t size = sizeof(sockaddr_union_t);
	sockaddr_union_t own, peer;

	assert_ok(getsockname(fd, &own.sa, &size));
	assert_ok(getpeername(fd, &peer.sa, &size));
	return side == SIDE_CLIENT ? (struct ends){ own, peer } : (struct ends){ peer, own };
}

/* The numbers are spelt out, since they are a wire format that must never change. */
struct rogue rogue_begin(struct end *listener)
{
	static const char request[] = "MPA ID Req Frame\x1c\2\0\4\x80\x80\x80\x80";
	struct rogue rogue = { .raw = raw_dial(listener) };
	struct ends ends = ends_of(rogue.raw->fd, SIDE_CLIENT);
	int box;

	assert_ok(mailbox_open(&ends.client, &ends.server, &box));
	owned_descriptor(box);
	raw_bytes(rogue.raw, request, sizeof(request) - 1);
	rogue.end = accept_child(listener);
	assert_ok(msk_finalize_accept(rogue.end->t));
	raw_read_mpa(rogue.raw, true);
	assert_int_equal(rogue.raw->payload[16], 0x13);
	assert_ok(mailbox_take(box, (const struct ticket *)rogue.raw->peer.ticket, &rogue.memory));
	assert_ok(
		ring_new(owned_descriptor(rogue.memory), SIDE_CLIENT, rogue.raw->fd, &rogue.ring));
	return rogue;
}

void rogue_confirm(struct rogue *rogue, bool taken)
{
	raw_frame(rogue->raw,
		  (struct segment){ RDMAP_WRITE, true, 0, { 1 }, taken ? 0xfffffffffffffffe : 0 },
		  NULL);
}

struct rogue rogue_new(const msk_trans_attr_t *attr)
{
	struct rogue rogue = rogue_begin(listen_with(attr));

	rogue_confirm(&rogue, true);
	return rogue;
}

void rogue_frame(struct rogue *rogue, struct segment seg, const void *payload)
{
	static uint8_t frame[MAX_FRAME_SIZE];
	size_t size = frame_encode(frame, &seg, payload, false);

	assert_int_equal(carrier_write(&rogue->ring->carrier, frame, size), size);
}

void rogue_message(struct rogue *rogue, const void *payload, uint32_t size)
{
	rogue_frame(rogue, (struct segment){ RDMAP_SEND, true, size, { ++rogue->sends }, 0 },
		    payload);
}

void rogue_header(struct rogue *rogue, uint32_t header)
{
	*cursor_header(&rogue->ring->out.at) = header;
	raw_bytes(rogue->raw, "", 1);
}
