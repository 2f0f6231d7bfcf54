/* SPDX-License-Identifier: MIT */
#include <sys/resource.h>

#include "base/util.h"
#include "bounce.h"

/* The locked memory that all the bounce buffers of the process have. */
static atomic_size_t locked;

/*
 * Connections need locked memory too, and cannot do without it. So bounce buffers share half of the
 * limit, and each takes at most half of what is left of that, which leaves some for those to come.
 */
static size_t claim_budget(size_t wanted)
{
	size_t before = atomic_load(&locked), budget = SIZE_MAX, size;
	struct rlimit limit;

	if (!getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur < SIZE_MAX)
		budget = limit.rlim_cur / 2;
	do {
		size = before < budget ? min(wanted, (budget - before) / 2) : 0;
		size -= size % BOUNCE_UNIT;
	} while (!atomic_compare_exchange_weak(&locked, &before, before + size));
	return size;
}

static uint64_t low_bits(size_t count)
{
	return count < BOUNCE_MAX_UNITS ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

void bounce_open(struct bounce *bounce, msk_trans_t *trans, unsigned int units, int access)
{
	size_t size = units * BOUNCE_UNIT;

	/* Only a device pins pages. */
	if (msk_getpd(trans)->pd)
		size = bounce->locked = claim_budget(size);
	bounce->pool = size ? msk_pool_new(trans, 1, size, access) : NULL;
	if (!bounce->pool) {
		bounce_close(bounce);
		return;
	}
	bounce->buffer = msk_pool_get(bounce->pool);
	bounce->free = low_bits(size / BOUNCE_UNIT);
}

void bounce_close(struct bounce *bounce)
{
	if (bounce->buffer)
		msk_pool_put(bounce->pool, bounce->buffer);
	msk_pool_destroy(&bounce->pool);
	atomic_fetch_sub(&locked, bounce->locked);
	*bounce = (struct bounce){ 0 };
}

uint64_t bounce_get(struct bounce *bounce, unsigned int wanted)
{
	uint64_t first = bounce->free & -bounce->free;
	/* The addition carries through the first run of free units, and so clears just those. */
	uint64_t run = bounce->free & ~(bounce->free + first);

	if (run)
		run &= low_bits(wanted) << __builtin_ctzll(run);
	bounce->free &= ~run;
	return run;
}
