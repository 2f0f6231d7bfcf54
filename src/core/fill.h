/* SPDX-License-Identifier: MIT */
/* Checking the arguments of a post, and making a request of them. */
#ifndef VAHANA_CORE_FILL_H
#define VAHANA_CORE_FILL_H

#include "base/error.h"
#include "conn.h"
#include "pool.h"

/* The arguments of a post. */
struct post {
	enum op op;
	int count;
	msk_data_t *data;
	const msk_rloc_t *rloc;
	ctx_callback_t callback;
	ctx_callback_t err_callback;
	void *arg;
	uint64_t operands[2]; /* for remote.operand and remote.swap of the request */
	msk_data_t *stand_in; /* if set, this takes the results in place of data */
	bool waits; /* it comes from msk_wait_*() */
	uint64_t deadline; /* a wait's, as post_deadline() gave it */
};

/* Say why @post fails, and give @err. */
#define post_refuse(trans, post, err, fmt, ...) \
	error_set(trans, err, "cannot post the %s: " fmt, op_name((post)->op), ##__VA_ARGS__)

static ALWAYS_INLINE uint32_t size_of(const msk_data_t *data, enum op op)
{
	if (op == OP_FLUSH)
		return 0;
	return op == OP_RECV ? data->max_size : data->size;
}

enum element_fault {
	ELEMENT_OK,
	ELEMENT_NO_REGION,
	ELEMENT_OTHER_DOMAIN,
	ELEMENT_OUTSIDE_REGION,
	ELEMENT_OUTSIDE_BUFFER
};

/* Describe an element that is not empty in @sge. */
static ALWAYS_INLINE enum element_fault fill_sge(const struct conn *conn, struct ibv_sge *sge,
						 const msk_data_t *data, enum op op)
{
	const struct ibv_mr *mr = data->mr;
	uint32_t size = size_of(data, op);
	const struct pool_region *pool;
	uint64_t offset, end;

	if (unlikely(!mr))
		return ELEMENT_NO_REGION;
	if (unlikely(mr->pd != conn->ibv_pd))
		return ELEMENT_OTHER_DOMAIN;
	offset = (uintptr_t)data->data - (uintptr_t)mr->addr;
	*sge = (struct ibv_sge){ .addr = (uintptr_t)data->data, .length = size, .lkey = mr->lkey };
	if (unlikely(__builtin_add_overflow(offset, size, &end) || end > mr->length))
		return ELEMENT_OUTSIDE_REGION;
	/* Only an operation that writes to the buffer can harm its neighbour. */
	pool = op == OP_RECV || op >= OP_READ ? pool_region_of(mr) : NULL;
	if (pool && unlikely((uint64_t)((size_t)offset % pool->stride) + size > pool->capacity))
		return ELEMENT_OUTSIDE_BUFFER;
	return ELEMENT_OK;
}

/*
 * To read a clock would cost more than the rest of a post. So a request gets its time from this
 * count, which src/admin moves on while there is a socket through which ages can be asked for.
 */
extern uint32_t post_clock __attribute__((visibility("hidden")));

/* Fill in all that does not depend on the elements. */
static ALWAYS_INLINE void fill_header(struct request *req, const struct post *post)
{
	if (post->op != OP_RECV)
		req->posted_at = READ_ONCE(post_clock);
	req->data = post->stand_in ?: post->data;
	req->callback = post->callback;
	req->err_callback = post->err_callback;
	req->arg = post->arg;
	req->op = (uint8_t)post->op;
	req->status = 0;
	req->stage = 0;
	req->alone = false;
}

/* Fill in @req, which belongs to @queue. A failure sets the thread's sentence. */
int fill_request(const struct conn *conn, const struct queue *queue, struct request *req,
		 const struct post *post);

#endif
