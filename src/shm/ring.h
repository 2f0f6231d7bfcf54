/* SPDX-License-Identifier: MIT */
/*
 * The carrier of shared memory: this side's end of two rings, and the socket that is their bell.
 *
 * The peer may change any shared byte at any time. So each position is kept here, a shared word is
 * read once and then checked, and bytes are copied out before anything looks at them. Rings that
 * make no sense fail with EPROTO. One thread may be reading while another is writing.
 */
#ifndef VAHANA_SHM_RING_H
#define VAHANA_SHM_RING_H

#include "layout.h"
#include "provider/carrier.h"
#include "tuner.h"

/* A place in a chain of blocks. */
struct cursor {
	struct ring_control *control;
	uint8_t *header; /* of the next record */
	uint8_t *end; /* of its block */
	uint32_t jumps;
};

struct ring_reader {
	struct cursor at;
	const uint8_t *bytes; /* what is left of the current record */
	uint32_t left;
	uint32_t taken;
	bool has_jumped; /* since the last record */
};

struct ring_writer {
	struct cursor at;
	uint64_t free; /* a bit for each block */
	uint32_t followed; /* the reader's count of jumps, at the last look */
	uint8_t block; /* the current one */
	uint8_t left_behind[RING_BLOCKS]; /* the block of each jump that is yet to be followed */
	bool has_pages;
	struct tuner tuner;

	/* These are for threads other than the one that writes. */
	_Atomic uint64_t written;
	atomic_bool full;
	atomic_uint retry_at; /* while it is full, a value of followed that makes it worth a try */
	uint64_t taken; /* how many of the bytes the reader had at the last look */
};

struct ring {
	struct carrier carrier;
	struct shared *shared;
	enum ring_side side;
	int bell; /* the connection's socket, which the ring does not own */
	atomic_bool hung_up; /* the peer has closed that */
	_Alignas(CACHE_LINE) struct ring_reader in;
	_Alignas(CACHE_LINE) struct ring_writer out;
};

static inline struct ring *ring_of(struct carrier *carrier)
{
	return container_of(carrier, struct ring, carrier);
}

static inline atomic_uint *cursor_header(const struct cursor *cursor)
{
	return (atomic_uint *)cursor->header;
}

/* Return the size of the largest record that fits in the rest of the block. */
static inline uint32_t cursor_room(const struct cursor *cursor)
{
	uint32_t space = (uint32_t)(cursor->end - cursor->header);

	return space > RECORD_OVERHEAD ? space - RECORD_OVERHEAD : 0;
}

static inline void cursor_jump(struct cursor *cursor, uint8_t *block)
{
	cursor->header = block;
	cursor->end = block + RING_BLOCK_SIZE;
	cursor->jumps++;
}

static inline bool count_has_reached(uint32_t count, uint32_t mark)
{
	return (int32_t)(count - mark) >= 0;
}

/*
 * With both ends in one process, the memory is at two addresses, and ThreadSanitizer cannot see
 * that a record orders its writer before its reader. So there, and only there, both pass this word
 * too.
 */
extern atomic_uint ring_order[2];

static inline void ring_show_order(enum ring_side writer, memory_order order)
{
#ifdef __SANITIZE_THREAD__
	atomic_fetch_add_explicit(&ring_order[writer], 0, order);
#endif
}

/* ThreadSanitizer does not support fences. On x86, an atomic addition has the same effect. */
static inline void ring_fence(void)
{
#ifdef __SANITIZE_THREAD__
	atomic_fetch_add(&(atomic_uint){ 0 }, 0);
#else
	atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* bell.c. Wake the peer, if it has asked for that by @flag. */
void ring_bell(struct ring *ring, atomic_uint *flag);
/* Read and drop the peer's wake-up bytes. Returns false once the peer has hung up. */
bool ring_answer_bell(struct ring *ring);

/* reader.c */
ssize_t ring_read(struct carrier *carrier, struct iovec *iov, int count, enum copier copier);
/* The same without a copy: return the next bytes, which the peer can still change; or NULL. */
const uint8_t *ring_peek(struct ring *ring, uint32_t *size);

static inline void ring_consume(struct ring *ring, uint32_t size)
{
	struct ring_reader *in = &ring->in;

	in->bytes += size;
	in->left -= size;
	in->taken += size;
	atomic_store_explicit(&in->at.control->taken, in->taken, memory_order_release);
}

/* Throw away what has arrived. */
void ring_discard(struct ring *ring);

static inline bool ring_has_input(const struct ring *ring)
{
	const struct cursor *at = &ring->in.at;

	/* Most records go on into the next cache line, which would otherwise be a second wait. */
	__builtin_prefetch(at->header + RECORD_ALIGNMENT);
	return ring->in.left || atomic_load(cursor_header(at));
}

/* Say whether the next record is to ring the bell. After true, look for input once more. */
static inline void ring_want_bell(struct ring *ring, bool wanted)
{
	ring->in.at.control->reader_sleeps = wanted;
}

/* writer.c. A ring that has been found full rings the bell when it is half empty. */
ssize_t ring_write(struct carrier *carrier, struct iovec *iov, int count, enum copier copier);
/* The same in place: return where a record of @least to *@room bytes can go, or NULL if nowhere. */
uint8_t *ring_reserve(struct ring *ring, uint32_t least, uint32_t *room);
void ring_commit(struct ring *ring, uint32_t size);
size_t ring_room(struct carrier *carrier, size_t least);
unsigned int ring_unacknowledged(struct carrier *carrier);
/* Give back the outbound ring's pages. Returns false if the peer has yet to read some of them. */
bool ring_trim(struct ring *ring);

/* A record is about to be written, so begin to take its cache lines from the reader. */
static inline void ring_prepare(const struct ring *ring)
{
	prefetch_for_write(ring->out.at.header);
	prefetch_for_write(ring->out.at.header + RECORD_ALIGNMENT);
}

/* Return whether the ring was full, and is not worth another try yet. Any thread may ask. */
static inline bool ring_awaits_room(const struct ring *ring)
{
	const struct ring_writer *out = &ring->out;

	return out->full && !count_has_reached(out->at.control->followed, out->retry_at);
}

/* Return true once, when that wait is over. */
static inline bool ring_has_emptied(struct ring *ring)
{
	return ring->out.full && !ring_awaits_room(ring) && atomic_exchange(&ring->out.full, false);
}

/* ring.c. Map the shared memory @fd, which the caller still has to close. */
int ring_new(int fd, enum ring_side side, int bell, struct ring **out);
/* Free *@ring, if there is one, and clear the pointer. The peer can still read what it holds. */
void ring_free(struct ring **ring);

#endif
