/* SPDX-License-Identifier: MIT */
/*
 * The memory that two ends of a connection share. This is a wire format: both ends are on one host,
 * so it has that host's byte order, but they may differ in their version and their word size.
 *
 * Each direction is a ring of records in a chain of blocks. A record is a 32-bit header and that
 * many bytes, and begins on a cache line. The reader polls the place of the next header, which is
 * 0 until the record is whole; so a short message brings its own announcement. A jump is a header
 * that names the block in which the records go on. The writer always takes the first free block,
 * so a ring whose reader keeps up stays in two of them, and the rest never gets any pages.
 */
#ifndef VAHANA_SHM_LAYOUT_H
#define VAHANA_SHM_LAYOUT_H

#include "base/util.h"

#define RING_BLOCK_SIZE 65536
/* A ring takes as much as a socket's buffer, since programs may count on that without knowing. */
#define RING_BLOCKS 64
#define RING_SIZE ((size_t)RING_BLOCKS * RING_BLOCK_SIZE)

#define RECORD_ALIGNMENT 64
#define RECORD_HEADER_SIZE 4
#define RECORD_JUMP 0x80000000U /* the other bits are the number of a block */
/* A record leaves room in its block for the next header. */
#define RECORD_OVERHEAD (RECORD_HEADER_SIZE + RECORD_ALIGNMENT)

/* CPUs fetch cache lines in pairs, so words that different sides write are kept this far apart. */
#define CONTROL_GAP 128

/* The counters wrap round. A side sets its own flag, and the other clears it to ring the bell. */
struct ring_control {
	_Alignas(CONTROL_GAP) atomic_uint taken; /* bytes that the reader has had */
	atomic_uint followed; /* jumps that it has followed */

	_Alignas(CONTROL_GAP) atomic_uint reader_sleeps;
	atomic_uint writer_waits;
	atomic_uint wake_writer_at; /* a value of followed */

	/* The chain begins here, so a connection that says little needs only this one page. */
	_Alignas(CONTROL_GAP) uint8_t first_block[2048 - 2 * CONTROL_GAP];
};

enum ring_side {
	SIDE_CLIENT,
	SIDE_SERVER
};

/*
 * The blocks are numbered outwards from the middle, so that those in common use share a page table.
 * Both rings are whole pages, of any size up to a block's.
 */
struct shared {
	uint8_t client_blocks[RING_BLOCKS][RING_BLOCK_SIZE];
	union {
		struct ring_control control[2]; /* by the side that writes the records */
		uint8_t middle[RING_BLOCK_SIZE];
	};
	uint8_t server_blocks[RING_BLOCKS][RING_BLOCK_SIZE];
};

static inline uint8_t *shared_block(struct shared *shared, enum ring_side writer, uint32_t number)
{
	return writer == SIDE_SERVER ? shared->server_blocks[number]
				     : shared->client_blocks[RING_BLOCKS - 1 - number];
}

/* Return how far the next header is from that of a record of @size bytes. */
static inline uint32_t record_span(uint32_t size)
{
	return (RECORD_HEADER_SIZE + size + RECORD_ALIGNMENT - 1) & -RECORD_ALIGNMENT;
}

#endif
