/* SPDX-License-Identifier: MIT */
/* The CPU's copies into and out of a ring, for which memcpy() is too slow once they are long. */
#ifndef VAHANA_SHM_BULK_H
#define VAHANA_SHM_BULK_H

#include <string.h>

#include "base/util.h"

#define BULK_STEP 32
#define BULK_INLINE_SIZE 256

void bulk_copy_any(uint8_t *to, const uint8_t *from, size_t size);

/* Copy through the caches. Sizes that are common for a short message need no call. */
static ALWAYS_INLINE void bulk_copy(uint8_t *to, const uint8_t *from, size_t size)
{
	if (size < BULK_STEP || size > BULK_INLINE_SIZE) {
		bulk_copy_any(to, from, size);
		return;
	}
	for (size_t at = 0; at < size - BULK_STEP; at += BULK_STEP)
		memcpy(to + at, from + at, BULK_STEP);
	memcpy(to + size - BULK_STEP, from + size - BULK_STEP, BULK_STEP);
}

/* The kernel copies a page at a time, and would wait for the memory at the start of each. */
static inline void bulk_prefetch(const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += CACHE_LINE)
		__builtin_prefetch(bytes + at, 0, 2);
}

/* Copy past the caches, where the CPU can. */
void bulk_stream(uint8_t *to, const uint8_t *from, size_t size);

#endif
