/* SPDX-License-Identifier: MIT */
/* The stand-in's regions and pools. Each buffer is a block of its own, which ASan guards. */
#include "standin.h"

#define MOST_REGIONS 1024

struct region {
	struct ibv_mr mr;
	int access;
};

struct msk_pool {
	size_t count, taken, returned;
	msk_data_t buffers[];
};

/* A key is an index here. */
static struct region *regions[MOST_REGIONS];

struct msk_pd *msk_getpd(msk_trans_t *trans)
{
	static struct msk_pd domain;

	return &domain;
}

static struct ibv_mr *region_new(void *address, size_t size, int access)
{
	uint32_t key = 0;

	check(!(access & ~world.allowed_access));
	while (regions[key])
		check(++key < MOST_REGIONS);
	regions[key] = malloc(sizeof(*regions[key]));
	*regions[key] = (struct region){ { .addr = address, .length = size, .rkey = key }, access };
	world.regions++;
	return &regions[key]->mr;
}

struct ibv_mr *msk_reg_mr(msk_trans_t *trans, void *memaddr, size_t size, int access)
{
	return world_fails() ? NULL : region_new(memaddr, size, access);
}

int msk_dereg_mr(struct ibv_mr *mr)
{
	regions[mr->rkey] = NULL;
	world.regions--;
	free(mr);
	return 0;
}

void check_region(uint32_t key, uint64_t address, size_t size, int access)
{
	const struct region *region = key < MOST_REGIONS ? regions[key] : NULL;

	check(region && (region->access & access) == access && size <= region->mr.length);
	check(address - (uintptr_t)region->mr.addr <= region->mr.length - size);
}

msk_pool_t *msk_pool_new(msk_trans_t *trans, size_t count, uint32_t size, int access)
{
	msk_pool_t *pool;

	if (world_fails())
		return NULL;
	pool = calloc(1, sizeof(*pool) + count * sizeof(*pool->buffers));
	pool->count = count;
	for (size_t i = 0; i < count; i++) {
		uint8_t *bytes = malloc(size);

		pool->buffers[i] =
			(msk_data_t){ size, 0, bytes, NULL, region_new(bytes, size, access) };
	}
	return pool;
}

msk_pool_t *msk_pool_new_packed(msk_trans_t *trans, size_t count, uint32_t size, int access)
{
	return msk_pool_new(trans, count, size, access);
}

msk_data_t *msk_pool_get(msk_pool_t *pool)
{
	check(pool->taken < pool->count);
	return &pool->buffers[pool->taken++];
}

int msk_pool_put(msk_pool_t *pool, msk_data_t *data)
{
	pool->returned++;
	return 0;
}

int msk_pool_destroy(msk_pool_t **pool)
{
	if (!*pool)
		return 0;
	check((*pool)->returned == (*pool)->taken);
	for (size_t i = 0; i < (*pool)->count; i++) {
		msk_dereg_mr((*pool)->buffers[i].mr);
		free((*pool)->buffers[i].data);
	}
	free(*pool);
	*pool = NULL;
	return 0;
}

void msk_rloc_encode(const msk_rloc_t *rloc, uint8_t bytes[MSK_RLOC_SIZE])
{
	grant_rec(0, (struct place){ rloc->raddr, rloc->rkey, rloc->size }, bytes);
}

void msk_rloc_decode(msk_rloc_t *rloc, const uint8_t bytes[MSK_RLOC_SIZE])
{
	struct place place = place_of((struct rec){ .body = bytes });

	*rloc = (msk_rloc_t){ place.address, place.key, place.length };
}
