/* SPDX-License-Identifier: MIT */
/* Registered buffers, and the patterns that --verify puts in them. */
#ifndef RPERF_BUFFERS_H
#define RPERF_BUFFERS_H

#include "protocol.h"

/* Without --verify all the buffers are one piece of memory, as in other benchmarks. */
struct buffers {
	uint8_t *memory;
	struct ibv_mr *mr;
	uint32_t size;
	size_t stride;
};

int buffers_init(struct buffers *buffers, msk_trans_t *trans, const struct test *test,
		 uint32_t count);
/* Harmless on zeroed ones. */
void buffers_fini(struct buffers *buffers);
msk_data_t buffers_at(const struct buffers *buffers, uint32_t index);

void pattern_fill(const msk_data_t *data, uint64_t seed);
bool pattern_holds(const msk_data_t *data, uint64_t seed);

#endif /* RPERF_BUFFERS_H */
