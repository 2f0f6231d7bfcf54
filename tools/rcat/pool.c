/* SPDX-License-Identifier: MIT */
/* Allocating and registering a pool of equal buffers. */
#include "pool.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

/*
 * Each payload starts on a cache line, where the kernel copies fastest. Its header takes the end of
 * the cache line before.
 */
#define CACHE_LINE 64

/*
 * Use mmap() because malloc() may keep freed memory, and a server must shrink when its clients
 * leave.
 */
static int pool_map(struct pool *pool, size_t stride)
{
	if (__builtin_mul_overflow(stride, pool->count, &pool->size))
		return ENOMEM;
	pool->memory =
		mmap(NULL, pool->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return pool->memory == MAP_FAILED ? ENOMEM : 0;
}

int pool_create(struct pool **poolp, msk_trans_t *trans, unsigned int count, uint32_t payload)
{
	struct pool *pool = calloc(1, sizeof(*pool) + count * sizeof(*pool->blocks));
	size_t stride = CACHE_LINE + roundup((size_t)payload, CACHE_LINE);
	int err;

	if (pool)
		pool->count = count;
	if (!pool || pool_map(pool, stride)) {
		free(pool);
		return tool_perror(ENOMEM, "cannot make %u buffers of %u bytes", count, payload);
	}
	err = tool_register(trans, pool->memory, pool->size, IBV_ACCESS_LOCAL_WRITE, &pool->mr);
	if (err) {
		pool_destroy(pool);
		return err;
	}
	for (unsigned int i = 0; i < count; i++)
		pool->blocks[i].data = (msk_data_t){
			.data = (uint8_t *)pool->memory + i * stride + CACHE_LINE - HEADER_SIZE,
			.max_size = HEADER_SIZE + payload,
			.mr = pool->mr,
		};
	*poolp = pool;
	return 0;
}

void pool_destroy(struct pool *pool)
{
	if (!pool)
		return;
	if (pool->mr)
		msk_dereg_mr(pool->mr);
	munmap(pool->memory, pool->size);
	free(pool);
}
