/* SPDX-License-Identifier: MIT */
/*
 * A thread that is cancelled in a wait takes its stack with it, and perhaps its descriptors. So a
 * wait that can be cancelled keeps its waiter on the heap, and has stand-ins take the results. If
 * its request cannot be withdrawn, that goes on as an orphan, whose callback frees the waiter.
 *
 * A device cannot give a receive back. So one whose wait times out stays posted on every provider,
 * with its waiter on the heap too, until another wait for the same memory takes that waiter up.
 */
#include <stdlib.h>

#include "close.h"
#include "collect.h"
#include "overdue.h"
#include "post.h"
#include "wait.h"

/* This result, which is no errno value, says that the waiter is no longer the caller's. */
#define OVERDUE (-1)

struct waiter {
	struct overdue overdue;
	struct conn *conn; /* on which it was posted */
	struct worker *worker; /* set if the caller is a callback */
	enum op op;
	int err; /* set before the callback, and read after it */

	/* This leaf lock guards the rest. */
	struct lock lock;
	struct cond cond;
	atomic_bool done;
	bool posted;
	bool orphaned;
	bool listed; /* it is overdue, and so has neither a thread nor a transport */
	struct conn *other; /* with a reference: another that a shared receive has ended on */
	enum ibv_wc_status status;
	msk_data_t stand_ins[];
};

void waiter_set_error(const struct request *req, int err)
{
	((struct waiter *)req->arg)->err = err;
}

/* The peer takes the message for delivered, so the connection must not go on without it. */
static void report_lost_message(struct conn *conn)
{
	static const char why[] = "a message was lost: the wait that it reached had been cancelled";

	conn_lock(conn);
	conn->pub.stats.rx_err++;
	if (conn->reason) {
		link_log(&conn->link, MSK_DEBUG_EVENT, "%s", why);
	} else {
		conn_set_reason(conn, ECONNABORTED, "%s", why);
		conn_stop_posts(conn, MSK_CLOSING);
		link_schedule(&conn->link);
	}
	conn_unlock(conn);
}

/* The request has ended on @conn, and nobody waits for it. */
static void orphan_free(struct waiter *waiter, struct conn *conn)
{
	if (waiter->op == OP_RECV && waiter->status == IBV_WC_SUCCESS)
		report_lost_message(conn);
	if (waiter->other)
		conn_put(waiter->other);
	free(waiter);
}

void waiter_wake(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct waiter *waiter = arg;
	bool orphaned;

	lock(&waiter->lock);
	waiter->status = READ_ONCE(data->status);
	orphaned = waiter->orphaned;
	if (!orphaned && !waiter->listed && conn_of(trans) != waiter->conn) {
		waiter->other = conn_of(trans);
		conn_get(waiter->other);
	}
	waiter->done = true;
	if (waiter->worker)
		worker_notify(waiter->worker);
	else
		cond_signal(&waiter->cond);
	unlock(&waiter->lock);
	if (unlikely(orphaned))
		orphan_free(waiter, conn_of(trans));
}

/* Leave the request to itself. Returns false if it has ended already. */
static bool make_orphan(struct waiter *waiter)
{
	bool orphaned;

	lock(&waiter->lock);
	orphaned = waiter->orphaned = !waiter->done;
	unlock(&waiter->lock);
	return orphaned;
}

static void wait_cancelled(void *arg)
{
	struct waiter *waiter = arg;
	struct conn *conn = waiter->conn;

	if (!waiter->posted || (waiter->op == OP_RECV && post_withdraw(conn, waiter_wake, waiter)))
		free(waiter);
	else if (!make_orphan(waiter))
		orphan_free(waiter, waiter->other ?: conn);
	conn_put(conn);
}

static void unlock_waiter(void *arg)
{
	unlock(&((struct waiter *)arg)->lock);
}

static COLD int explain(const struct waiter *waiter)
{
	msk_trans_t *trans = &(waiter->other ?: waiter->conn)->pub;
	const char *name = op_name(waiter->op), *reason;

	msk_get_reason(trans, &reason);
	if (waiter->status == IBV_WC_WR_FLUSH_ERR)
		return error_set(trans, waiter->err, "cannot finish the %s: %s", name,
				 *reason ? reason : "the connection was not established");
	return error_set(trans, waiter->err, "cannot finish the %s: %s (%s)", name, reason,
			 msk_wc_status_str(waiter->status));
}

static bool collect(struct waiter *waiter, const struct post *post)
{
	waiter->posted = true;
	return collect_wait(waiter->conn, post, &waiter->done);
}

/* Returns false if the @deadline, which may be 0 for none, has come first. */
static bool sleep_until(struct waiter *waiter, uint64_t deadline, struct cancel_guard guard)
{
	bool done, in_time = !waiter->worker;
	struct deadline space;

	if (waiter->worker)
		worker_wait(waiter->worker, &waiter->done, deadline);
	/* Lock even if the wait is over, for the waker must be done with the waiter. */
	lock(&waiter->lock);
	while (!waiter->done && in_time)
		in_time = cond_wait_cancellable(&waiter->cond, &waiter->lock,
						deadline_at(&space, deadline), guard, unlock_waiter,
						waiter);
	done = waiter->done;
	unlock(&waiter->lock);
	return done;
}

static struct overdue_list overdue_of(struct conn *conn)
{
	struct srq *srq = conn->link.srq;

	return srq ? (struct overdue_list){ &srq->overdue, &srq->lock }
		   : (struct overdue_list){ &conn->overdue, &conn->link.lock };
}

/* Hand the waiter over to its queue's list. Returns false if the receive has ended after all. */
static COLD bool make_overdue(struct waiter *waiter, const struct post *post)
{
	struct overdue_list list = overdue_of(waiter->conn);
	const msk_data_t *data = post->data;
	bool listed;

	for (int i = 0; i < post->count; i++) {
		if (i)
			data = data->next;
		waiter->stand_ins[i].data = data->data;
		waiter->stand_ins[i].max_size = data->max_size;
	}
	waiter->overdue.count = post->count;
	waiter->overdue.elements = waiter->stand_ins;
	lock(list.lock);
	lock(&waiter->lock);
	listed = waiter->listed = !waiter->done;
	waiter->worker = NULL;
	unlock(&waiter->lock);
	if (listed)
		overdue_add_locked(list, &waiter->overdue);
	unlock(list.lock);
	return listed;
}

/* Return the waiter that an earlier wait has left for the memory of @post, or NULL. */
static struct waiter *take_overdue(struct conn *conn, const struct post *post)
{
	struct overdue_list list = overdue_of(conn);
	struct overdue *receive;
	struct waiter *waiter;

	if (likely(!READ_ONCE(*list.head)) || conn_is_gone(conn) || engine_inherited(conn->engine))
		return NULL;
	receive = overdue_take(list, post->data, post->count);
	if (!receive)
		return NULL;
	waiter = container_of(receive, struct waiter, overdue);
	lock(&waiter->lock);
	waiter->listed = false;
	waiter->conn = conn;
	waiter->worker = this_worker;
	unlock(&waiter->lock);
	return waiter;
}

/* Nothing but the connection's end takes the memory of a send, read or write from a device. */
static COLD int abort_for_lateness(struct waiter *waiter, struct cancel_guard guard)
{
	static const char why[] = "an operation has taken longer than MSK_OPT_SEND_TIMEOUT_MS";
	struct conn *conn = waiter->conn;

	loop_lock(&conn->engine->cm);
	close_at_once(conn, ETIMEDOUT, why);
	loop_unlock(&conn->engine->cm);
	if (waiter->posted)
		sleep_until(waiter, 0, guard);
	return error_set(&conn->pub, ETIMEDOUT, "cannot finish the %s: %s", op_name(waiter->op),
			 why);
}

static int post_and_sleep(struct waiter *waiter, const struct post *post, struct cancel_guard guard)
{
	int err;

	if (!waiter->posted) {
		err = post_guarded(waiter->conn, post, guard);
		if (unlikely(err == ETIMEDOUT) && post->op != OP_RECV)
			return abort_for_lateness(waiter, guard);
		waiter->posted = !err;
		if (err || (!waiter->worker && collect(waiter, post)))
			return err;
	}
	if (unlikely(!sleep_until(waiter, post->deadline, guard))) {
		if (post->op != OP_RECV)
			return abort_for_lateness(waiter, guard);
		if (make_overdue(waiter, post))
			return OVERDUE;
	}
	err = waiter->err ? explain(waiter) : 0;
	if (waiter->other)
		conn_put(waiter->other);
	return err;
}

static void copy_results(const struct waiter *waiter, const struct post *post)
{
	msk_data_t *data = post->data;

	WRITE_ONCE(data->status, waiter->status);
	if (post->op != OP_RECV || waiter->status)
		return;
	data->size = waiter->stand_ins[0].size;
	for (int i = 1; i < post->count; i++) {
		data = data->next;
		data->size = waiter->stand_ins[i].size;
	}
}

/* This is a function of its own, since the handler's setjmp() slows all that shares its frame. */
static NOINLINE int sleep_cancellably(struct waiter *waiter, const struct post *post,
				      struct cancel_guard guard)
{
	int err;

	pthread_cleanup_push(wait_cancelled, waiter);
	err = post_and_sleep(waiter, post, guard);
	pthread_cleanup_pop(0);
	return err;
}

static ALWAYS_INLINE int wait_with(struct waiter *waiter, struct post *post,
				   struct cancel_guard guard)
{
	post->arg = waiter;
	if (!waiter->worker && post_wait_fast(waiter->conn, post) && collect(waiter, post))
		return 0;
	if (guard.state == PTHREAD_CANCEL_ENABLE)
		return sleep_cancellably(waiter, post, guard);
	return post_and_sleep(waiter, post, guard);
}

/* A count that is out of range will fail the post, before any stand-in is used. */
static struct waiter *waiter_new(struct conn *conn, enum op op, int count)
{
	int stand_ins = op == OP_RECV && count > 0 && count <= QUEUE_MAX_SGE ? count : 1;
	struct waiter *waiter = malloc(sizeof(*waiter) + (size_t)stand_ins * sizeof(msk_data_t));

	if (!waiter)
		return NULL;
	*waiter = (struct waiter){ .conn = conn, .worker = this_worker, .op = op };
	for (int i = 0; i < stand_ins; i++)
		waiter->stand_ins[i] = (msk_data_t){ .next = &waiter->stand_ins[i + 1] };
	return waiter;
}

static int wait_on_heap(struct waiter *waiter, struct post *post, struct cancel_guard guard)
{
	int err;

	post->stand_in = waiter->stand_ins;
	err = wait_with(waiter, post, guard);
	if (unlikely(err == OVERDUE))
		return error_routine(ETIMEDOUT,
				     "no message has come within MSK_OPT_RECV_TIMEOUT_MS");
	if (waiter->posted)
		copy_results(waiter, post);
	free(waiter);
	return err;
}

static NOINLINE int wait_on_stack(struct conn *conn, struct post *post)
{
	struct waiter waiter = { .conn = conn, .worker = this_worker, .op = post->op };

	return wait_with(&waiter, post, (struct cancel_guard){ PTHREAD_CANCEL_DISABLE });
}

static int wait_guarded(struct conn *conn, struct post *post)
{
	CANCEL_GUARD_UNLESS(guard, this_worker);
	struct waiter *waiter = post->op == OP_RECV ? take_overdue(conn, post) : NULL;
	bool may_be_left = post->op == OP_RECV && post->deadline;
	int err;

	if (!waiter && (guard.state == PTHREAD_CANCEL_ENABLE || may_be_left))
		waiter = waiter_new(conn, post->op, post->count);
	if (unlikely(!waiter && may_be_left))
		return post_refuse(&conn->pub, post, ENOMEM, "out of memory");
	/* The region may be gone by the time that the wait times out. */
	if (unlikely(may_be_left))
		waiter->overdue.keys = overdue_keys(post->data, post->count);
	conn_get(conn);
	/* Without memory for a waiter, the wait works all the same, but cannot be cancelled. */
	err = waiter ? wait_on_heap(waiter, post, guard) : wait_on_stack(conn, post);
	conn_put(conn);
	return err;
}

static int post_and_wait(msk_trans_t *trans, enum op op, msk_data_t *data, int num_sge,
			 msk_rloc_t *rloc)
{
	struct post post = { op, num_sge, data, rloc, waiter_wake, waiter_wake, .waits = true };
	struct conn *conn = conn_of(trans);

	pthread_testcancel();
	if (!trans)
		return post_refuse(NULL, &post, EINVAL, "the transport is NULL");
	if (conn->engine->threadless)
		return error_set(trans, ENOTSUP, "cannot wait for the %s: " THREADLESS,
				 op_name(op));
	/*
	 * A single receive cannot be taken back out of a device's SRQ. If the peer left, only the
	 * last destroy could end this wait, and that destroy would itself wait for the callback.
	 */
	if (op == OP_RECV && this_worker && conn->link.srq)
		return error_set(trans, EDEADLK,
				 "cannot wait for a shared receive in a callback: post it instead");
	post.deadline = post_deadline(conn, op);
	return wait_guarded(conn, &post);
}

PUBLIC int msk_wait_n_recv(msk_trans_t *trans, msk_data_t *data, int num_sge)
{
	return post_and_wait(trans, OP_RECV, data, num_sge, NULL);
}

PUBLIC int msk_wait_n_send(msk_trans_t *trans, msk_data_t *data, int num_sge)
{
	return post_and_wait(trans, OP_SEND, data, num_sge, NULL);
}

PUBLIC int msk_wait_n_read(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc)
{
	return post_and_wait(trans, OP_READ, data, num_sge, rloc);
}

PUBLIC int msk_wait_n_write(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc)
{
	return post_and_wait(trans, OP_WRITE, data, num_sge, rloc);
}

PUBLIC int msk_wait_recv(msk_trans_t *trans, msk_data_t *data)
{
	return msk_wait_n_recv(trans, data, 1);
}

PUBLIC int msk_wait_send(msk_trans_t *trans, msk_data_t *data)
{
	return msk_wait_n_send(trans, data, 1);
}

PUBLIC int msk_wait_read(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc)
{
	return msk_wait_n_read(trans, data, 1, rloc);
}

PUBLIC int msk_wait_write(msk_trans_t *trans, msk_data_t *data, msk_rloc_t *rloc)
{
	return msk_wait_n_write(trans, data, 1, rloc);
}
