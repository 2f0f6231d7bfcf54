/* SPDX-License-Identifier: MIT */
/* Posting: the general path, and a fast path for the commonest sends and receives. */
#include "provider/srq.h"
#include "uses.h"

#define MAX_MESSAGE (UINT32_C(1) << 31)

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
};

/* Every posting function has parameters named data, callback, err_callback and arg. */
#define POST(op, count, rloc, ...) \
	(&(struct post){ op, count, data, rloc, callback, err_callback, arg, { __VA_ARGS__ } })

static ALWAYS_INLINE uint32_t size_of(const msk_data_t *data, enum op op)
{
	if (op == OP_FLUSH)
		return 0;
	return op == OP_RECV ? data->max_size : data->size;
}

static ALWAYS_INLINE bool fill_sge(const struct conn *conn, struct ibv_sge *sge,
				   const msk_data_t *data, uint32_t size)
{
	const struct ibv_mr *mr = data->mr;
	uint64_t offset;

	if (unlikely(!mr || mr->pd != conn->ibv_pd))
		return false;
	offset = (uintptr_t)data->data - (uintptr_t)mr->addr;
	*sge = (struct ibv_sge){ .addr = (uintptr_t)data->data, .length = size, .lkey = mr->lkey };
	return !__builtin_add_overflow(offset, size, &offset) && offset <= mr->length;
}

static ALWAYS_INLINE int fill_elements(const struct conn *conn, struct request *req,
				       const struct post *post)
{
	const msk_data_t *data = post->data;
	uint64_t total = 0;
	int count = 0;

	for (;;) {
		uint32_t size;

		if (unlikely(!data))
			return EINVAL;
		size = size_of(data, post->op);
		if (likely(size)) {
			if (unlikely(!fill_sge(conn, &req->sge[count], data, size)))
				return EINVAL;
		} else if (post->op == OP_RECV) {
			req->sge[count] = (struct ibv_sge){ 0 };
		} else {
			break;
		}
		total += size;
		if (++count == post->count)
			break;
		data = data->next;
	}
	if (post->op != OP_RECV && unlikely(total > MAX_MESSAGE))
		return EMSGSIZE;
	req->num_sge = (uint8_t)count;
	req->length = (uint32_t)min(total, UINT32_MAX);
	return 0;
}

static int check_remote(const struct conn *conn, const struct request *req, const struct post *post)
{
	static const unsigned int needs[] = {
		[OP_WRITE_IMM] = MSK_CAP_IMMEDIATE, [OP_READ] = MSK_CAP_READ,
		[OP_FLUSH] = MSK_CAP_READ,	    [OP_FETCH_ADD] = MSK_CAP_ATOMIC,
		[OP_COMPARE_SWAP] = MSK_CAP_ATOMIC,
	};

	if (!post->rloc)
		return EINVAL;
	if (needs[post->op] & ~conn->link.capabilities)
		return ENOTSUP;
	if (post->op == OP_READ && req->num_sge > conn->link.max_read_sge)
		return EINVAL;
	if (post->op >= OP_FETCH_ADD &&
	    (req->length != sizeof(uint64_t) || post->rloc->raddr % sizeof(uint64_t)))
		return EINVAL;
	return (post->op == OP_FLUSH ? 1 : req->length) > post->rloc->size ? EMSGSIZE : 0;
}

static int fill_remote(const struct conn *conn, struct request *req, const struct post *post)
{
	int err = check_remote(conn, req, post);

	if (unlikely(err))
		return err;
	req->remote.addr = post->rloc->raddr;
	req->remote.key = post->rloc->rkey;
	req->remote.operand = post->operands[0];
	req->remote.swap = post->operands[1];
	return 0;
}

static ALWAYS_INLINE int fill(const struct conn *conn, const struct queue *queue,
			      struct request *req, const struct post *post)
{
	int err;

	if (post->count != 1 && unlikely((unsigned int)post->count - 1 >= queue->max_sge))
		return EINVAL;
	req->data = post->data;
	req->callback = post->callback;
	req->err_callback = post->err_callback;
	req->arg = post->arg;
	err = fill_elements(conn, req, post);
	if (likely(!err) && post->op >= OP_WRITE)
		err = fill_remote(conn, req, post);
	if (unlikely(err))
		return err;
	req->op = (uint8_t)post->op;
	req->status = 0;
	req->stage = 0;
	return 0;
}

/*
 * Tell the provider of a new request, or leave it for the worker to send with others. A post to an
 * idle send queue goes out at once, since there is nothing to batch it with.
 */
static ALWAYS_INLINE void submit_drops_lock(struct conn *conn, enum op op)
{
	struct link *link = &conn->link;

	assert_held(&link->lock);
	if (op == OP_RECV)
		link->provider->ops.recv(link);
	else if (++conn->sends_out == 1 ||
		 (this_worker != link->worker && !link->provider->ops.always_batch))
		link->provider->ops.send_drops_lock(link);
	else
		link_schedule(link);
}

static bool state_allows(const struct conn *conn, enum op op)
{
	enum msk_state state = conn_state(conn);

	return state == MSK_CONNECTED ||
	       (op == OP_RECV && (state == MSK_ROUTE_RESOLVED || state == MSK_CONNECT_REQUEST));
}

/* Sleep until @queue, which @held guards, has a slot, or until the connection ends. */
static void await_slot_drops_lock(struct conn *conn, struct queue *queue, struct lock *held,
				  enum op op)
{
	queue->sleepers++;
	while (!queue->free && state_allows(conn, op))
		cond_wait(&queue->room, held, NULL);
	queue->sleepers--;
}

/* Count a post that finds @queue full, and return whether it must wait. Callbacks never do. */
static bool count_stall(struct queue *queue)
{
	queue->stalls += !queue->free;
	return !queue->free && !this_worker;
}

static bool may_wait(const struct conn *conn)
{
	return !READ_ONCE(conn->nonblock) && !conn->engine->threadless;
}

/* Fill in a request for @post: a slot if this caller may have one, or else one in the backlog. */
static int new_request(struct conn *conn, struct queue *queue, const struct post *post,
		       struct request **out)
{
	struct request *req = queue->free;
	int err;

	/* A callback leaves free slots to sleeping threads, which would otherwise never get one. */
	if (req && !(this_worker && queue->sleepers)) {
		queue->free = req->next;
	} else {
		link_log(&conn->link, MSK_DEBUG_CTX, "a queue is full: the post joins its backlog");
		err = queue_get_backlog(queue, &req);
		if (err)
			return err;
	}
	err = fill(conn, queue, req, post);
	if (!err && post->op != OP_RECV)
		err = uses_add(conn, req);
	if (err)
		queue_put_slot(queue, req);
	else
		*out = req;
	return err;
}

static int post_and_unlock(struct conn *conn, const struct post *post)
{
	struct queue *queue = post->op == OP_RECV ? &conn->link.rq : &conn->link.sq;
	bool full = count_stall(queue), sleeps = full && may_wait(conn);
	struct request *req;
	int err = EINVAL;

	if (sleeps) {
		link_log(&conn->link, MSK_DEBUG_CTX, "a queue is full: the post sleeps");
		conn_get(conn);
		conn->fast_posts = false;
		await_slot_drops_lock(conn, queue, &conn->link.lock, post->op);
		conn_update_fast_posts(conn);
	}
	if (state_allows(conn, post->op))
		err = full && !sleeps ? EAGAIN : new_request(conn, queue, post, &req);
	if (!err)
		queue_append(queue, req);
	if (!err && !conn->link.broken) {
		submit_drops_lock(conn, post->op);
	} else if (!err) {
		conn->sends_out += post->op != OP_RECV;
		link_schedule(&conn->link); /* the worker will cancel the request */
	}
	if (sleeps)
		conn_put_and_unlock(conn);
	else
		conn_unlock(conn);
	return err;
}

/* A shared receive belongs to the domain, so it can be posted after this connection has ended. */
static int post_shared(struct conn *conn, const struct post *post)
{
	struct srq *srq = conn->link.srq;
	struct queue *queue = &srq->queue;
	struct request *req;
	bool full, sleeps;
	int err = EINVAL;

	lock(&srq->lock);
	full = count_stall(queue);
	sleeps = full && may_wait(conn);
	if (unlikely(sleeps)) {
		conn_get(conn);
		await_slot_drops_lock(conn, queue, &srq->lock, OP_RECV);
	}
	if (likely(!srq->closed))
		err = full && !sleeps ? EAGAIN : new_request(conn, queue, post, &req);
	if (likely(!err))
		srq_submit_locked(srq, req);
	unlock(&srq->lock);
	if (unlikely(sleeps))
		conn_put(conn);
	return err;
}

static int post_any(msk_trans_t *trans, const struct post *post)
{
	struct conn *conn = conn_of(trans);

	if (!trans)
		return EINVAL;
	if (post->op == OP_RECV && conn->link.srq)
		return post_shared(conn, post);
	conn_lock(conn);
	return post_and_unlock(conn, post);
}

/* The fast path leaves through these three. They are tail calls, so it saves no registers. */
static NOINLINE int post_one(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
			     ctx_callback_t err_callback, void *arg, enum op op)
{
	return post_any(trans, POST(op, 1, NULL, 0));
}

static NOINLINE int post_one_and_unlock(struct conn *conn, msk_data_t *data,
					ctx_callback_t callback, ctx_callback_t err_callback,
					void *arg, enum op op)
{
	return post_and_unlock(conn, POST(op, 1, NULL, 0));
}

static NOINLINE int refuse_and_unlock(struct conn *conn, int err)
{
	conn_unlock(conn);
	return err;
}

/*
 * The fast path needs one element that is not empty, a free slot, and a live connection. A send
 * must also be from the same region as the one before it.
 */
static ALWAYS_INLINE int post_fast(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
				   ctx_callback_t err_callback, void *arg, enum op op)
{
	struct conn *conn = conn_of(trans);
	struct request *req;
	struct queue *queue;
	int err;

	if (unlikely(!trans || (op == OP_RECV && conn->link.srq) || !try_lock(&conn->link.lock)))
		return post_one(trans, data, callback, err_callback, arg, op);
	queue = op == OP_RECV ? &conn->link.rq : &conn->link.sq;
	req = queue->free;
	if (unlikely(!req || !conn->fast_posts || !data || !size_of(data, op)))
		return post_one_and_unlock(conn, data, callback, err_callback, arg, op);
	err = fill(conn, queue, req, POST(op, 1, NULL, 0));
	if (unlikely(err))
		return refuse_and_unlock(conn, err);
	if (op != OP_RECV && unlikely(req->sge[0].lkey != conn->uses.latest))
		return post_one_and_unlock(conn, data, callback, err_callback, arg, op);
	queue->free = req->next;
	queue_append(queue, req);
	submit_drops_lock(conn, op);
	conn_unlock(conn);
	return 0;
}

PUBLIC int msk_post_n_recv(msk_trans_t *trans, msk_data_t *data, int num_sge,
			   ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, POST(OP_RECV, num_sge, NULL, 0));
}

PUBLIC int msk_post_n_send(msk_trans_t *trans, msk_data_t *data, int num_sge,
			   ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, POST(OP_SEND, num_sge, NULL, 0));
}

PUBLIC int msk_post_n_read(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
			   ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, POST(OP_READ, num_sge, rloc, 0));
}

PUBLIC int msk_post_n_write(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
			    ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, POST(OP_WRITE, num_sge, rloc, 0));
}

PUBLIC int msk_post_recv(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
			 ctx_callback_t err_callback, void *arg)
{
	return post_fast(trans, data, callback, err_callback, arg, OP_RECV);
}

PUBLIC int msk_post_send(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
			 ctx_callback_t err_callback, void *arg)
{
	return post_fast(trans, data, callback, err_callback, arg, OP_SEND);
}

PUBLIC int msk_post_read(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc,
			 ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return msk_post_n_read(trans, data, 1, rloc, callback, err_callback, arg);
}

PUBLIC int msk_post_write(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc,
			  ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return msk_post_n_write(trans, data, 1, rloc, callback, err_callback, arg);
}

PUBLIC int msk_post_write_imm(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
			      uint32_t value, ctx_callback_t callback, ctx_callback_t err_callback,
			      void *arg)
{
	return post_any(trans, POST(OP_WRITE_IMM, num_sge, rloc, value));
}

PUBLIC int msk_post_fetch_add(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc, uint64_t add,
			      ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, POST(OP_FETCH_ADD, 1, rloc, add));
}

PUBLIC int msk_post_compare_swap(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc,
				 uint64_t compare, uint64_t swap, ctx_callback_t callback,
				 ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, POST(OP_COMPARE_SWAP, 1, rloc, compare, swap));
}

PUBLIC int msk_post_flush(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc,
			  ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, POST(OP_FLUSH, 1, rloc, 0));
}
