/* SPDX-License-Identifier: MIT */
/* Pools of registered buffers. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vahana.h>

#include "base/error.h"
#include "base/lock.h"
#include "pool.h"

/* On most hosts this keeps a device that fills one buffer off the cache lines of the next. */
#define PACKED_ALIGNMENT 64

struct buffer {
	msk_data_t data; /* the caller may change all of it while the buffer is out of the pool */
	struct buffer *next_free;
	bool out;
};

struct msk_pool {
	struct pool_region region;
	size_t count;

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
		return error_null(trans, last_error(), "cannot map %zu bytes for a pool: %s", size,
				  strerror(errno));
	mr = msk_reg_mr(trans, memory, size, access);
	if (mr)
		return mr;
	err = last_error();
	munmap(memory, size);
	return null_with_errno(err);
}

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* Round *@size up to a multiple of @unit. Returns false if the result would be too large. */
static bool round_up(size_t *size, size_t unit)
{
	return !__builtin_add_overflow(*size, (unit - *size % unit) % unit, size);
}

/* Each buffer begins at a multiple of @alignment. */
static msk_pool_t *pool_new(msk_trans_t *trans, size_t count, uint32_t size, int access,
			    size_t alignment)
{
	size_t stride = size, total;
	struct msk_pool *pool;
	struct ibv_mr *mr;
	int err;

	if (!count || !size)
		return error_null(
			trans, EINVAL,
			"cannot make a pool of %zu buffers of %u bytes: it would be empty", count,
			size);
	if (!round_up(&stride, alignment) || __builtin_mul_overflow(count, stride, &total) ||
	    !round_up(&total, page_size()) || count > PTRDIFF_MAX / sizeof(struct buffer))
		return error_null(
			trans, ENOMEM,
			"cannot make a pool of %zu buffers of %u bytes: no address space is that large",
			count, size);
	pool = calloc(1, sizeof(*pool) + count * sizeof(struct buffer));
	if (!pool)
		return error_null(trans, ENOMEM, "cannot make a pool of %zu buffers: out of memory",
				  count);
	mr = map_region(trans, total, access);
	if (!mr) {
		err = last_error();
		free(pool);
		return null_with_errno(err);
	}
	pool->count = count;
	pool->region = (struct pool_region){ *mr, mr, stride, size };
	pool->region.copy.handle = pool_mark(&pool->region.copy);
	pool->free = pool->buffers;
	for (size_t i = 1; i < count; i++)
		pool->buffers[i - 1].next_free = &pool->buffers[i];
	return pool;
}

PUBLIC msk_pool_t *msk_pool_new(msk_trans_t *trans, size_t count, uint32_t size, int access)
{
	return pool_new(trans, count, size, access, page_size());
}

PUBLIC msk_pool_t *msk_pool_new_packed(msk_trans_t *trans, size_t count, uint32_t size, int access)
{
	return pool_new(trans, count, size, access, PACKED_ALIGNMENT);
}

PUBLIC msk_data_t *msk_pool_get(msk_pool_t *pool)
{
	struct buffer *buffer;

	if (!pool)
		return error_null(NULL, EINVAL, "cannot get a buffer: the pool is NULL");
	lock(&pool->lock);
	buffer = pool->free;
	if (buffer) {
		pool->free = buffer->next_free;
		pool->out++;
		buffer->out = true;
	}
	unlock(&pool->lock);
	if (!buffer)
		return null_with_errno(
			error_routine(ENOBUFS, "cannot get a buffer: all are taken"));
	buffer->data = (msk_data_t){
		.max_size = pool->region.capacity,
		.data = (uint8_t *)pool->region.copy.addr +
			(size_t)(buffer - pool->buffers) * pool->region.stride,
		.mr = &pool->region.copy,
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

	if (!pool || !data)
		return error_set(NULL, EINVAL, "cannot put a buffer back: %s is NULL",
				 pool ? "data" : "the pool");
	if (!is_member(pool, data))
		return error_set(NULL, EINVAL, "cannot put buffer %p back: it is not of this pool",
				 (void *)data);
	lock(&pool->lock);
	was_out = buffer->out;
	if (was_out) {
		buffer->out = false;
		buffer->next_free = pool->free;
		pool->free = buffer;
		pool->out--;
	}
	unlock(&pool->lock);
	if (!was_out)
		return error_set(NULL, EINVAL,
				 "cannot put buffer %p back: it is in the pool already",
				 (void *)data);
	return 0;
}

PUBLIC int msk_pool_destroy(msk_pool_t **poolp)
{
	struct msk_pool *pool = poolp ? *poolp : NULL;
	size_t out;

	if (!pool)
		return 0;
	lock(&pool->lock);
	out = pool->out;
	unlock(&pool->lock);
	if (out)
		return error_set(NULL, EBUSY,
				 "cannot destroy the pool: %zu of its %zu buffers are taken", out,
				 pool->count);
	msk_dereg_mr(pool->region.original);
	munmap(pool->region.copy.addr, pool->region.copy.length);
	free(pool);
	*poolp = NULL;
	return 0;
}
