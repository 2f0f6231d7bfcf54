/* SPDX-License-Identifier: MIT */
/*
 * Work requests, and the queues that hold them from their post until their callback.
 *
 * A request is "unsent" until the provider takes it, and then "active"; in both states it is on its
 * queue's pending list. Once complete, it waits on its link's done list for the worker. Room in the
 * provider comes back at completion, but the slot only just before the callback. That way a backlog
 * moves on even while callbacks are put off.
 */
#ifndef VAHANA_PROVIDER_QUEUE_H
#define VAHANA_PROVIDER_QUEUE_H

#include <mooshika.h>

#include "base/list.h"
#include "base/lock.h"

#define QUEUE_MAX_BACKLOG 65536
#define QUEUE_MAX_SGE 128

/*
 * Operations from OP_WRITE on name remote memory. Those from OP_READ on need the peer's answer.
 * Tracers see these numbers, in the USDT probes.
 */
enum op {
	OP_RECV,
	OP_SEND,
	OP_SEND_IMM,
	OP_WRITE,
	OP_WRITE_IMM,
	OP_READ,
	OP_FLUSH,
	OP_FETCH_ADD,
	OP_COMPARE_SWAP
};

#define OP_COUNT (OP_COMPARE_SWAP + 1)

/* A receive that brought immediate data has this status, which keeps it off the fast path. */
#define STATUS_IMMEDIATE UINT8_MAX

/* Declare members that can also be copied as one, under the name @tag. */
#define MEMBER_GROUP(tag, ...)      \
	union {                     \
		struct {            \
			__VA_ARGS__ \
		};                  \
		struct tag {        \
			__VA_ARGS__ \
		} tag;              \
	}

/* A plain send needs only the 64 bytes from "next" to the end of the first element. */
struct request {
	/* A provider may put flags in the low bits of a request's address. */
	_Alignas(8) bool in_backlog; /* it is no slot, but was allocated for one post */
	uint32_t posted_at; /* the core's; it is not set in a receive */
	union {
		struct {
			uint64_t addr;
			uint32_t key;
			uint64_t operand; /* immediate data, or what to add, or to compare with */
			uint64_t swap;
		} remote;
		struct {
			struct list node; /* in srq.posted */
			struct srq *srq; /* NULL unless the receive is a shared one */
			uint32_t imm; /* with STATUS_IMMEDIATE */
			uint32_t revocations; /* the value of srq.revocations at its post */
		} recv;
	};
	struct request *next;
	ctx_callback_t err_callback;
	/* clang-format off */
	MEMBER_GROUP(call,
		msk_data_t *data;
		ctx_callback_t callback;
		void *arg;
		uint32_t length; /* of all elements; for a receive that is done, of the message */
		uint8_t op;
		uint8_t num_sge;
		uint8_t status; /* enum ibv_wc_status */
		uint8_t stage : 7; /* for the provider's use; 0 at first */
		bool alone : 1; /* the core cannot call it back in a batch */
	);
	/* clang-format on */
	struct ibv_sge sge[];
};

struct fifo {
	struct request *head;
	struct request **tail;
};

/* A queue is guarded by the lock of its owner, which is a link or an SRQ. */
struct queue {
	struct request *free; /* the unused slots, oldest first */
	struct request *last_free; /* valid unless there are none */
	struct fifo pending;
	struct request *unsent; /* the first in pending that the provider has not taken */
	unsigned int active; /* requests that the provider has taken */
	unsigned int taken; /* on verbs, all sends that ever were active; it may wrap round */
	unsigned int spare; /* the length of the free list */
	unsigned int reserved; /* at most so many of those are in a hand; see hand.h */
	unsigned int depth;
	unsigned int max_sge;
	unsigned int backlog; /* requests beyond the depth */
	unsigned int sleepers; /* threads that wait for a slot */
	unsigned int fewest; /* the fewest receives that any message has left posted */
	unsigned int withdrawn; /* receives that were taken back; the count may wrap round */
	uint64_t stalls; /* posts that found it full */
	struct cond room;
	struct hand *hands;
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

/* Unlink all the requests before @rest, which may be NULL. */
static inline void fifo_cut(struct fifo *fifo, struct request *rest)
{
	fifo->head = rest;
	if (!rest)
		fifo->tail = &fifo->head;
}

/* Forget all pending requests. A zeroed queue needs this once, and then works without slots too. */
static inline void queue_reset(struct queue *queue)
{
	fifo_init(&queue->pending);
	queue->unsent = NULL;
	queue->active = 0;
}

int queue_alloc(struct queue *queue, int depth, int max_sge);
void queue_free(struct queue *queue);

/* Allocate a request beyond the depth, for a caller that must not sleep; or ENOBUFS or ENOMEM. */
int queue_get_backlog(struct queue *queue, struct request **req);
void queue_put_backlog(struct queue *queue, struct request *req);

/*
 * Free the @count slots that are chained from @first to @last. Slots are used again in the order in
 * which they come back. That keeps them in the order of their addresses, so that the CPU can fetch
 * a list of them ahead, when another CPU has written them.
 */
static inline void queue_add_slots(struct queue *queue, struct request *first, struct request *last,
				   unsigned int count)
{
	last->next = NULL;
	if (queue->free)
		queue->last_free->next = first;
	else
		queue->free = first;
	queue->last_free = last;
	queue->spare += count;
}

static inline void queue_put_slot(struct queue *queue, struct request *req)
{
	if (unlikely(req->in_backlog)) {
		queue_put_backlog(queue, req);
	} else {
		queue_add_slots(queue, req, req, 1);
		cond_signal(&queue->room);
	}
}

static inline struct request *queue_get_slot(struct queue *queue)
{
	struct request *req = queue->free;

	queue->free = req->next;
	queue->spare--;
	return req;
}

/* The worker was the last to write the next slot, so a thread that posts asks for it early. */
static inline void queue_prefetch_slot(const struct queue *queue)
{
	if (queue->free)
		prefetch_for_write(&queue->free->next);
}

static inline void queue_append(struct queue *queue, struct request *req)
{
	fifo_push(&queue->pending, req);
	if (!queue->unsent)
		queue->unsent = req;
}

/* Return how many more requests the provider may take. */
static inline unsigned int queue_room(const struct queue *queue)
{
	return queue->depth - queue->active;
}

/* The provider has taken the first @count unsent requests, and @next is the one after them. */
static inline void queue_took(struct queue *queue, unsigned int count, struct request *next)
{
	queue->unsent = next;
	queue->active += count;
}

/* Take the next unsent request for the provider. Returns NULL if there is none, or no room. */
static inline struct request *queue_take(struct queue *queue)
{
	struct request *req = queue->unsent;

	if (!req || unlikely(!queue_room(queue)))
		return NULL;
	queue_took(queue, 1, req->next);
	return req;
}

/* Remove the oldest active request, which has succeeded. */
static inline struct request *queue_finish(struct queue *queue)
{
	queue->active--;
	return fifo_pop(&queue->pending);
}

/* The provider reports here how many receives were left after a message had taken one. */
static inline void queue_note_left(struct queue *queue, unsigned int left)
{
	if (unlikely(left < queue->fewest))
		queue->fewest = left;
}

/* A send or a write with immediate data has used up this receive. */
static inline void request_set_imm(struct request *req, uint32_t value)
{
	req->status = STATUS_IMMEDIATE;
	req->recv.imm = value;
}

/* Put a request that will never complete on @done. It keeps any status that it was blamed with. */
static inline void request_cancel(struct request *req, struct fifo *done)
{
	req->status = req->status ?: IBV_WC_WR_FLUSH_ERR;
	fifo_push(done, req);
}

/* The argument alone tells nothing, since a program's own may be any address, even a freed one. */
static inline bool request_calls(const struct request *req, ctx_callback_t callback,
				 const void *arg)
{
	return req->callback == callback && req->arg == arg;
}

/*
 * Unlink the unsent request that has @callback and @arg, and return it; or NULL if there is none.
 */
struct request *queue_withdraw(struct queue *queue, ctx_callback_t callback, const void *arg);

/* Return a static name, such as "receive". */
const char *op_name(enum op op);

/* Return the peer's memory that @req names, which must be an operation from OP_WRITE on. */
static inline struct ibv_sge request_remote(const struct request *req)
{
	return (struct ibv_sge){ req->remote.addr, req->length, req->remote.key };
}

bool request_uses(const struct request *req, const struct ibv_mr *mr);

#endif
