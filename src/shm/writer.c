/* SPDX-License-Identifier: MIT */
/* Adding records to the outbound ring. */
#include "base/clock.h"
#include "base/copy.h"
#include "bulk.h"
#include "memory.h"
#include "ring.h"
#include "vector.h"

/* A writer that polls goes on before the bell is due, so under load that never rings. */
#define RETRY_BLOCKS (RING_BLOCKS / 8)
#define WAKE_BLOCKS (RING_BLOCKS / 2)
/* From this size on, a copy is worth timing. */
#define LONG_PIECE 8192

/* Take back the blocks that the reader has left. Returns false if it claims the impossible. */
static bool reclaim(struct ring_writer *out)
{
	uint32_t followed = out->at.control->followed;

	if (unlikely(followed - out->followed > out->at.jumps - out->followed))
		return false;
	for (; out->followed != followed; out->followed++) {
		uint8_t block = out->left_behind[out->followed % RING_BLOCKS];

		if (block < RING_BLOCKS)
			out->free |= UINT64_C(1) << block;
	}
	return true;
}

static size_t known_room(const struct ring_writer *out)
{
	return cursor_room(&out->at) +
	       (size_t)__builtin_popcountll(out->free) * (RING_BLOCK_SIZE - RECORD_OVERHEAD);
}

static void ask_for_bell(struct ring_writer *out)
{
	out->retry_at = out->followed + RETRY_BLOCKS;
	out->at.control->wake_writer_at = out->followed + WAKE_BLOCKS;
	out->at.control->writer_waits = 1;
}

/* The second look finds what the reader has freed without seeing the request for the bell. */
static int make_room(struct ring *ring, size_t least)
{
	struct ring_writer *out = &ring->out;

	atomic_store_explicit(&out->full, false, memory_order_relaxed);
	for (int look = 0; look < 2; look++) {
		if (look)
			ask_for_bell(out);
		if (!reclaim(out))
			return EPROTO;
		if (known_room(out) >= least)
			return 0;
	}
	if (ring->hung_up)
		return EPIPE;
	out->full = true;
	return EAGAIN;
}

size_t ring_room(struct carrier *carrier, size_t least)
{
	struct ring *ring = ring_of(carrier);
	int err = known_room(&ring->out) < least || ring->out.full ? make_room(ring, least) : 0;

	if (likely(!err))
		return known_room(&ring->out);
	errno = err;
	return 0;
}

/* The reader may go on to @next as soon as it sees @header, and must find nothing there. */
static inline void publish(struct ring *ring, uint32_t header, uint8_t *next)
{
	struct cursor *at = &ring->out.at;

	ring_show_order(ring->side, memory_order_release);
	atomic_store_explicit((atomic_uint *)next, 0, memory_order_relaxed);
	atomic_store_explicit(cursor_header(at), header, memory_order_release);
	/* A sequentially consistent store would do too, but on x86 the reader sees that later. */
	ring_fence();
	if (unlikely(at->control->reader_sleeps))
		ring_bell(ring, &at->control->reader_sleeps);
}

static NOINLINE int jump(struct ring *ring)
{
	struct ring_writer *out = &ring->out;
	int err = make_room(ring, cursor_room(&out->at) + 1);
	uint8_t *block;

	if (err)
		return err;
	out->left_behind[out->at.jumps % RING_BLOCKS] = out->block;
	out->block = (uint8_t)__builtin_ctzll(out->free);
	out->free &= out->free - 1;
	block = shared_block(ring->shared, ring->side, out->block);
	publish(ring, RECORD_JUMP | out->block, block);
	cursor_jump(&out->at, block);
	return 0;
}

uint8_t *ring_reserve(struct ring *ring, uint32_t least, uint32_t *room)
{
	struct cursor *at = &ring->out.at;

	if (unlikely(cursor_room(at) < least) && jump(ring))
		return NULL;
	*room = cursor_room(at);
	return at->header + RECORD_HEADER_SIZE;
}

void ring_commit(struct ring *ring, uint32_t size)
{
	struct ring_writer *out = &ring->out;
	uint8_t *next = out->at.header + record_span(size);

	atomic_store_explicit(&out->written, out->written + size, memory_order_relaxed);
	publish(ring, size, next);
	/* Records tend to keep their size, and the next one will have to clear this line. */
	prefetch_for_write(next + record_span(size));
	out->at.header = next;
	out->has_pages = out->block < RING_BLOCKS;
}

static void copy_long(struct tuner *tuner, uint8_t *to, const struct iovec *piece)
{
	uint64_t began = now_ns();

	if (tuner->streams)
		bulk_stream(to, piece->iov_base, piece->iov_len);
	else
		bulk_copy(to, piece->iov_base, piece->iov_len);
	tuner_note(tuner, (uint32_t)piece->iov_len, now_ns() - began);
}

static int copy_in(struct ring_writer *out, const struct part *part, enum copier copier)
{
	uint8_t *to = out->at.header + RECORD_HEADER_SIZE;

	if (copier == BY_KERNEL)
		return copy_from_program(to, part->pieces, part->count, part->size);
	for (const struct iovec *piece = part->pieces; piece < part->pieces + part->count;
	     piece++) {
		if (piece->iov_len >= LONG_PIECE)
			copy_long(&out->tuner, to, piece);
		else
			bulk_copy(to, piece->iov_base, piece->iov_len);
		to += piece->iov_len;
	}
	return 0;
}

ssize_t ring_write(struct carrier *carrier, struct iovec *iov, int count, enum copier copier)
{
	struct vector vector = { iov, iov + count, 0 };
	struct ring *ring = ring_of(carrier);
	struct cursor *at = &ring->out.at;
	ssize_t written = 0;
	struct part part;
	int err = 0;

	while (vector.next < vector.end && (cursor_room(at) || !(err = jump(ring)))) {
		vector_take(&vector, cursor_room(at), &part);
		err = copy_in(&ring->out, &part, copier);
		if (unlikely(err))
			break;
		ring_commit(ring, part.size);
		written += part.size;
	}
	if (written)
		return written;
	errno = err;
	return -1;
}

/* A count that goes back and forth would look like progress for ever, so only a rise counts. */
unsigned int ring_unacknowledged(struct carrier *carrier)
{
	struct ring_writer *out = &ring_of(carrier)->out;
	uint32_t taken = out->at.control->taken;
	uint64_t written = out->written;
	uint32_t behind = (uint32_t)written - taken;

	if (behind <= written - out->taken)
		out->taken = written - behind;
	return (unsigned int)min(written - out->taken, UINT32_MAX);
}

/* The reader is left looking at the next header, which is 0 before and after. */
bool ring_trim(struct ring *ring)
{
	if (ring_unacknowledged(&ring->carrier))
		return false;
	shared_trim(ring->shared, ring->side);
	ring->out.has_pages = false;
	return true;
}
