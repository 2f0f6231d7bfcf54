/* SPDX-License-Identifier: MIT */
/* Making a server, accepting its clients, and draining it. */
#include <stdlib.h>

#include "base/clock.h"
#include "calls/greeting.h"
#include "server.h"

#define NO_SRQ "a listener with use_srq cannot promise each client its receives"

static struct server *server_of(struct msk_endpoint *endpoint)
{
	return container_of(endpoint, struct server, endpoint);
}

static void on_accepted(msk_trans_t *child, int err, void *arg)
{
	struct peer *peer = arg;
	struct greeting greeting = { 0 };
	long access = 0;

	if (err) {
		channel_end(&peer->channel);
		return;
	}
	greeting_read(child, &greeting);
	msk_get_option(child, MSK_OPT_READ_ACCESS, &access);
	channel_lock(&peer->channel);
	/* On iWARP a read's buffer is open to writes, from any client that guesses its key. */
	peer->reads =
		(msk_get_capabilities(child) & MSK_CAP_READ) && !(access & IBV_ACCESS_REMOTE_WRITE);
	channel_start(&peer->channel, greeting.receives);
	channel_unlock(&peer->channel);
}

static struct peer *peer_new(struct server *server, msk_trans_t *child)
{
	struct peer *peer = calloc(1, sizeof(*peer) + server->window * sizeof(*peer->requests));

	if (!peer)
		return NULL;
	light_init(&peer->lock);
	peer->server = server;
	list_init(&peer->outbox);
	list_init(&peer->due);
	peer->channel.ops = &peer_ops;
	peer->channel.lock = &peer->lock;
	channel_attach(&peer->channel, &server->endpoint, child);
	return peer;
}

static void turn_away(msk_trans_t *child, enum refusal refusal, const char *sentence)
{
	greeting_refuse(child, refusal, sentence);
	msk_destroy_trans(&child);
}

static void welcome(struct server *server, msk_trans_t *child)
{
	struct peer *peer = NULL;
	bool open;

	light_lock(&server->endpoint.lock);
	open = !server->draining && !server->endpoint.destroying;
	if (open)
		peer = peer_new(server, child);
	light_unlock(&server->endpoint.lock);
	if (!peer) {
		turn_away(child, REFUSAL_BUSY, open ? "it is out of memory" : "it is going away");
	} else if (channel_open(&peer->channel, server->window) ||
		   msk_start_finalize(child, on_accepted, peer)) {
		greeting_refuse(child, REFUSAL_BUSY, msk_last_error());
		channel_end(&peer->channel);
	}
}

/* A client offers the latest version that it speaks, and speaks all earlier ones too. */
static const char *check_greeting(msk_trans_t *child)
{
	struct greeting greeting;

	if (!greeting_read(child, &greeting))
		return "this port serves Vahana's calls, and the request has no greeting";
	if (greeting.version < PROTOCOL_VERSION)
		return "the greeting offers no version that the server speaks";
	return greeting.receives < MIN_RECEIVES ? "the greeting has too few receives" : NULL;
}

/* With an SRQ msk_server_new() fails, and @arg may be freed already. */
static void on_connection_request(msk_trans_t *listener, msk_trans_t *child, void *arg)
{
	const char *fault = listener->srq ? NO_SRQ : child ? check_greeting(child) : NULL;
	struct server *server = arg;

	if (child && fault)
		turn_away(child, REFUSAL_PROTOCOL, fault);
	else if (child)
		welcome(server, child);
	else if (!fault)
		endpoint_deactivate(&server->endpoint);
}

/* Replies that have been given must go out, though they are waiting to share a message. */
static void server_stop(struct msk_endpoint *endpoint)
{
	struct channel *channel;

	list_for_each(channel, &endpoint->connections, connection.node) {
		channel_lock(channel);
		channel_flush_now(channel);
		channel->usable = false;
		channel_unlock(channel);
	}
}

static void server_free(struct msk_endpoint *endpoint)
{
	free(server_of(endpoint));
}

static const struct endpoint_ops server_ops = { "server", IBV_ACCESS_LOCAL_WRITE, BOUNCE_MAX_UNITS,
						server_stop, server_free };

static int server_listen(struct server *server, msk_trans_t *listener)
{
	int err = msk_set_request_callback(listener, on_connection_request, server)
			  ?: msk_bind_server(listener);

	/* Nothing tells of use_srq until the listener is bound. */
	if (err || !listener->srq)
		return err;
	msk_disconnect(listener);
	return msk_set_last_error(EINVAL, "cannot make a server: " NO_SRQ);
}

PUBLIC msk_endpoint_t *msk_server_new(msk_trans_t *listener, msk_handler_t handler, void *arg)
{
	int err = endpoint_check(&server_ops, listener, true);
	struct server *server;

	if (!err && !handler)
		err = msk_set_last_error(EINVAL, "cannot make a server: the handler is NULL");
	if (err)
		return null_with_errno(err);
	server = calloc(1, sizeof(*server));
	if (!server)
		return null_with_errno(
			msk_set_last_error(ENOMEM, "cannot make a server: out of memory"));
	endpoint_init(&server->endpoint, &server_ops, listener);
	server->handler = handler;
	server->arg = arg;
	server->window = min(listener->rq_depth, MAX_WINDOW);
	err = server_listen(server, listener);
	if (!err)
		return &server->endpoint;
	endpoint_abandon(&server->endpoint);
	return null_with_errno(err);
}

static void begin_draining(struct server *server)
{
	struct channel *channel;

	server->draining = true;
	msk_disconnect(server->endpoint.trans);
	list_for_each(channel, &server->endpoint.connections, connection.node) {
		channel_lock(channel);
		peer_leave(peer_of(channel));
		channel_unlock(channel);
	}
}

PUBLIC int msk_server_drain(msk_endpoint_t *server, int timeout_ms)
{
	uint64_t deadline = timeout_ms > 0 ? now_ns() + timeout_ms * MSEC : 0;
	unsigned int left;
	bool waits;

	if (!server || server->ops != &server_ops)
		return endpoint_refuse(server, "drain");
	endpoint_get(server);
	light_lock(&server->lock);
	waits = timeout_ms && !server->destroying && endpoint_may_wait(server);
	if (!server_of(server)->draining && !server->destroying)
		begin_draining(server_of(server));
	while (waits && server->connection_count)
		waits = endpoint_wait_drops_lock(server, deadline) && !server->destroying;
	left = server->connection_count;
	light_unlock(&server->lock);
	endpoint_put(server);
	if (!left)
		return 0;
	return msk_set_last_error(
		ETIMEDOUT, "cannot drain yet: %u clients have requests, or have not gone", left);
}
