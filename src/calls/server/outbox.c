/* SPDX-License-Identifier: MIT */
/*
 * A peer's records. Each request keeps the one that it has to send, so a slow client costs
 * nothing.
 */
#include "server.h"

void outbox_add(struct msk_request *request)
{
	request->record.id = request->id;
	list_append(&request->peer->outbox, &request->outbox_node);
	outbox_fill(request->peer);
}

void outbox_fill(struct peer *peer)
{
	if (unlikely(peer->goaway_due) &&
	    channel_append(&peer->channel, &(struct record){ .type = RECORD_GOAWAY }))
		peer->goaway_due = false;
	while (!list_empty(&peer->outbox)) {
		struct msk_request *request =
			list_first(&peer->outbox, struct msk_request, outbox_node);
		uint8_t *body = channel_append(&peer->channel, &request->record);

		if (!body)
			return;
		memcpy(body, request->head, request->record.length);
		list_remove(&request->outbox_node);
		if (request->state == REQUEST_ANSWERED)
			request->state = REQUEST_FREE;
	}
}

/* The payload goes by way of the stack, since it may be made of parts of the head itself. */
void outbox_add_reply(struct msk_request *request, struct record record, const struct iovec *iov)
{
	uint8_t body[MSK_CALL_INLINE];

	cursor_gather(&(struct cursor){ iov, 0 }, body, record.length);
	memcpy(request->head, body, record.length);
	request->record = record;
	request->record.type = RECORD_REPLY;
	request->state = REQUEST_ANSWERED;
	outbox_add(request);
}
