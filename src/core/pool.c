/* SPDX-License-Identifier: MIT */
/* Pools of registered buffers. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vahana.h>

#include "base/lock.h"

struct buffer {
	msk_data_t data; /* the caller may change all of it while the buffer is out of the pool */
	struct buffer *next_free;
	bool out;
};

struct msk_pool {
	struct ibv_mr *mr;
	size_t count, stride;
	uint32_t size;

	struct lock lock;
	struct buffer *free; /* the last one returned comes first, since it may still be cached */
	size_t out;
	struct buffer buffers[];
};

/* A pool has its own pages, so pinning them or keeping them from a fork affects nothing else. */
static struct ibv_mr *map_region(msk_trans_t *trans, size_t size, int access)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;
	int err;

	if (memory == MAP_FAILED)
		return NULL;
	mr = msk_reg_mr(trans, memory, size, access);
	if (mr)
		return mr;
	err = last_error();
	munmap(memory, size);
	return null_with_errno(err);
}

PUBLIC msk_pool_t *msk_pool_new(msk_trans_t *trans, size_t count, uint32_t size, int access)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE), stride = (size + page - 1) / page * page,
	       total;
	struct msk_pool *pool;
	int err;

	if (!count || !stride)
		return null_with_errno(EINVAL);
	if (__builtin_mul_overflow(count, stride, &total))
		return null_with_errno(ENOMEM);
	pool = calloc(1, sizeof(*pool) + count * sizeof(struct buffer));
	if (!pool)
		return null_with_errno(ENOMEM);
	pool->mr = map_region(trans, total, access);
	if (!pool->mr) {
		err = last_error();
		free(pool);
		return null_with_errno(err);
	}
	pool->count = count;
	pool->stride = stride;
	pool->size = size;
	pool->free = pool->buffers;
	for (size_t i = 1; i < count; i++)
		pool->buffers[i - 1].next_free = &pool->buffers[i];
	return pool;
}

PUBLIC msk_data_t *msk_pool_get(msk_pool_t *pool)
{
	struct buffer *buffer;

	if (!pool)
		return null_with_errno(EINVAL);
	lock(&pool->lock);
	buffer = pool->free;
	if (buffer) {
		pool->free = buffer->next_free;
		pool->out++;
		buffer->out = true;
	}
	unlock(&pool->lock);
	if (!buffer)
		return null_with_errno(ENOBUFS);
	buffer->data = (msk_data_t){
		.max_size = pool->size,
		.data = (uint8_t *)pool->mr->addr + (size_t)(buffer - pool->buffers) * pool->stride,
		.mr = pool->mr,
	};
	return &buffer->data;
}

static bool is_member(const struct msk_pool *pool, const msk_data_t *data)
{
	uintptr_t offset = (uintptr_t)data - (uintptr_t)pool->buffers;

	return offset < pool->count * sizeof(struct buffer) && offset % sizeof(struct buffer) == 0;
}

PUBLIC int msk_pool_put(msk_pool_t *pool, msk_data_t *data)
{
	struct buffer *buffer = (struct buffer *)data;
	bool was_out;

	if (!pool || !data || !is_member(pool, data))
		return EINVAL;
	lock(&pool->lock);
	was_out = buffer->out;
	if (was_out) {
		buffer->out = false;
		buffer->next_free = pool->free;
		pool->free = buffer;
		pool->out--;
	}
	unlock(&pool->lock);
	return was_out ? 0 : EINVAL;
}

PUBLIC int msk_pool_destroy(msk_pool_t **poolp)
{
	struct msk_pool *pool = poolp ? *poolp : NULL;
	void *memory;
	bool busy;

	if (!pool)
		return 0;
	lock(&pool->lock);
	busy = pool->out;
	unlock(&pool->lock);
	if (busy)
		return EBUSY;
	memory = pool->mr->addr;
	msk_dereg_mr(pool->mr);
	munmap(memory, pool->count * pool->stride);
	free(pool);
	*poolp = NULL;
	return 0;
}
