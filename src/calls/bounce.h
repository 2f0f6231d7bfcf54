/* SPDX-License-Identifier: MIT */
/*
 * Registered memory through which unregistered payloads are copied. It is lent in runs of units,
 * so that it holds many small pieces or a few large ones. Its owner serialises the calls.
 */
#ifndef VAHANA_CALLS_BOUNCE_H
#define VAHANA_CALLS_BOUNCE_H

#include <vahana.h>

#define BOUNCE_UNIT ((size_t)32 * 1024)
#define BOUNCE_MAX_UNITS 64

/* A zeroed one has no units. */
struct bounce {
	msk_pool_t *pool;
	msk_data_t *buffer;
	uint64_t free; /* a bit for each unit */
	size_t locked; /* how much of the process's budget it has */
};

/* Get up to @units in the domain of @trans: fewer, or none, if locked memory is short. */
void bounce_open(struct bounce *bounce, msk_trans_t *trans, unsigned int units, int access);
void bounce_close(struct bounce *bounce);

/* Take the first free units, as many as lie together up to @wanted, and return their bits. */
uint64_t bounce_get(struct bounce *bounce, unsigned int wanted);

static inline void bounce_put(struct bounce *bounce, uint64_t units)
{
	bounce->free |= units;
}

static inline uint8_t *bounce_address(const struct bounce *bounce, uint64_t units)
{
	return bounce->buffer->data + (size_t)__builtin_ctzll(units) * BOUNCE_UNIT;
}

#endif
