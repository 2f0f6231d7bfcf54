/* SPDX-License-Identifier: MIT */
/* Buffers, and the patterns that --verify puts in them. */
#ifndef RPERF_BUFFERS_H
#define RPERF_BUFFERS_H

#include "protocol.h"

/*
 * An array of equal buffers in one memory region. Without --verify the stride is 0, so that all the
 * buffers are the same memory, as in other benchmarks.
 */
struct buffers {
	uint8_t *memory;
	struct ibv_mr *mr;
	uint32_t size;
	size_t stride;
	size_t total; /* the bytes at @memory, which are never 0 */
};

/* Allocate the buffers, but do not register them. */
int buffers_alloc(struct buffers *buffers, const struct test *test, uint32_t count);
/* Allocate the buffers, and register them with @trans. */
int buffers_init(struct buffers *buffers, msk_trans_t *trans, const struct test *test,
		 uint32_t count);
/* Deregister and free the memory. It is safe to call this on a zeroed structure. */
void buffers_fini(struct buffers *buffers);
msk_data_t buffers_at(const struct buffers *buffers, uint32_t index);

void pattern_fill(const msk_data_t *data, uint64_t seed);
/* Return whether @data is full, and holds what pattern_fill() writes for @seed. */
bool pattern_matches(const msk_data_t *data, uint64_t seed);
/* Return the only seed below 256 whose pattern begins with the byte @first. */
uint8_t pattern_seed(uint8_t first);

#endif /* RPERF_BUFFERS_H */
