/* SPDX-License-Identifier: MIT */
/* Equal buffers in one registered mapping. */
#ifndef RCAT_POOL_H
#define RCAT_POOL_H

#include <vahana.h>

#include "wire.h"

struct block {
	msk_data_t data; /* room for a header and the payload */
	struct block *next; /* for whoever holds the block */
	struct message message; /* what was received in it */
};

struct pool {
	void *memory;
	size_t size;
	struct ibv_mr *mr;
	unsigned int count;
	struct block blocks[];
};

/* Returns 0, or an errno value that has been reported. */
int pool_create(struct pool **pool, msk_trans_t *trans, unsigned int count, uint32_t payload);

/* Harmless on NULL. */
void pool_destroy(struct pool *pool);

#endif /* RCAT_POOL_H */
