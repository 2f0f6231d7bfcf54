/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "queue.h"

static size_t request_size(const struct queue *queue)
{
	return sizeof(struct request) + queue->max_sge * sizeof(struct ibv_sge);
}

/* Padding the slots to cache lines would cost a fifth more memory, and gain next to nothing. */
int queue_alloc(struct queue *queue, int depth, int max_sge)
{
	size_t size;

	queue->max_sge = (unsigned int)max_sge;
	size = request_size(queue);
	queue->slots = calloc((size_t)depth, size);
	if (!queue->slots)
		return ENOMEM;
	queue->depth = (unsigned int)depth;
	queue->fewest = queue->depth;
	for (size_t i = 0; i < queue->depth; i++)
		queue_put_slot(queue, (struct request *)((char *)queue->slots + i * size));
	return 0;
}

void queue_free(struct queue *queue)
{
	free(queue->slots);
}

int queue_get_backlog(struct queue *queue, struct request **req)
{
	if (queue->backlog == QUEUE_MAX_BACKLOG)
		return ENOBUFS;
	*req = calloc(1, request_size(queue));
	if (!*req)
		return ENOMEM;
	(*req)->in_backlog = true;
	queue->backlog++;
	return 0;
}

void queue_put_backlog(struct queue *queue, struct request *req)
{
	queue->backlog--;
	free(req);
}

struct request *queue_withdraw(struct queue *queue, ctx_callback_t callback, const void *arg)
{
	struct request **place = &queue->pending.head;

	if (!queue->unsent)
		return NULL;
	while (*place != queue->unsent)
		place = &(*place)->next;
	while (*place && !request_calls(*place, callback, arg))
		place = &(*place)->next;
	if (!*place)
		return NULL;
	if (*place == queue->unsent)
		queue->unsent = (*place)->next;
	queue->withdrawn++;
	return fifo_unlink(&queue->pending, place);
}

const char *op_name(enum op op)
{
	static const char *const names[] = {
		[OP_RECV] = "receive",
		[OP_SEND] = "send",
		[OP_SEND_IMM] = "send with immediate data",
		[OP_WRITE] = "write",
		[OP_WRITE_IMM] = "write with immediate data",
		[OP_READ] = "read",
		[OP_FLUSH] = "flush",
		[OP_FETCH_ADD] = "fetch-and-add",
		[OP_COMPARE_SWAP] = "compare-and-swap",
	};

	return names[op];
}

bool request_uses(const struct request *req, const struct ibv_mr *mr)
{
	for (int i = 0; i < req->num_sge; i++)
		if (req->sge[i].length && req->sge[i].lkey == mr->lkey)
			return true;
	return false;
}
