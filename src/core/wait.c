/* SPDX-License-Identifier: MIT */
#include "conn.h"
#include "wait.h"

void waiter_wake(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct waiter *waiter = arg;

	lock(&waiter->lock);
	waiter->done = true;
	if (waiter->worker)
		worker_notify(waiter->worker);
	else
		cond_signal(&waiter->cond);
	unlock(&waiter->lock);
}

static int check_wait(msk_trans_t *trans, enum op op)
{
	if (!trans)
		return EINVAL;
	if (conn_of(trans)->engine->threadless)
		return ENOTSUP;
	/*
	 * A single receive cannot be taken back out of an SRQ. If the peer left, only the last
	 * destroy could end this wait, and that destroy would itself wait for the callback.
	 */
	return op == OP_RECV && this_worker && conn_of(trans)->link.srq ? EDEADLK : 0;
}

static int post(msk_trans_t *trans, enum op op, msk_data_t *data, int num_sge, msk_rloc_t *rloc,
		struct waiter *waiter)
{
	ctx_callback_t wake = waiter_wake;

	switch (op) {
	case OP_RECV:
		return msk_post_n_recv(trans, data, num_sge, wake, wake, waiter);
	case OP_SEND:
		return msk_post_n_send(trans, data, num_sge, wake, wake, waiter);
	case OP_READ:
		return msk_post_n_read(trans, data, num_sge, rloc, wake, wake, waiter);
	default:
		return msk_post_n_write(trans, data, num_sge, rloc, wake, wake, waiter);
	}
}

static int post_and_wait(msk_trans_t *trans, enum op op, msk_data_t *data, int num_sge,
			 msk_rloc_t *rloc)
{
	struct waiter waiter = { .worker = this_worker };
	int err = check_wait(trans, op) ?: post(trans, op, data, num_sge, rloc, &waiter);

	if (err)
		return err;
	/* The transport may be gone from here on, so only the waiter is touched. */
	if (waiter.worker)
		worker_wait(waiter.worker, &waiter.done);
	/* Lock even if the wait is over, for the waker must be done with this stack frame. */
	lock(&waiter.lock);
	while (!waiter.done)
		cond_wait(&waiter.cond, &waiter.lock, NULL);
	unlock(&waiter.lock);
	return waiter.err;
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
