/* SPDX-License-Identifier: MIT */
/*
 * Sending and receiving messages. The client sends each line of its input, and prints what comes
 * back. The server echoes for any number of clients, from callbacks, until it is killed.
 */
#include "common.h"

#define MAX_MESSAGE 4096
#define DEPTH 4 /* the messages that one client can have in flight */

static void received(msk_trans_t *trans, msk_data_t *data, void *pool);

/*
 * Each buffer alternates between a receive and a send. When the connection ends, this error
 * callback returns it to the pool.
 */
static void release(msk_trans_t *trans, msk_data_t *data, void *pool)
{
	msk_pool_put(pool, data);
}

/* A post that fails gets no callback, so we have to release the buffer ourselves. */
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

/* This is the connection's last callback, so every buffer is back in the pool by now. */
static void disconnected(msk_trans_t *trans)
{
	msk_pool_t *pool = trans->private_data;

	msk_destroy_trans(&trans);
	check(NULL, msk_pool_destroy(&pool), "free buffers");
}

static void welcome(msk_trans_t *child)
{
	msk_pool_t *pool = msk_pool_new(child, DEPTH, MAX_MESSAGE, IBV_ACCESS_LOCAL_WRITE);

	if (!pool) {
		warn("refusing a client");
		msk_destroy_trans(&child);
		return;
	}
	child->private_data = pool;
	/*
	 * Post the receives before accepting, since the client may send as soon as it is accepted.
	 */
	for (int i = 0; i < DEPTH; i++)
		receive(child, msk_pool_get(pool), pool);
	/* If accepting fails, the library makes no disconnect callback, so clean up here. */
	if (msk_finalize_accept(child))
		disconnected(child);
}

static _Noreturn void serve(msk_trans_attr_t *attr)
{
	msk_trans_t *listener, *child;

	attr->server = 64;
	attr->disconnect_callback = disconnected;
	check(NULL, msk_init(&listener, attr), "init");
	start_listening(listener);
	while ((child = msk_accept_one(listener)))
		welcome(child);
	errx(1, "%s", msk_last_error());
}

static void converse(msk_trans_t *trans, msk_data_t *line, msk_data_t *answer)
{
	sem_t answered;

	sem_init(&answered, 0, 0);
	while (read_line(line)) {
		/*
		 * Post the receive first. An answer that finds none is delayed, or on some devices
		 * lost.
		 */
		check(trans, msk_post_recv(trans, answer, wake, wake, &answered), "receive");
		check(trans, msk_wait_send(trans, line), "send");
		check(trans, await(&answered, answer), "receive");
		print_escaped(answer->data, answer->size);
	}
	sem_destroy(&answered);
}

static void run_client(msk_trans_attr_t *attr)
{
	msk_data_t *line, *answer;
	msk_trans_t *trans;
	msk_pool_t *pool;

	check(NULL, msk_init(&trans, attr), "init");
	/* msk_connect() finds the device, which must be known before memory can be registered. */
	check(trans, msk_connect(trans), "connect");
	pool = msk_pool_new(trans, 2, MAX_MESSAGE, IBV_ACCESS_LOCAL_WRITE);
	if (!pool)
		errx(1, "%s", msk_last_error());
	line = msk_pool_get(pool);
	answer = msk_pool_get(pool);
	check(trans, msk_finalize_connect(trans), "connect");

	converse(trans, line, answer);

	msk_destroy_trans(&trans);
	msk_pool_put(pool, line);
	msk_pool_put(pool, answer);
	check(NULL, msk_pool_destroy(&pool), "free buffers");
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "server") == 0)
		serve(&(msk_trans_attr_t){ .node = argv[2], .port = argv[3] });
	else if (argc == 4 && strcmp(argv[1], "client") == 0)
		run_client(&(msk_trans_attr_t){ .node = argv[2], .port = argv[3] });
	else
		errx(2, "usage: server|client ADDRESS PORT");
	return 0;
}
