/* SPDX-License-Identifier: MIT */
/* A pool of equal buffers, called blocks, in one memory region. */
#ifndef RCAT_POOL_H
#define RCAT_POOL_H

#include <vahana.h>

#include "wire.h"

struct block {
	msk_data_t data; /* has room for a header and the payload */
	struct block *next; /* links the sender's free list, or the receiver's output queue */
	struct message message; /* the decoded message, if the block was used for a receive */
};

struct pool {
	void *memory;
	size_t size;
	struct ibv_mr *mr;
	unsigned int count;
	struct block blocks[];
};

/*
 * Create @count blocks with room for @payload bytes and a header each. Returns 0, or an errno value
 * that has been printed.
 */
int pool_create(struct pool **pool, msk_trans_t *trans, unsigned int count, uint32_t payload);

/* Deregister and free @pool, which may be NULL. */
void pool_destroy(struct pool *pool);

#endif /* RCAT_POOL_H */
