/* SPDX-License-Identifier: MIT */
/* A server's connection: the records that it takes, none of which it trusts, and its end. */
#include <stdlib.h>

#include "server.h"

/* Until its id is used, a request's pages stay untouched, and so cost no memory. */
static void request_init(struct peer *peer, struct msk_request *request)
{
	request->peer = peer;
	request->id = request - peer->requests;
	list_init(&request->outbox_node);
	list_init(&request->due_node);
}

static const char *check_call(const struct msk_request *request, const struct record *record)
{
	if (record->size > MSK_CALL_MAX_SIZE || record->capacity > MSK_CALL_MAX_SIZE)
		return "a call is larger than 1 GiB";
	if (record->length != min(record->size, MSK_CALL_INLINE))
		return "a call has the wrong length";
	return request->state == REQUEST_FREE ? NULL : "a call has the id of an unanswered one";
}

/* A handler may destroy the server, and must then see no more requests. */
static void handle_arrivals_drops_lock(struct channel *channel)
{
	struct peer *peer = peer_of(channel);
	struct msk_request **next = peer->arrivals, **end = next + peer->arrival_count;
	const struct server *server = peer->server;

	if (next == end)
		return;
	peer->arrival_count = 0;
	channel_unlock(channel);
	for (; next < end && likely(!server->endpoint.destroying); next++)
		server->handler(*next, (*next)->head, (*next)->size, server->arg);
	channel_lock(channel);
	channel->holds -= end - next;
}

static const char *on_call_drops_lock(struct peer *peer, struct msk_request *request,
				      const struct record *record)
{
	const char *fault = check_call(request, record);

	if (unlikely(fault))
		return fault;
	/* The id's last reply has left, but the callback for it may not have had its turn. */
	if (unlikely(request->callback))
		peer_deliver_drops_lock(peer);
	if (unlikely(peer->leaving)) {
		outbox_add_reply(request, (struct record){ .flag = OUTCOME_REFUSED }, NULL);
		return NULL;
	}
	request->state = REQUEST_HELD;
	request->cancelled = false;
	request->size = record->size;
	request->capacity = record->capacity;
	memcpy(request->head, record->body, record->length);
	peer->channel.holds++;
	peer->arrivals[peer->arrival_count++] = request;
	if (unlikely(peer->arrival_count == BATCH))
		handle_arrivals_drops_lock(&peer->channel);
	return NULL;
}

static const char *peer_record_drops_lock(struct channel *channel, const struct record *record)
{
	struct peer *peer = peer_of(channel);
	struct msk_request *request;

	if (unlikely(record->id >= peer->server->window))
		return "an id is outside the window";
	request = &peer->requests[record->id];
	if (unlikely(!request->peer))
		request_init(peer, request);
	switch (record->type) {
	case RECORD_CALL:
		return on_call_drops_lock(peer, request, record);
	case RECORD_CANCEL:
		/* It may have crossed the reply, and the next call with this id then clears it. */
		request->cancelled = true;
		transfer_break_off(request);
		return NULL;
	case RECORD_GRANT:
		return transfer_on_grant(request, record);
	case RECORD_DATA:
		return transfer_on_data(request, record);
	default:
		return "a record is of an unknown type";
	}
}

static const char *peer_released(struct channel *channel, unsigned int grants)
{
	return "it has released grants, which only a server does";
}

static void peer_fill(struct channel *channel)
{
	struct peer *peer = peer_of(channel);

	if (peer->grants_released != peer->grants_taken)
		transfers_advance(peer);
	outbox_fill(peer);
}

static void peer_ended_drops_lock(struct channel *channel)
{
	struct peer *peer = peer_of(channel);

	peer->ended = true;
	transfers_advance(peer);
	for (unsigned int i = 0; i < peer->server->window && peer->channel.transfers; i++)
		transfer_break_off(&peer->requests[i]);
	peer_deliver_drops_lock(peer);
}

static void peer_free(struct channel *channel)
{
	struct peer *peer = peer_of(channel);

	for (unsigned int i = 0; i < peer->server->window; i++)
		payload_free(&peer->requests[i].payload);
	light_fini(&peer->lock);
	free(peer);
}

const struct channel_ops peer_ops = {
	.record_drops_lock = peer_record_drops_lock,
	.released = peer_released,
	.deliver_drops_lock = handle_arrivals_drops_lock,
	.fill = peer_fill,
	.ended_drops_lock = peer_ended_drops_lock,
	.free = peer_free,
};

void peer_leave(struct peer *peer)
{
	peer->leaving = true;
	peer->goaway_due = true;
	peer_watch(peer);
	outbox_fill(peer);
	channel_flush(&peer->channel);
}
