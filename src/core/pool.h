/* SPDX-License-Identifier: MIT */
/* What the rest of the core needs to know of a pool: where its buffers begin and end. */
#ifndef VAHANA_CORE_POOL_H
#define VAHANA_CORE_POOL_H

#include <infiniband/verbs.h>

#include "base/util.h"

/* A pool's buffers point at a marked copy of its region, so a post knows them without a search. */
struct pool_region {
	struct ibv_mr copy;
	struct ibv_mr *original;
	size_t stride; /* from one buffer to the next */
	uint32_t capacity; /* of each */
};

/*
 * No device gives a region a handle with the top bit set. The rest comes from the copy's address,
 * so the mark does not hold for a further copy, which a program may make without what follows it.
 */
static inline uint32_t pool_mark(const struct ibv_mr *copy)
{
	return (uint32_t)((uintptr_t)copy >> 1) | UINT32_C(1) << 31;
}

/* Return the pool's region that @mr is part of, or NULL for a region of the application's. */
static inline const struct pool_region *pool_region_of(const struct ibv_mr *mr)
{
	if (likely(!(mr->handle >> 31)) || mr->handle != pool_mark(mr))
		return NULL;
	return (const struct pool_region *)mr;
}

#endif
