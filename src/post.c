/* SPDX-License-Identifier: MIT */
/*
 * Posting. The common case, a free slot on a live connection, is inlined into each entry point,
 * where the kind of operation is a constant; all the rest goes through post_slowly().
 */
#include "conn.h"
#include "shared.h"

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
};

static ALWAYS_INLINE bool fill_sge(const struct conn *conn, struct ibv_sge *sge,
				   const msk_data_t *data, uint32_t size)
{
	const struct ibv_mr *mr = data->mr;
	uintptr_t offset;

	if (unlikely(!mr || mr->pd != conn->owner))
		return false;
	offset = (uintptr_t)data->data - (uintptr_t)mr->addr;
	*sge = (struct ibv_sge){ .addr = (uintptr_t)data->data, .length = size, .lkey = mr->lkey };
	return offset <= mr->length && size <= mr->length - offset;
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
		size = post->op == OP_RECV ? data->max_size : data->size;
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

static ALWAYS_INLINE int fill_remote(const struct conn *conn, struct request *req,
				     const struct post *post)
{
	if (unlikely(!post->rloc))
		return EINVAL;
	if (unlikely(req->length > post->rloc->size))
		return EMSGSIZE;
	if (post->op == OP_READ && unlikely(!conn->max_read_sge))
		return ENOTSUP;
	if (post->op == OP_READ && unlikely(req->num_sge > conn->max_read_sge))
		return EINVAL;
	req->remote.addr = post->rloc->raddr;
	req->remote.key = post->rloc->rkey;
	return 0;
}

static ALWAYS_INLINE int fill(const struct conn *conn, const struct queue *queue,
			      struct request *req, const struct post *post)
{
	int err;

	if (post->count != 1 && unlikely((unsigned int)post->count - 1 >= queue->max_sge))
		return EINVAL;
	err = fill_elements(conn, req, post);
	if (likely(!err) && post->op >= OP_WRITE)
		err = fill_remote(conn, req, post);
	req->op = (uint8_t)post->op;
	req->stage = 0;
	req->data = post->data;
	req->callback = post->callback;
	req->err_callback = post->err_callback;
	req->arg = post->arg;
	return err;
}

/* conn */
static ALWAYS_INLINE void submit(struct conn *conn, struct queue *queue, struct request *req,
				 enum op op)
{
	const struct provider *provider = conn->provider;
	bool idle = !queue->used++;

	queue_append(queue, req);
	if (op == OP_RECV && likely(!conn->broken))
		provider->recv(conn);
	else if (likely(!conn->broken) &&
		 (idle || (this_worker != conn->worker && !provider->always_batch)))
		provider->send(conn);
	else
		conn_schedule(conn); /* the worker sends it with others, or cancels it */
}

static bool state_allows(const struct conn *conn, enum op op)
{
	enum msk_state state = conn_state(conn);

	return state == MSK_CONNECTED ||
	       (op == OP_RECV && (state == MSK_ROUTE_RESOLVED || state == MSK_CONNECT_REQUEST));
}

/* Sleep, with @held, until @queue has a slot or the connection ends. Not from a callback. */
static void await_slot(struct conn *conn, struct queue *queue, struct lock *held, enum op op)
{
	queue->sleepers++;
	while (!queue->free && state_allows(conn, op))
		cond_wait(&queue->room, held, NULL);
	queue->sleepers--;
}

/* A slot if there is one for this caller, else a place in the backlog; filled in either way. */
static int new_request(struct conn *conn, struct queue *queue, const struct post *post,
		       struct request **out)
{
	struct request *req = queue->free;
	int err;

	/* Callbacks leave the slots to sleepers, who would otherwise never get one. */
	if (req && !(this_worker && queue->sleepers)) {
		queue->free = req->next;
	} else {
		conn_log(conn, MSK_DEBUG_CTX, "a queue is full: the post joins its backlog");
		err = queue_get_backlog(queue, &req);
		if (err)
			return err;
	}
	err = fill(conn, queue, req, post);
	if (err)
		queue_put_slot(queue, req);
	else
		*out = req;
	return err;
}

/* conn, which is released. */
static COLD int post_slowly(struct conn *conn, struct queue *queue, const struct post *post)
{
	struct request *req;
	int err = EINVAL;

	conn_get(conn);
	if (!this_worker && !queue->free) {
		conn_log(conn, MSK_DEBUG_CTX, "a queue is full: the post sleeps");
		await_slot(conn, queue, &conn->lock, post->op);
	}
	if (state_allows(conn, post->op))
		err = new_request(conn, queue, post, &req);
	if (!err)
		submit(conn, queue, req, post->op);
	conn_unlock_and_put(conn);
	return err;
}

/* The buffer belongs to the domain: once this connection has ended, it joins the backlog. */
static int post_shared(struct conn *conn, const struct post *post)
{
	struct shared *shared = conn->shared;
	struct queue *queue = &shared->queue;
	struct request *req;
	bool sleeps;
	int err;

	lock(&shared->lock);
	sleeps = !queue->free && !this_worker;
	if (unlikely(sleeps)) {
		conn_get(conn);
		await_slot(conn, queue, &shared->lock, OP_RECV);
	}
	err = shared->closed ? EINVAL : new_request(conn, queue, post, &req);
	if (likely(!err))
		shared_submit(shared, req);
	unlock(&shared->lock);
	if (unlikely(sleeps))
		conn_put(conn);
	return err;
}

static ALWAYS_INLINE int post_any(msk_trans_t *trans, enum op op, msk_data_t *data, int count,
				  const msk_rloc_t *rloc, ctx_callback_t callback,
				  ctx_callback_t err_callback, void *arg)
{
	/* The rare paths get a copy, so that this one can stay in registers. */
	const struct post post = { op, count, data, rloc, callback, err_callback, arg };
	struct conn *conn = conn_of(trans);
	struct request *req;
	struct queue *queue;
	struct post copy;
	int err;

	if (unlikely(!trans))
		return EINVAL;
	if (op == OP_RECV && conn->shared) {
		copy = post;
		return post_shared(conn, &copy);
	}
	queue = op == OP_RECV ? &conn->rq : &conn->sq;
	lock(&conn->lock);
	req = queue->free;
	if (unlikely(!req || queue->sleepers || conn->pub.state != MSK_CONNECTED)) {
		copy = post;
		return post_slowly(conn, queue, &copy);
	}
	err = fill(conn, queue, req, &post);
	if (likely(!err)) {
		queue->free = req->next;
		submit(conn, queue, req, op);
	}
	unlock(&conn->lock);
	return err;
}

PUBLIC int msk_post_n_recv(msk_trans_t *trans, msk_data_t *data, int num_sge,
			   ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, OP_RECV, data, num_sge, NULL, callback, err_callback, arg);
}

PUBLIC int msk_post_n_send(msk_trans_t *trans, msk_data_t *data, int num_sge,
			   ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, OP_SEND, data, num_sge, NULL, callback, err_callback, arg);
}

PUBLIC int msk_post_n_read(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
			   ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, OP_READ, data, num_sge, rloc, callback, err_callback, arg);
}

PUBLIC int msk_post_n_write(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
			    ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, OP_WRITE, data, num_sge, rloc, callback, err_callback, arg);
}

PUBLIC int msk_post_recv(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
			 ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, OP_RECV, data, 1, NULL, callback, err_callback, arg);
}

PUBLIC int msk_post_send(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
			 ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, OP_SEND, data, 1, NULL, callback, err_callback, arg);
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
