/* SPDX-License-Identifier: MIT */
/*
 * Fault injection for one direction of one conversation. Which bytes are corrupted, and how,
 * depends only on the seed and on their position in the data.
 */
#ifndef RMITM_FAULT_H
#define RMITM_FAULT_H

#include <stdint.h>

enum fault_kind {
	FAULT_RAND_BYTE,
	FAULT_FLIP_BIT,
	FAULT_KINDS
};

struct fault {
	enum fault_kind kind;
	double probability;
	unsigned short state[3]; /* for erand48() */
	uint64_t gap; /* the bytes to leave intact before the next corrupted one */
};

/* Generators that share a @seed get independent sequences by passing different @stream numbers. */
void fault_init(struct fault *fault, enum fault_kind kind, double probability, uint64_t seed,
		uint64_t stream);
/* Corrupt the next @size bytes of this direction's data, in place. */
void fault_apply(struct fault *fault, uint8_t *data, uint32_t size);

#endif /* RMITM_FAULT_H */
