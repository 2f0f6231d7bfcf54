/* SPDX-License-Identifier: MIT */
#include "conn.h"
#include "engine.h"
#include "wait.h"

void waiter_wake(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct waiter *waiter = arg;

	lock(&waiter->lock);
	waiter->done = true;
	if (waiter->worker)
		worker_poke(waiter->worker);
	else
		cond_signal(&waiter->cond);
	unlock(&waiter->lock);
}

static int check_threads(msk_trans_t *trans)
{
	return trans && conn_of(trans)->engine->threadless ? ENOTSUP : 0;
}

/* The transport may be gone by now, so only the waiter is touched. */
static int finish(struct waiter *waiter, int post_err)
{
	if (post_err)
		return post_err;
	if (waiter->worker)
		worker_wait(waiter->worker, &waiter->done);
	/* Even if it is done: the waker must have let go before the waiter leaves the stack. */
	lock(&waiter->lock);
	while (!waiter->done)
		cond_wait(&waiter->cond, &waiter->lock, NULL);
	unlock(&waiter->lock);
	return waiter->err;
}

PUBLIC int msk_wait_n_recv(msk_trans_t *trans, msk_data_t *data, int num_sge)
{
	struct waiter w = { .worker = this_worker };

	return finish(
		&w, check_threads(trans)
			    ?: msk_post_n_recv(trans, data, num_sge, waiter_wake, waiter_wake, &w));
}

PUBLIC int msk_wait_n_send(msk_trans_t *trans, msk_data_t *data, int num_sge)
{
	struct waiter w = { .worker = this_worker };

	return finish(
		&w, check_threads(trans)
			    ?: msk_post_n_send(trans, data, num_sge, waiter_wake, waiter_wake, &w));
}

PUBLIC int msk_wait_n_read(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc)
{
	struct waiter w = { .worker = this_worker };

	return finish(&w, check_threads(trans)
				  ?: msk_post_n_read(trans, data, num_sge, rloc, waiter_wake,
						     waiter_wake, &w));
}

PUBLIC int msk_wait_n_write(msk_trans_t *trans, msk_data_t *data, int num_sge, msk_rloc_t *rloc)
{
	struct waiter w = { .worker = this_worker };

	return finish(&w, check_threads(trans)
				  ?: msk_post_n_write(trans, data, num_sge, rloc, waiter_wake,
						      waiter_wake, &w));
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
