/* SPDX-License-Identifier: MIT */
/* What a peer's timer does: it makes the callbacks that are due, and ends a client that stalls. */
#include "base/clock.h"
#include "server.h"

/* Time is counted in ticks, so that a callback which blocks the worker uses up one at most. */
#define TICKS_PER_TIMEOUT 4

static void on_timer(msk_trans_t *trans, void *arg);

static void set_timer(struct peer *peer, uint64_t delay)
{
	msk_set_timer(channel_trans(&peer->channel), (delay + MSEC - 1) / MSEC, on_timer, peer);
}

void request_call_back_later(struct msk_request *request, int err)
{
	struct peer *peer = request->peer;

	if (!request->callback)
		return;
	request->err = err;
	list_append(&peer->due, &request->due_node);
	/* If it is too late for a timer, the connection's end is still to come, and delivers. */
	if (!peer->kicked)
		set_timer(peer, 0);
	peer->kicked = true;
}

static COLD void explain(const struct msk_request *request)
{
	const char *why = request->err == ECANCELED ? "the client has given the call up" : NULL;

	if (!why)
		msk_get_reason(channel_trans(&request->peer->channel), &why);
	msk_set_last_error(request->err, "cannot move the payload: %s", why);
}

/* Callbacks that these make due wait for the next turn, or they could keep the worker for ever. */
void peer_deliver_drops_lock(struct peer *peer)
{
	struct list due;

	list_take(&due, &peer->due);
	while (!list_empty(&due)) {
		struct msk_request *request = list_pop(&due, struct msk_request, due_node);
		msk_transfer_callback_t callback = request->callback;
		void *arg = request->arg;
		int err = request->err;

		request->callback = NULL;
		if (err)
			explain(request);
		channel_unlock(&peer->channel);
		callback(err, arg);
		channel_lock(&peer->channel);
	}
}

/*
 * A transfer has the application's memory, or memory that all share; a drain has the whole
 * server.
 */
static bool needs_watching(const struct peer *peer)
{
	return peer->channel.transfers || peer->leaving;
}

/* A client rightly stays while the application has requests of its. */
static bool waits_for_client(const struct peer *peer)
{
	return peer->channel.transfers || (peer->leaving && peer->channel.holds == 1);
}

static uint64_t tick_length(const struct peer *peer)
{
	return channel_trans(&peer->channel)->timeout * MSEC / TICKS_PER_TIMEOUT;
}

void peer_watch(struct peer *peer)
{
	if (peer->tick_at || !needs_watching(peer))
		return;
	peer->tick_at = now_ns() + tick_length(peer);
	peer->quiet_ticks = 0;
	peer->progress = 0;
	if (!peer->kicked)
		set_timer(peer, tick_length(peer));
}

static void tick(struct peer *peer, uint64_t now)
{
	peer->tick_at = needs_watching(peer) ? now + tick_length(peer) : 0;
	if (peer->progress >= LEAST_PROGRESS || !waits_for_client(peer)) {
		peer->progress = 0;
		peer->quiet_ticks = 0;
	} else if (++peer->quiet_ticks == TICKS_PER_TIMEOUT) {
		channel_abort(&peer->channel, ETIMEDOUT,
			      peer->channel.transfers
				      ? "the client has stalled in a transfer"
				      : "the client has not left a server that is draining");
	}
}

static void on_timer(msk_trans_t *trans, void *arg)
{
	struct peer *peer = arg;
	uint64_t now;

	channel_lock(&peer->channel);
	peer->kicked = false;
	peer_deliver_drops_lock(peer);
	now = peer->tick_at ? now_ns() : 0;
	if (peer->tick_at && now >= peer->tick_at)
		tick(peer, now);
	if (peer->tick_at && !peer->kicked)
		set_timer(peer, peer->tick_at - now);
	channel_unlock(&peer->channel);
}
