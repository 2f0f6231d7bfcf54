/* SPDX-License-Identifier: MIT */
/* Damage to one direction of one conversation. It depends on the seed and the position alone. */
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
	unsigned short state[3];
	uint64_t gap; /* bytes to spare before the next */
};

/* @stream tells apart the users of one seed. */
void fault_init(struct fault *fault, enum fault_kind kind, double probability, uint64_t seed,
		uint64_t stream);
void fault_apply(struct fault *fault, uint8_t *data, uint32_t size);

#endif /* RMITM_FAULT_H */
