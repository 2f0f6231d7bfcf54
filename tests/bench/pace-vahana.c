/* SPDX-License-Identifier: MIT */
/* The echoes of pace.h on a server's connection, with the classic API and the default options. */
#include <arpa/inet.h>
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <vahana.h>

#include "pace.h"

/* As in a real server, each message in flight has descriptors of its own. */
static struct {
	_Alignas(64) msk_data_t in;
	_Alignas(64) msk_data_t out;
} messages[MAX_POSTERS][WINDOW];

static msk_trans_t *listener, *client, *server;
static struct ibv_mr *mr;
static char buffer[MESSAGE_SIZE];

static struct {
	_Alignas(128) unsigned long unposted;
	unsigned long awaited;
	sem_t over;
} relay;

static void *connect_client(void *arg)
{
	check(msk_connect(client) ?: msk_finalize_connect(client), "connect");
	return NULL;
}

static void describe_messages(void)
{
	mr = msk_reg_mr(server, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE);
	check(mr ? 0 : errno, "register");
	for (int i = 0; i < MAX_POSTERS; i++)
		for (int j = 0; j < WINDOW; j++)
			messages[i][j].in = messages[i][j].out =
				(msk_data_t){ MESSAGE_SIZE, MESSAGE_SIZE, (uint8_t *)buffer,
					      .mr = mr };
}

static void vahana_open(bool shared_receives)
{
	char port[8] = "0";
	msk_trans_attr_t attr = { .server = 1,
				  .sq_depth = DEPTH,
				  .rq_depth = DEPTH,
				  .use_srq = shared_receives,
				  .node = getenv("VAHANA_TEST_ADDR"),
				  .port = port };
	pthread_t thread;

	check(msk_init(&listener, &attr) ?: msk_bind_server(listener), "listen");
	snprintf(port, sizeof(port), "%u", ntohs(msk_get_src_port(listener)));
	attr.server = 0;
	check(msk_init(&client, &attr), "make a client");
	check(pthread_create(&thread, NULL, connect_client, NULL), "start a thread");
	server = msk_accept_one(listener);
	check(server ? msk_finalize_accept(server) : errno, "accept");
	pthread_join(thread, NULL);
	describe_messages();
	sem_init(&relay.over, 0, 0);
}

static void vahana_close(void)
{
	msk_destroy_trans(&client);
	msk_destroy_trans(&server);
	msk_destroy_trans(&listener);
	check(msk_dereg_mr(mr), "deregister");
}

static void on_failure(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	check(EIO, "complete");
}

static void on_sent(msk_trans_t *trans, msk_data_t *data, void *arg)
{
}

static void post_echo(msk_data_t *in, ctx_callback_t on_received, void *arg, msk_data_t *out)
{
	check(msk_post_recv(server, in, on_received, on_failure, arg), "receive");
	check(msk_post_send(server, out, on_sent, on_failure, NULL), "send");
}

static void on_relayed(msk_trans_t *trans, msk_data_t *in, void *out)
{
	if (relay.unposted) {
		relay.unposted--;
		post_echo(in, on_relayed, out, out);
	}
	if (!--relay.awaited)
		sem_post(&relay.over);
}

static void vahana_relay(unsigned long count)
{
	relay.unposted = count - WINDOW;
	relay.awaited = count;
	for (int i = 0; i < WINDOW; i++)
		post_echo(&messages[0][i].in, on_relayed, &messages[0][i].out, &messages[0][i].out);
	while (sem_wait(&relay.over))
		;
}

static void vahana_set_polling(bool on)
{
}

static void on_received(msk_trans_t *trans, msk_data_t *data, void *poster)
{
	poster_count_receive(poster);
}

#define NEXT_MESSAGE(poster) (&messages[(poster)->index][(poster)->posted % WINDOW])

static void vahana_post(struct poster *poster)
{
	post_echo(&NEXT_MESSAGE(poster)->in, on_received, poster, &NEXT_MESSAGE(poster)->out);
}

static void vahana_post_and_wait(struct poster *poster)
{
	check(msk_post_recv(server, &NEXT_MESSAGE(poster)->in, on_received, on_failure, poster),
	      "receive");
	check(msk_wait_send(server, &NEXT_MESSAGE(poster)->out), "send");
}

const struct contender vahana = {
	vahana_open,	    vahana_close, vahana_relay,
	vahana_set_polling, vahana_post,  vahana_post_and_wait,
};
