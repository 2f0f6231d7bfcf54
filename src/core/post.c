/* SPDX-License-Identifier: MIT */
/* Posting: the general path, and a fast path for the commonest sends and receives. */
#include "post.h"
#include "probes.h"
#include "provider/srq.h"
#include "uses.h"

/* Every posting function has parameters named data, callback, err_callback and arg. */
#define POST(op, count, rloc, ...)        \
	(&(struct post){ op,              \
			 count,           \
			 data,            \
			 rloc,            \
			 callback,        \
			 err_callback,    \
			 arg,             \
			 { __VA_ARGS__ }, \
			 NULL,            \
			 false,           \
			 0 })

/*
 * Tell the provider of a new request, or leave it for the worker to send with others. A post to an
 * idle send queue goes out at once, since there is nothing to batch it with.
 */
static ALWAYS_INLINE void submit_drops_lock(struct conn *conn, enum op op, bool own_worker)
{
	struct link *link = &conn->link;

	assert_held(&link->lock);
	assume(!own_worker || link->worker == this_worker);
	if (op == OP_RECV) {
		link->provider->ops.recv(link);
	} else if (!own_worker && !link->provider->ops.always_batch) {
		conn->sends_out++;
		conn->outside_sends++;
		link->provider->ops.send_drops_lock(link);
	} else if (++conn->sends_out == 1 && !READ_ONCE(conn->sends_in_hand.left)) {
		link->provider->ops.send_drops_lock(link);
	} else {
		link_schedule(link);
	}
}

static bool state_allows(const struct conn *conn, enum op op)
{
	enum msk_state state = conn_state(conn);

	return state == MSK_CONNECTED ||
	       (op == OP_RECV && (state == MSK_ROUTE_RESOLVED || state == MSK_CONNECT_REQUEST));
}

static COLD int refuse_state(struct conn *conn, const struct post *post)
{
	const char *why = "the connection is not established yet";

	assert_held(&conn->link.lock);
	if (conn->listener)
		why = "the transport is a listener";
	else if (conn->reason)
		return post_refuse(&conn->pub, post, EINVAL, "the connection has ended: %s",
				   conn->reason_text);
	else if (conn_state(conn) == MSK_INIT)
		why = "the transport has no route yet; see msk_connect()";
	return post_refuse(&conn->pub, post, EINVAL, "%s", why);
}

static COLD int refuse_full(enum op op)
{
	error_point_at(op == OP_RECV ? "cannot post: the receive queue is full"
				     : "cannot post: the send queue is full");
	return EAGAIN;
}

static COLD int refuse_late(enum op op)
{
	return error_routine(ETIMEDOUT,
			     op == OP_RECV ? "cannot post: the receive queue has stayed full for "
					     "all of MSK_OPT_RECV_TIMEOUT_MS"
					   : "cannot post: the send queue has stayed full for "
					     "all of MSK_OPT_SEND_TIMEOUT_MS");
}

/* A post that waits for a slot. It has a reference to the transport. */
struct sleeper {
	struct conn *conn;
	struct queue *queue;
	struct lock *held; /* which guards the queue */
};

static void sleeper_cancelled(void *arg)
{
	const struct sleeper *sleeper = arg;

	sleeper->queue->sleepers--;
	unlock(sleeper->held);
	conn_lock(sleeper->conn);
	conn_update_fast_posts(sleeper->conn);
	conn_put_and_unlock(sleeper->conn);
}

/* Sleep until the queue has a slot, or until the connection ends. Returns false if time is up. */
static bool await_slot_drops_lock(struct sleeper sleeper, const struct post *post,
				  struct cancel_guard guard)
{
	uint64_t deadline = post->waits ? post->deadline : post_deadline(sleeper.conn, post->op);
	struct queue *queue = sleeper.queue;
	bool in_time = true;

	queue->sleepers++;
	while (!queue_has_slot(queue) && state_allows(sleeper.conn, post->op)) {
		bool look_again = hands_want(queue);
		uint64_t until = look_again ? now_ns() + STORE_DELAY : deadline;
		struct deadline space;

		if (look_again && queue_has_slot(queue))
			break;
		in_time = !deadline || time_until(deadline);
		if (!in_time)
			break;
		cond_wait_cancellable(&queue->room, sleeper.held, deadline_at(&space, until), guard,
				      sleeper_cancelled, &sleeper);
	}
	queue->sleepers--;
	return in_time;
}

/* A callback would join the backlog instead, so it may as well have a slot that is in a hand. */
static ALWAYS_INLINE bool has_slot(struct queue *queue)
{
	return this_worker ? queue->free != NULL : queue_has_slot(queue);
}

/*
 * Count a post that finds @queue full, and return whether it must wait. Callbacks never do. For a
 * shared queue, the link's own idle one keeps the connection's part of the count, which is final
 * once that is released.
 */
static bool count_stall(struct link *link, struct queue *queue)
{
	if (likely(has_slot(queue)))
		return false;
	queue->stalls++;
	if (link->srq && queue == &link->srq->queue && conn_of_link(link)->phase < PHASE_RELEASED)
		link->rq.stalls++;
	return !this_worker;
}

static bool may_wait(const struct conn *conn)
{
	return !READ_ONCE(conn->nonblock) && !conn->engine->threadless;
}

/* Fill in a request for @post: a slot if this caller may have one, or else one in the backlog. */
static int new_request(struct conn *conn, struct queue *queue, const struct post *post,
		       struct request **out)
{
	struct request *req;
	int err;

	/* A callback leaves free slots to sleeping threads, which would otherwise never get one. */
	if (has_slot(queue) && !(this_worker && queue->sleepers)) {
		req = queue_get_slot(queue);
		queue_prefetch_slot(queue);
	} else {
		link_log(&conn->link, MSK_DEBUG_CTX, "a queue is full: the post joins its backlog");
		err = queue_get_backlog(queue, &req);
		if (err)
			return post_refuse(&conn->pub, post, err, "the queue of %u is full, and %s",
					   queue->depth,
					   err == ENOBUFS ? "so is its backlog of 65536"
							  : "there is no memory for a backlog");
	}
	err = fill_request(conn, queue, req, post);
	req->alone = req->in_backlog || post->waits || (post->op == OP_RECV && post->count > 1);
	if (!err && post->op != OP_RECV && uses_add(conn, req))
		err = post_refuse(&conn->pub, post, ENOMEM, "out of memory");
	if (err) {
		queue_put_slot(queue, req);
		return err;
	}
	probe_post(conn, req);
	*out = req;
	return 0;
}

static int post_and_unlock(struct conn *conn, const struct post *post, struct cancel_guard guard)
{
	struct queue *queue = post->op == OP_RECV ? &conn->link.rq : &conn->link.sq;
	bool full = count_stall(&conn->link, queue), sleeps = full && may_wait(conn),
	     in_time = true;
	struct request *req = NULL;
	int err;

	if (sleeps) {
		link_log(&conn->link, MSK_DEBUG_CTX, "a queue is full: the post sleeps");
		conn_get(conn);
		conn->fast_worker = NO_FAST_POSTS;
		in_time = await_slot_drops_lock((struct sleeper){ conn, queue, &conn->link.lock },
						post, guard);
		conn_update_fast_posts(conn);
	}
	if (unlikely(!state_allows(conn, post->op)))
		err = refuse_state(conn, post);
	else if (unlikely(!in_time))
		err = refuse_late(post->op);
	else
		err = full && !sleeps ? refuse_full(post->op)
				      : new_request(conn, queue, post, &req);
	if (req)
		queue_append(queue, req);
	if (req && !conn->link.broken) {
		if (unlikely(conn->link.tap) && req->op != OP_RECV)
			conn->link.tap->posted(&conn->link, req);
		submit_drops_lock(conn, post->op, this_worker == conn->link.worker);
	} else if (req) {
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
static int post_shared(struct conn *conn, const struct post *post, struct cancel_guard guard)
{
	struct srq *srq = conn->link.srq;
	struct queue *queue = &srq->queue;
	struct request *req = NULL;
	bool full, sleeps, in_time = true;
	int err;

	if (unlikely(conn_is_gone(conn)))
		return post_refuse(&conn->pub, post, EINVAL, DESTROYED);
	lock(&srq->lock);
	full = count_stall(&conn->link, queue);
	sleeps = full && may_wait(conn);
	if (unlikely(sleeps)) {
		conn_get(conn);
		in_time = await_slot_drops_lock((struct sleeper){ conn, queue, &srq->lock }, post,
						guard);
	}
	if (unlikely(srq->closed))
		err = post_refuse(&conn->pub, post, EINVAL, "the shared receive queue has closed");
	else if (unlikely(!in_time))
		err = refuse_late(OP_RECV);
	else
		err = full && !sleeps ? refuse_full(OP_RECV) : new_request(conn, queue, post, &req);
	if (likely(req))
		srq_submit_locked(srq, req);
	unlock(&srq->lock);
	if (unlikely(sleeps))
		conn_put(conn);
	return err;
}

int post_guarded(struct conn *conn, const struct post *post, struct cancel_guard guard)
{
	if (unlikely(engine_inherited(conn->engine)))
		return post_refuse(&conn->pub, post, EINVAL, INHERITED);
	if (post->op == OP_RECV && conn->link.srq)
		return post_shared(conn, post, guard);
	conn_lock(conn);
	return post_and_unlock(conn, post, guard);
}

bool post_withdraw(struct conn *conn, ctx_callback_t callback, const void *arg)
{
	struct request *req;

	if (conn->link.srq)
		return srq_withdraw(conn->link.srq, callback, arg);
	conn_lock(conn);
	req = queue_withdraw(&conn->link.rq, callback, arg);
	if (req)
		queue_put_slot(&conn->link.rq, req);
	conn_unlock(conn);
	return req;
}

static int post_any(msk_trans_t *trans, const struct post *post)
{
	CANCEL_GUARD_UNLESS(guard, this_worker);

	if (unlikely(!trans))
		return post_refuse(NULL, post, EINVAL, "the transport is NULL");
	return post_guarded(conn_of(trans), post, guard);
}

/* The fast path leaves through tail calls of the next functions, so it saves no registers. */
static NOINLINE int post_one(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
			     ctx_callback_t err_callback, void *arg, enum op op)
{
	return post_any(trans, POST(op, 1, NULL, 0));
}

static NOINLINE int unlock_and_post_one(struct conn *conn, msk_data_t *data,
					ctx_callback_t callback, ctx_callback_t err_callback,
					void *arg, enum op op)
{
	conn_unlock(conn);
	return post_one(&conn->pub, data, callback, err_callback, arg, op);
}

/* The arguments are taken back from the free slot, so the fast path needs no registers for them. */
static NOINLINE int unlock_and_post_again(struct conn *conn, const struct request *req)
{
	return unlock_and_post_one(conn, req->data, req->callback, req->err_callback, req->arg,
				   req->op);
}

static ALWAYS_INLINE int commit_and_unlock(struct conn *conn, struct queue *queue, enum op op,
					   bool own_worker)
{
	struct request *req = queue_get_slot(queue);

	probe_post(conn, req);
	if (!own_worker)
		queue_prefetch_slot(queue);
	queue_append(queue, req);
	submit_drops_lock(conn, op, own_worker);
	/* A live connection cannot end without its worker. */
	if (own_worker)
		unlock_lightly(&conn->link.lock);
	else
		conn_unlock(conn);
	return 0;
}

/* Only a thread of the application's can be cancelled, or be the child of a fork. */
static ALWAYS_INLINE int commit_guarded_and_unlock(struct conn *conn, struct queue *queue,
						   enum op op)
{
	CANCEL_GUARD_UNLESS(guard, this_worker);

	if (likely(!engine_inherited(conn->engine)))
		return commit_and_unlock(conn, queue, op, false);
	conn_unlock(conn);
	return post_refuse(&conn->pub, &(struct post){ .op = op }, EINVAL, INHERITED);
}

/* The header is filled in already. Returns false if the element is not one for the fast path. */
static ALWAYS_INLINE bool fill_fast(const struct conn *conn, struct request *req,
				    const msk_data_t *data, enum op op)
{
	req->num_sge = 1;
	/* A size of 0 wraps round. */
	if (unlikely(size_of(data, op) - 1 >= conn->link.max_message ||
		     fill_sge(conn, req->sge, data, op) ||
		     (op != OP_RECV && req->sge[0].lkey != conn->uses.latest)))
		return false;
	req->length = req->sge[0].length;
	return true;
}

bool post_wait_fast(struct conn *conn, const struct post *post)
{
	struct request *req;

	if (post->op != OP_SEND || post->count != 1 || !post->data ||
	    engine_inherited(conn->engine))
		return false;
	conn_lock(conn);
	if (likely(conn->fast_worker != NO_FAST_POSTS && queue_has_slot(&conn->link.sq))) {
		req = conn->link.sq.free;
		fill_header(req, post);
		req->alone = true;
		if (likely(fill_fast(conn, req, post->data, OP_SEND)))
			return !commit_and_unlock(conn, &conn->link.sq, OP_SEND, false);
	}
	conn_unlock(conn);
	return false;
}

/*
 * The fast path needs a live connection, one valid element that is not empty, and a free slot. A
 * send must also be from the same region as the one before it.
 */
static ALWAYS_INLINE int post_fast_and_unlock(struct conn *conn, msk_data_t *data,
					      ctx_callback_t callback, ctx_callback_t err_callback,
					      void *arg, enum op op, bool own_worker)
{
	struct queue *queue = op == OP_RECV ? &conn->link.rq : &conn->link.sq;
	struct request *req = queue->free;

	if (unlikely((own_worker ? !req : !queue_has_slot(queue)) || !data))
		return unlock_and_post_one(conn, data, callback, err_callback, arg, op);
	fill_header(req, POST(op, 1, NULL, 0));
	if (unlikely(!fill_fast(conn, req, data, op)))
		return unlock_and_post_again(conn, req);
	return own_worker ? commit_and_unlock(conn, queue, op, true)
			  : commit_guarded_and_unlock(conn, queue, op);
}

/* The caller is not the connection's worker, or the fast path is shut. */
static NOINLINE int post_other_and_unlock(struct conn *conn, msk_data_t *data,
					  ctx_callback_t callback, ctx_callback_t err_callback,
					  void *arg, enum op op)
{
	if (conn->fast_worker == NO_FAST_POSTS)
		return unlock_and_post_one(conn, data, callback, err_callback, arg, op);
	if (op == OP_RECV)
		return post_fast_and_unlock(conn, data, callback, err_callback, arg, OP_RECV,
					    false);
	return post_fast_and_unlock(conn, data, callback, err_callback, arg, OP_SEND, false);
}

static ALWAYS_INLINE int post_fast(msk_trans_t *trans, msk_data_t *data, ctx_callback_t callback,
				   ctx_callback_t err_callback, void *arg, enum op op)
{
	struct conn *conn = conn_of(trans);

	if (unlikely(!trans || (op == OP_RECV && conn->link.srq) || !try_lock(&conn->link.lock)))
		return post_one(trans, data, callback, err_callback, arg, op);
	if (unlikely(conn->fast_worker != this_worker))
		return post_other_and_unlock(conn, data, callback, err_callback, arg, op);
	return post_fast_and_unlock(conn, data, callback, err_callback, arg, op, true);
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

PUBLIC int msk_post_send_imm(msk_trans_t *trans, msk_data_t *data, int num_sge, uint32_t value,
			     ctx_callback_t callback, ctx_callback_t err_callback, void *arg)
{
	return post_any(trans, POST(OP_SEND_IMM, num_sge, NULL, value));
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
