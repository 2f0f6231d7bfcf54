/* SPDX-License-Identifier: MIT */
/* An engine without threads. The caller of msk_loop_run() is its CM thread and its one worker. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"
#include "conn.h"

struct msk_loop {
	struct engine *engine;
	int epoll; /* holds the epoll descriptors of the CM's loop and the worker's */
	atomic_bool running;
};

/*
 * One provider is enough, since a transport starts the others when it needs them. The caller holds
 * the CM lock. *@why is NULL if the result says it all.
 */
static int start(struct msk_loop *loop, const char **why)
{
	const struct provider_list *choice = engine_choice(loop->engine);
	int i = 0, err;

	do
		err = engine_start_threadless(loop->engine, choice->at[i], loop->epoll);
	while (err && ++i < choice->count);
	if (err == EBUSY)
		*why = "the transport's threads, or another loop, have been started already";
	else if (err)
		*why = providers_get(choice->at[i - 1]).explain_start(err);
	return err;
}

PUBLIC msk_loop_t *msk_loop_new(msk_trans_t *trans)
{
	const char *why = NULL;
	struct msk_loop *loop;
	CANCEL_GUARD(guard);
	int err;

	if (!trans)
		return error_null(NULL, EINVAL, "cannot make a loop: the transport is NULL");
	if (conn_is_gone(conn_of(trans)))
		return error_null(trans, EINVAL, "cannot make a loop: " DESTROYED);
	loop = calloc(1, sizeof(*loop));
	if (!loop)
		return error_null(trans, ENOMEM, "cannot make a loop: out of memory");
	loop->engine = conn_of(trans)->engine;
	loop->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (loop->epoll < 0) {
		err = last_error();
		goto err_free;
	}
	loop_lock(&loop->engine->cm);
	err = start(loop, &why);
	loop_unlock(&loop->engine->cm);
	if (err)
		goto err_close;
	engine_get(loop->engine);
	return loop;

err_close:
	close(loop->epoll);
err_free:
	free(loop);
	return error_null(trans, err, "cannot make a loop: %s", why ?: strerror(err));
}

PUBLIC int msk_loop_fd(msk_loop_t *loop)
{
	return loop ? loop->epoll
		    : error_set(NULL, -1, "cannot get a descriptor: the loop is NULL");
}

/* @action is for the sentence. */
static int run(struct msk_loop *loop, const char *action)
{
	struct engine *engine = loop->engine;

	if (this_worker)
		return error_set(NULL, EBUSY, "cannot %s the loop from a callback", action);
	if (!engine_inherited(engine)) {
		if (atomic_exchange(&loop->running, true))
			return error_set(NULL, EBUSY, "cannot %s the loop: another thread runs it",
					 action);
		loop_lock(&engine->cm);
		loop_run(&engine->cm);
		loop_unlock(&engine->cm);
		worker_run_once(engine->workers.at);
		loop->running = false;
	}
	/* The child of a callback that has just forked comes out here too. */
	if (engine_inherited(engine))
		return error_set(NULL, ENOTSUP, "cannot %s the loop: " INHERITED, action);
	return 0;
}

PUBLIC int msk_loop_run(msk_loop_t *loop)
{
	CANCEL_GUARD(guard);

	return loop ? run(loop, "run") : error_set(NULL, EINVAL, "cannot run the loop: it is NULL");
}

PUBLIC int msk_loop_destroy(msk_loop_t **loopp)
{
	struct msk_loop *loop = loopp ? *loopp : NULL;
	unsigned int left;
	CANCEL_GUARD(guard);
	int err;

	if (!loop)
		return 0;
	while (!(err = run(loop, "destroy")) && loop->engine->destroying)
		poll(&(struct pollfd){ .fd = loop->epoll, .events = POLLIN }, 1, -1);
	if (err)
		return err;
	loop_lock(&loop->engine->cm);
	left = loop->engine->transports;
	loop->engine->loop_destroyed = !left;
	loop_unlock(&loop->engine->cm);
	if (left)
		return error_set(NULL, EBUSY,
				 "cannot destroy the loop: %u of its transports are not destroyed",
				 left);
	close(loop->epoll);
	engine_put(loop->engine);
	free(loop);
	*loopp = NULL;
	return 0;
}
