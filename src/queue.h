/* SPDX-License-Identifier: MIT */
/*
 * Requests, and the queues that hold them from their post until their callback.
 *
 * A request is pending, first unsent and then active in the provider, and at last done, when it
 * waits in its connection for the worker. Room in the provider comes back at completion, but the
 * slot only just before the callback: so a backlog advances even while callbacks are deferred.
 */
#ifndef VAHANA_QUEUE_H
#define VAHANA_QUEUE_H

#include <mooshika.h>

#include "list.h"
#include "lock.h"

#define QUEUE_MAX_BACKLOG 65536
#define QUEUE_MAX_SGE 128

/* From OP_WRITE on they name remote memory, and from OP_READ on the peer has to answer. */
enum op {
	OP_RECV,
	OP_SEND,
	OP_WRITE,
	OP_WRITE_IMM,
	OP_READ,
	OP_FLUSH,
	OP_FETCH_ADD,
	OP_COMPARE_SWAP
};

/* A receive that has succeeded, with a value in remote.operand. It keeps off the fast path. */
#define STATUS_IMMEDIATE UINT8_MAX

struct request {
	/* A provider may put flags in the low bits of a request's address. */
	_Alignas(8) struct request *next;
	msk_data_t *data;
	ctx_callback_t callback;
	ctx_callback_t err_callback;
	void *arg;
	union {
		struct {
			uint64_t addr;
			uint32_t key;
			uint64_t operand; /* immediate data, or what to add, or to compare with */
			uint64_t swap;
		} remote;
		struct list shared_node; /* a shared receive: in shared.posted */
	};
	uint32_t length; /* of all elements; for a receive that is done, of the message */
	uint8_t op;
	uint8_t num_sge;
	uint8_t status; /* enum ibv_wc_status */
	uint8_t stage; /* the provider's, 0 at first */
	bool in_backlog; /* allocated for this one post */
	struct ibv_sge sge[];
};

struct fifo {
	struct request *head;
	struct request **tail;
};

/* Guarded by the lock of its owner: a connection, or the shared receives. */
struct queue {
	struct request *free;
	struct fifo pending;
	struct request *unsent; /* the first in pending that the provider has not taken */
	unsigned int active; /* requests that the provider has taken */
	unsigned int depth;
	unsigned int max_sge;
	unsigned int backlog;
	unsigned int sleepers; /* threads that wait for a slot */
	unsigned int fewest; /* receives that a message has left */
	uint64_t stalls; /* posts that found it full */
	struct cond room;
	void *slots;
};

static inline void fifo_init(struct fifo *fifo)
{
	fifo->head = NULL;
	fifo->tail = &fifo->head;
}

static inline void fifo_push(struct fifo *fifo, struct request *req)
{
	req->next = NULL;
	*fifo->tail = req;
	fifo->tail = &req->next;
}

/* Unlink the request that @link, the head or a next member, points at. */
static inline struct request *fifo_unlink(struct fifo *fifo, struct request **link)
{
	struct request *req = *link;

	assume(req);
	*link = req->next;
	if (!req->next)
		fifo->tail = link;
	return req;
}

static inline struct request *fifo_pop(struct fifo *fifo)
{
	return fifo_unlink(fifo, &fifo->head);
}

/* A queue must be zeroed and have had fifo_init(); it can then be used even without slots. */
int queue_alloc(struct queue *queue, int depth, int max_sge);
void queue_free(struct queue *queue);

/* A request beyond the depth, for a caller that must not sleep. 0, ENOBUFS or ENOMEM. */
int queue_get_backlog(struct queue *queue, struct request **req);
void queue_put_backlog(struct queue *queue, struct request *req);

static inline void queue_put_slot(struct queue *queue, struct request *req)
{
	if (unlikely(req->in_backlog)) {
		queue_put_backlog(queue, req);
		return;
	}
	req->next = queue->free;
	queue->free = req;
	cond_signal(&queue->room);
}

static inline void queue_append(struct queue *queue, struct request *req)
{
	fifo_push(&queue->pending, req);
	if (!queue->unsent)
		queue->unsent = req;
}

/* For the provider: how many more it may take, */
static inline unsigned int queue_room(const struct queue *queue)
{
	return queue->depth - queue->active;
}

/* that it has taken @count, which leaves @next, */
static inline void queue_took(struct queue *queue, unsigned int count, struct request *next)
{
	queue->unsent = next;
	queue->active += count;
}

/* or both at once: the next request to carry out, if there is one and room for it. */
static inline struct request *queue_take(struct queue *queue)
{
	struct request *req = queue->unsent;

	if (!req || unlikely(!queue_room(queue)))
		return NULL;
	queue_took(queue, 1, req->next);
	return req;
}

/* The oldest active request has succeeded. */
static inline struct request *queue_finish(struct queue *queue)
{
	queue->active--;
	return fifo_pop(&queue->pending);
}

/* For the provider: a message has left so many receives. */
static inline void queue_note_left(struct queue *queue, unsigned int left)
{
	if (unlikely(left < queue->fewest))
		queue->fewest = left;
}

/* For the provider: a write with immediate data has used up this receive, and put nothing in it. */
static inline void request_set_imm(struct request *req, uint32_t value)
{
	req->length = 0;
	req->status = STATUS_IMMEDIATE;
	req->remote.operand = value;
}

bool request_uses(const struct request *req, const struct ibv_mr *mr);

#endif
