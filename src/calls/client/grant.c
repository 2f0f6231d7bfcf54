/* SPDX-License-Identifier: MIT */
/*
 * A client's side of large payloads. It grants the server one piece of memory after another, to
 * read or to write, and the server releases them in the same order. Nothing is granted before the
 * server has asked, so a call can be given up however long its handler takes.
 */
#include "client.h"

void grants_begin(struct call *call, enum direction direction, uint32_t offset, uint32_t size)
{
	call->direction = direction;
	call->cursor = payload_start(direction == SERVER_WRITES ? &call->reply : &call->request);
	cursor_skip(&call->cursor, offset);
	call->left = size;
	list_append(&call->session->moving, &call->node);
}

static uint8_t *append(struct call *call, enum record_type type, uint32_t length)
{
	struct session *session = call->session;

	return channel_append(&session->channel,
			      &(struct record){ .type = type,
						.id = call->slot - session->slots,
						.length = length });
}

static bool send_piece(struct call *call)
{
	uint32_t size = min(call->left, MSK_CALL_INLINE);
	uint8_t *body = append(call, RECORD_DATA, size);

	if (!body)
		return false;
	cursor_gather(&call->cursor, body, size);
	call->left -= size;
	return true;
}

static bool grant_piece(struct call *call)
{
	struct session *session = call->session;
	struct grant *grant = grant_at(session, grant_count(session));
	struct piece *piece = &grant->piece;
	uint8_t *body;

	if (grant_count(session) == MAX_GRANTS ||
	    !piece_get(&session->channel.memory, &call->cursor, call->left, piece))
		return false;
	body = append(call, RECORD_GRANT, MSK_RLOC_SIZE);
	if (!body) {
		piece_undo(&session->channel.memory, &call->cursor, piece);
		return false;
	}
	msk_rloc_encode(&(msk_rloc_t){ (uintptr_t)piece->data, piece->mr->rkey, piece->size },
			body);
	grant->call = call;
	session->channel.transfers++;
	call->left -= piece->size;
	call->grants++;
	call->grants_in_place += piece->range != NULL;
	if (call->direction == SERVER_READS && !piece->range) {
		piece_load(piece);
		/* The server can read this piece while the next one is being copied. */
		if (piece->size > BOUNCE_UNIT)
			channel_flush(&session->channel);
	}
	return true;
}

/* The calls take turns, so that a short payload does not wait for the end of a long one. */
void grants_fill(struct session *session)
{
	while (!list_empty(&session->moving)) {
		struct call *call = list_first(&session->moving, struct call, node);

		if (!(call->direction == CLIENT_SENDS ? send_piece(call) : grant_piece(call)))
			return;
		list_remove(&call->node);
		if (call->left)
			list_append(&session->moving, &call->node);
	}
}

void grants_release(struct session *session, bool used)
{
	struct grant *grant = &session->grants[session->first_grant];
	struct call *call = grant->call;

	session->first_grant = (session->first_grant + 1) % MAX_GRANTS;
	session->channel.transfers--;
	if (call && used && call->direction == SERVER_WRITES)
		piece_store(&grant->piece);
	piece_put(&session->channel.memory, &grant->piece);
	if (!call)
		return;
	call->grants--;
	call->grants_in_place -= grant->piece.range != NULL;
	if (call->state == CALL_ENDING && !call->grants_in_place)
		call_done(session->client, call);
}
