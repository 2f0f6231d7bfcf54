/* SPDX-License-Identifier: MIT */
/* What the rest of the core needs to know of a pool: where its buffers begin and end. */
#ifndef VAHANA_CORE_POOL_H
#define VAHANA_CORE_POOL_H

#include <infiniband/verbs.h>

#include "base/util.h"

/* No device gives a region this handle. */
#define POOL_HANDLE UINT32_MAX

/* A pool's buffers point at a marked copy of its region, so a post knows them without a search. */
struct pool_region {
	struct ibv_mr copy;
	struct ibv_mr *original;
	size_t stride; /* from one buffer to the next */
	uint32_t capacity; /* of each */
};

/* Return the pool's region that @mr is part of, or NULL for a region of the application's. */
static inline const struct pool_region *pool_region_of(const struct ibv_mr *mr)
{
	return mr->handle == POOL_HANDLE ? (const struct pool_region *)mr : NULL;
}

#endif
