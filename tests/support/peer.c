/* SPDX-License-Identifier: MIT */
#include "peer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_BUFFERS 8

static msk_trans_t *trans;
static msk_data_t buffers[MAX_BUFFERS];
static unsigned int buffer_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static msk_data_t *inbox[MAX_BUFFERS];
static unsigned int arrived, taken;
static bool ended;

/* A NULL @data is the end of the connection. */
static void on_event(msk_trans_t *unused, msk_data_t *data, void *arg)
{
	pthread_mutex_lock(&lock);
	if (data)
		inbox[arrived++ % MAX_BUFFERS] = data;
	else
		ended = true;
	pthread_cond_signal(&changed);
	pthread_mutex_unlock(&lock);
}

static void on_disconnect(msk_trans_t *closed)
{
	on_event(closed, NULL, NULL);
}

msk_trans_t *peer_open(char *port)
{
	msk_trans_attr_t attr = {
		.disconnect_callback = on_disconnect,
		.server = strcmp(port, "0") == 0,
		.node = getenv("VAHANA_TEST_ADDR") ?: "127.0.0.1",
		.port = port,
	};
	msk_trans_t *listener;

	if (!attr.server) {
		peer_check(msk_init(&trans, &attr), "init");
		peer_check(msk_connect(trans), "resolve");
		return trans;
	}
	peer_check(tool_listen(&listener, &attr), "listen");
	trans = msk_accept_one(listener);
	peer_check(trans ? 0 : errno, "accept");
	msk_destroy_trans(&listener);
	return trans;
}

void peer_finalize(void)
{
	peer_check(trans->server ? msk_finalize_accept(trans) : msk_finalize_connect(trans),
		   "handshake");
}

void peer_close(void)
{
	msk_destroy_trans(&trans);
	for (unsigned int i = 0; i < buffer_count; i++) {
		peer_check(msk_dereg_mr(buffers[i].mr), "deregister");
		free(buffers[i].data);
	}
}

msk_data_t *peer_buffer(uint32_t size, int access)
{
	msk_data_t *buffer;

	peer_check(buffer_count < MAX_BUFFERS ? 0 : ENOBUFS, "allocate");
	buffer = &buffers[buffer_count++];
	buffer->max_size = size;
	buffer->data = calloc(1, size);
	peer_check(buffer->data ? 0 : ENOMEM, "allocate");
	buffer->mr = msk_reg_mr(trans, buffer->data, size, IBV_ACCESS_LOCAL_WRITE | access);
	peer_check(buffer->mr ? 0 : errno, "register");
	return buffer;
}

static void check_unless_peer_left(int err, const char *what)
{
	if (err && msk_get_reason(trans, NULL) != ECONNRESET)
		peer_check(err, what);
}

void peer_post_recv(msk_data_t *buffer)
{
	check_unless_peer_left(msk_post_recv(trans, buffer, on_event, NULL, NULL),
			       "post a receive");
}

void peer_send(msk_data_t *buffer, uint32_t size)
{
	buffer->size = size;
	check_unless_peer_left(msk_wait_send(trans, buffer), "send");
}

msk_data_t *peer_next_message(void)
{
	msk_data_t *message = NULL;

	pthread_mutex_lock(&lock);
	while (taken == arrived && !ended)
		pthread_cond_wait(&changed, &lock);
	if (taken != arrived)
		message = inbox[taken++ % MAX_BUFFERS];
	pthread_mutex_unlock(&lock);
	return message;
}
