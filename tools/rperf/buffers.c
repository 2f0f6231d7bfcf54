/* SPDX-License-Identifier: MIT */
/* Allocating a connection's buffers, and writing and checking the patterns of --verify. */
#include "buffers.h"
#include "common/message.h"
#include "common/transport.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

int buffers_alloc(struct buffers *b, const struct test *test, uint32_t count)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);

	b->size = test->size;
	b->stride = test->verify ? test->size : 0;
	b->total = roundup(b->stride * (count - 1) + (b->size ?: 1), page);
	b->memory = aligned_alloc(page, b->total);
	if (!b->memory)
		return tool_error(ENOMEM, "cannot allocate %zu MiB of buffers", b->total >> 20);
	/*
	 * Touch every page. Untouched pages would all map to the kernel's zero page, which stays in
	 * the cache and would flatter the result.
	 */
	memset(b->memory, 1, b->total);
	return 0;
}

int buffers_init(struct buffers *b, msk_trans_t *trans, const struct test *test, uint32_t count)
{
	return buffers_alloc(b, test, count)
		       ?: tool_register(trans, b->memory, b->total, ACCESS, &b->mr);
}

void buffers_fini(struct buffers *b)
{
	if (b->mr)
		msk_dereg_mr(b->mr);
	free(b->memory);
}

msk_data_t buffers_at(const struct buffers *b, uint32_t index)
{
	return (msk_data_t){ .data = b->memory + index * b->stride,
			     .size = b->size,
			     .max_size = b->size,
			     .mr = b->mr };
}

/*
 * Return the pattern's word at @offset. It varies with the seed and the offset even in its first
 * byte, so that short messages are checked too.
 */
static uint64_t word_at(uint64_t seed, uint32_t offset)
{
	return htole64((seed + 1 + ((uint64_t)offset << 29) + offset / 8) *
		       UINT64_C(0x9e3779b97f4a7c15));
}

void pattern_fill(const msk_data_t *data, uint64_t seed)
{
	for (uint32_t at = 0; at < data->size; at += 8) {
		uint64_t word = word_at(seed, at);

		memcpy(data->data + at, &word, MIN(8, data->size - at));
	}
}

bool pattern_matches(const msk_data_t *data, uint64_t seed)
{
	for (uint32_t at = 0; at < data->size; at += 8) {
		uint64_t word = word_at(seed, at);

		if (memcmp(data->data + at, &word, MIN(8, data->size - at)) != 0)
			return false;
	}
	return data->size == data->max_size;
}

/* The multiplier of word_at() ends in the byte 0x15, whose inverse modulo 256 is 0x3d. */
uint8_t pattern_seed(uint8_t first)
{
	return (uint8_t)(first * 0x3d - 1);
}
