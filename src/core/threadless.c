/* SPDX-License-Identifier: MIT */
/* An engine without threads. The caller of msk_loop_run() is its CM thread and its one worker. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "conn.h"

struct msk_loop {
	struct engine *engine;
	int epoll; /* holds the epoll descriptors of the CM's loop and the worker's */
	atomic_bool running;
};

PUBLIC msk_loop_t *msk_loop_new(msk_trans_t *trans)
{
	struct msk_loop *loop;
	int err;

	if (!trans)
		return null_with_errno(EINVAL);
	loop = calloc(1, sizeof(*loop));
	if (!loop)
		return null_with_errno(ENOMEM);
	loop->engine = conn_of(trans)->engine;
	loop->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (loop->epoll < 0) {
		err = last_error();
		goto err_free;
	}
	loop_lock(&loop->engine->cm);
	err = engine_start_threadless(loop->engine, loop->epoll);
	loop_unlock(&loop->engine->cm);
	if (err)
		goto err_close;
	engine_get(loop->engine);
	return loop;

err_close:
	close(loop->epoll);
err_free:
	free(loop);
	return null_with_errno(err);
}

PUBLIC int msk_loop_fd(msk_loop_t *loop)
{
	return loop ? loop->epoll : -1;
}

PUBLIC int msk_loop_run(msk_loop_t *loop)
{
	if (!loop)
		return EINVAL;
	if (this_worker || atomic_exchange(&loop->running, true))
		return EBUSY;
	loop_lock(&loop->engine->cm);
	loop_run(&loop->engine->cm);
	loop_unlock(&loop->engine->cm);
	worker_run_once(loop->engine->workers.at);
	loop->running = false;
	return 0;
}

PUBLIC int msk_loop_destroy(msk_loop_t **loopp)
{
	struct msk_loop *loop = loopp ? *loopp : NULL;
	int err;

	if (!loop)
		return 0;
	while (!(err = msk_loop_run(loop)) && loop->engine->destroying)
		poll(&(struct pollfd){ .fd = loop->epoll, .events = POLLIN }, 1, -1);
	if (err || loop->engine->transports)
		return EBUSY;
	close(loop->epoll);
	engine_put(loop->engine);
	free(loop);
	*loopp = NULL;
	return 0;
}
