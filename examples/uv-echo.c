/* SPDX-License-Identifier: MIT */
/*
 * The echo server inside a libuv loop. The library starts no thread: libuv watches one descriptor
 * for it, and every callback runs within msk_loop_run(). So nothing here needs a lock, and nothing
 * may block. SIGINT and SIGTERM close all connections.
 */
#include "common.h"

#include <signal.h>
#include <sys/queue.h>
#include <uv.h>

#define MAX_MESSAGE 4096
#define DEPTH 4 /* the messages that one client can have in flight */

struct client {
	LIST_ENTRY(client) link;
	msk_trans_t *trans;
};

static LIST_HEAD(, client) clients;
static msk_trans_t *listener;
static msk_loop_t *rdma;

static void received(msk_trans_t *trans, msk_data_t *data, void *pool);

static void check_uv(int error, const char *what)
{
	if (error)
		errx(1, "%s: %s", what, uv_strerror(error));
}

/*
 * With a loop, msk_destroy_trans() returns before the buffers have come back. So try to destroy the
 * pool after each one; that fails harmlessly until the last is back.
 */
static void release(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	msk_pool_t *pool = arg;

	msk_pool_put(pool, data);
	msk_pool_destroy(&pool);
}

/*
 * There are fewer buffers than a queue's depth, so a post fails only if the connection is ending.
 */
static void receive(msk_trans_t *trans, msk_data_t *data, void *pool)
{
	if (msk_post_recv(trans, data, received, release, pool))
		release(trans, data, pool);
}

static void received(msk_trans_t *trans, msk_data_t *data, void *pool)
{
	if (msk_post_send(trans, data, receive, release, pool))
		release(trans, data, pool);
}

static void forget(msk_trans_t *trans)
{
	struct client *client = trans->private_data;

	LIST_REMOVE(client, link);
	msk_destroy_trans(&client->trans);
	free(client);
}

/* If accepting has failed, this is the last callback: there will be no disconnect callback. */
static void accepted(msk_trans_t *trans, int error, void *arg)
{
	if (error)
		forget(trans);
}

static int post_receives(msk_trans_t *child)
{
	msk_pool_t *pool = msk_pool_new(child, DEPTH, MAX_MESSAGE, IBV_ACCESS_LOCAL_WRITE);
	msk_data_t *buffers[DEPTH];

	if (!pool)
		return errno;
	/*
	 * Take all the buffers before posting any, or a failed post could free the pool too soon.
	 */
	for (int i = 0; i < DEPTH; i++)
		buffers[i] = msk_pool_get(pool);
	for (int i = 0; i < DEPTH; i++)
		receive(child, buffers[i], pool);
	return 0;
}

static int welcome(msk_trans_t *child)
{
	struct client *client = calloc(1, sizeof(*client));
	int error = client ? post_receives(child) : ENOMEM;

	if (!error)
		error = msk_start_finalize(child, accepted, NULL);
	if (error) {
		free(client);
		return error;
	}
	client->trans = child;
	child->private_data = client;
	LIST_INSERT_HEAD(&clients, client, link);
	return 0;
}

static void requested(msk_trans_t *from, msk_trans_t *child, void *arg)
{
	int error;

	/*
	 * A NULL child means that the listener has stopped. That is a failure, unless we stopped
	 * it.
	 */
	if (!child) {
		error = msk_get_reason(from, NULL);
		check(from, error == ECANCELED ? 0 : error, "listen");
		return;
	}
	error = welcome(child);
	if (error) {
		warnx("refusing a client: %s", strerror(error));
		msk_destroy_trans(&child);
	}
}

/* One call does a bounded amount of work. If more is left, the descriptor stays readable. */
static void rdma_ready(uv_poll_t *handle, int error, int events)
{
	check_uv(error, "watch the loop");
	check(NULL, msk_loop_run(rdma), "run the loop");
}

static void signalled(uv_signal_t *handle, int number)
{
	uv_stop(handle->loop);
}

static void close_handle(uv_handle_t *handle, void *arg)
{
	uv_close(handle, NULL);
}

static void run(uv_loop_t *loop)
{
	static const int numbers[] = { SIGINT, SIGTERM };
	uv_signal_t signals[2];
	uv_poll_t watcher;

	/* libuv's errors are negative errno values. */
	for (int i = 0; i < 2; i++) {
		check_uv(uv_signal_init(loop, &signals[i]), "catch signals");
		check_uv(uv_signal_start(&signals[i], signalled, numbers[i]), "catch signals");
	}
	check_uv(uv_poll_init(loop, &watcher, msk_loop_fd(rdma)), "watch the loop");
	check_uv(uv_poll_start(&watcher, UV_READABLE, rdma_ready), "watch the loop");
	start_listening(listener);
	uv_run(loop, UV_RUN_DEFAULT);

	/* libuv must stop watching the descriptor before the library closes it. */
	uv_walk(loop, close_handle, NULL);
	uv_run(loop, UV_RUN_DEFAULT);
	check_uv(uv_loop_close(loop), "close libuv's loop");
}

/* With a loop, each destroy returns at once. The last callbacks run within msk_loop_destroy(). */
static void shut_down(void)
{
	struct client *client;

	msk_destroy_trans(&listener);
	for (client = LIST_FIRST(&clients); client; client = LIST_NEXT(client, link))
		msk_destroy_trans(&client->trans);
	check(NULL, msk_loop_destroy(&rdma), "destroy the loop");
}

int main(int argc, char **argv)
{
	msk_trans_attr_t attr = { .server = 64, .disconnect_callback = forget };

	if (argc != 3)
		errx(2, "usage: ADDRESS PORT");
	attr.node = argv[1];
	attr.port = argv[2];
	check(NULL, msk_init(&listener, &attr), "init");
	rdma = msk_loop_new(listener);
	if (!rdma)
		errx(1, "%s", msk_last_error());
	check(listener, msk_set_request_callback(listener, requested, NULL), "take requests");
	run(uv_default_loop());
	shut_down();
	return 0;
}
