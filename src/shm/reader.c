/* SPDX-License-Identifier: MIT */
/* Following the inbound ring's records. */
#include "base/copy.h"
#include "bulk.h"
#include "ring.h"
#include "vector.h"

/* The peer can write for ever, so one call discards no more records than a ring holds. */
#define MAX_DISCARDS (RING_SIZE / RECORD_ALIGNMENT)

/* No writer leaves a block empty, and a chain of jumps could be a circle. */
static NOINLINE int follow_jump(struct ring *ring, uint32_t block)
{
	struct cursor *at = &ring->in.at;

	if (block >= RING_BLOCKS || ring->in.has_jumped)
		return EPROTO;
	cursor_jump(at, shared_block(ring->shared, !ring->side, block));
	ring->in.has_jumped = true;
	at->control->followed = at->jumps;
	if (at->control->writer_waits && count_has_reached(at->jumps, at->control->wake_writer_at))
		ring_bell(ring, &at->control->writer_waits);
	return 0;
}

/* Make the next record the current one. Returns EAGAIN if there is none. */
static inline int next_record(struct ring *ring)
{
	struct ring_reader *in = &ring->in;
	uint32_t header;

	while (unlikely((header = *cursor_header(&in->at)) & RECORD_JUMP))
		if (follow_jump(ring, header & ~RECORD_JUMP))
			return EPROTO;
	if (!header)
		return EAGAIN;
	if (unlikely(header > cursor_room(&in->at)))
		return EPROTO;
	ring_show_order(!ring->side, memory_order_acquire);
	in->bytes = in->at.header + RECORD_HEADER_SIZE;
	in->left = header;
	in->at.header += record_span(header);
	in->has_jumped = false;
	return 0;
}

const uint8_t *ring_peek(struct ring *ring, uint32_t *size)
{
	if (!ring->in.left && next_record(ring))
		return NULL;
	*size = ring->in.left;
	return ring->in.bytes;
}

static int copy_out(const struct part *part, const uint8_t *from, enum copier copier)
{
	if (copier == BY_KERNEL) {
		bulk_prefetch(from, part->size);
		return copy_to_program(part->pieces, part->count, from, part->size);
	}
	for (int i = 0; i < part->count; from += part->pieces[i++].iov_len)
		bulk_copy(part->pieces[i].iov_base, from, part->pieces[i].iov_len);
	return 0;
}

ssize_t ring_read(struct carrier *carrier, struct iovec *iov, int count, enum copier copier)
{
	struct vector vector = { iov, iov + count, 0 };
	struct ring *ring = ring_of(carrier);
	struct ring_reader *in = &ring->in;
	bool hung_up = ring->hung_up;
	struct part part;
	ssize_t got = 0;
	int err = 0;

	while (vector.next < vector.end && (in->left || !(err = next_record(ring)))) {
		/* A record ends with a frame, so this keeps half frames out of a lone buffer. */
		if (got && count == 1 && in->left > iov->iov_len - (size_t)got)
			break;
		vector_take(&vector, in->left, &part);
		err = copy_out(&part, in->bytes, copier);
		if (unlikely(err))
			break;
		ring_consume(ring, part.size);
		got += part.size;
	}
	if (got || (err == EAGAIN && hung_up))
		return got;
	errno = err;
	return -1;
}

void ring_discard(struct ring *ring)
{
	for (size_t i = 0; i < MAX_DISCARDS && (ring->in.left || !next_record(ring)); i++)
		ring_consume(ring, ring->in.left);
}
