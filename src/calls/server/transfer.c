/* SPDX-License-Identifier: MIT */
/*
 * A server's side of large payloads. It posts every read and write itself, on the memory that the
 * client grants, so it never has to open its own. Operations complete in the order of their posts.
 */
#include <stdlib.h>

#include "server.h"

void transfer_begin(struct msk_request *request, struct record record)
{
	struct peer *peer = request->peer;

	request->state = record.type == RECORD_OFFER ? REQUEST_WRITING : REQUEST_TAKING;
	request->left = record.size;
	request->record = record;
	peer->channel.transfers++;
	peer_watch(peer);
	outbox_add(request);
}

static bool is_broken_off(const struct msk_request *request)
{
	return request->cancelled || request->peer->ended;
}

static void end_if_over(struct msk_request *request)
{
	struct peer *peer = request->peer;
	int err = peer->ended ? ECONNRESET : request->cancelled ? ECANCELED : 0;
	struct record reply = { .size = request->record.size, .status = request->status };

	if (request->grants || (request->left && !err))
		return;
	peer->channel.transfers--;
	peer->progress += LEAST_PROGRESS;
	list_remove(&request->outbox_node);
	request_call_back_later(request, err);
	if (request->state == REQUEST_TAKING) {
		request->state = REQUEST_HELD;
		return;
	}
	free(request->copy);
	request->copy = NULL;
	outbox_add_reply(request, err ? (struct record){ .flag = OUTCOME_FAILED } : reply, NULL);
}

/* A client sends nothing more for a call after its cancel, so there are no late ones to excuse. */
static bool expects(const struct msk_request *request, bool data, uint32_t size)
{
	return request_is_moving(request) && !request->cancelled &&
	       list_empty(&request->outbox_node) && size && size <= request->left &&
	       data == (request->record.flag == FETCH_BY_DATA);
}

const char *transfer_on_data(struct msk_request *request, const struct record *record)
{
	if (!expects(request, true, record->length))
		return "it has sent bytes that were not asked for";
	cursor_scatter(&request->cursor, record->body, record->length);
	request->left -= record->length;
	request->peer->progress += record->length;
	end_if_over(request);
	return NULL;
}

const char *transfer_on_grant(struct msk_request *request, const struct record *record)
{
	struct peer *peer = request->peer;
	msk_rloc_t rloc;

	if (record->length != MSK_RLOC_SIZE)
		return "a grant has the wrong length";
	msk_rloc_decode(&rloc, record->body);
	if (!expects(request, false, rloc.size))
		return "it has granted memory that was not asked for";
	if (rloc.size > MAX_GRANT_SIZE || peer->grants_taken - peer->grants_released == MAX_GRANTS)
		return "it has granted too much at once";
	peer->grants[peer->grants_taken++ % MAX_GRANTS] = (struct peer_grant){ request, rloc, 0 };
	request->left -= rloc.size;
	request->grants++;
	return NULL;
}

static void complete(struct peer *peer, bool succeeded)
{
	struct operation *operation = &peer->operations[peer->operations_done++ % MAX_OPERATIONS];

	if (succeeded && operation->grant->request->state == REQUEST_TAKING)
		piece_store(&operation->piece);
	piece_put(&peer->channel.memory, &operation->piece);
	peer->progress += operation->piece.size;
	/* After a failure the grant must not look done. The connection's end sees to it. */
	if (succeeded)
		operation->grant->operations--;
}

static void on_moved(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct peer *peer = arg;

	channel_lock(&peer->channel);
	complete(peer, data->status == IBV_WC_SUCCESS);
	transfers_advance(peer);
	channel_flush(&peer->channel);
	channel_unlock(&peer->channel);
}

static int post(struct peer *peer, struct operation *operation, msk_rloc_t *rloc)
{
	msk_trans_t *trans = channel_trans(&peer->channel);
	struct piece *piece = &operation->piece;

	operation->data = (msk_data_t){ .size = piece->size, .data = piece->data, .mr = piece->mr };
	if (operation->grant->request->state == REQUEST_TAKING)
		return msk_post_read(trans, &operation->data, rloc, on_moved, on_moved, peer);
	piece_load(piece);
	return msk_post_write(trans, &operation->data, rloc, on_moved, on_moved, peer);
}

/* Post one operation for the start of what is left of @grant. Returns false if it must wait. */
static bool move_piece(struct peer *peer, struct peer_grant *grant)
{
	struct operation *operation = &peer->operations[peer->operations_posted % MAX_OPERATIONS];
	struct channel *channel = &peer->channel;
	struct piece *piece = &operation->piece;
	int err;

	if (!channel->usable || peer->operations_posted - peer->operations_done == MAX_OPERATIONS ||
	    !piece_get(&channel->memory, &grant->request->cursor, grant->rest.size, piece))
		return false;
	operation->grant = grant;
	err = post(peer, operation, &grant->rest);
	if (err) {
		piece_undo(&channel->memory, &grant->request->cursor, piece);
		channel_post_failed(channel, err);
		return false;
	}
	peer->operations_posted++;
	grant->operations++;
	grant->rest.raddr += piece->size;
	grant->rest.size -= piece->size;
	return true;
}

static void post_grants(struct peer *peer)
{
	while (peer->grants_posted != peer->grants_taken) {
		struct peer_grant *grant = &peer->grants[peer->grants_posted % MAX_GRANTS];

		if (!grant->rest.size || is_broken_off(grant->request))
			peer->grants_posted++;
		else if (!move_piece(peer, grant))
			return;
	}
}

void transfers_advance(struct peer *peer)
{
	post_grants(peer);
	while (peer->grants_released != peer->grants_posted) {
		struct peer_grant *grant = &peer->grants[peer->grants_released % MAX_GRANTS];

		if (grant->operations && !peer->ended)
			return;
		peer->grants_released++;
		peer->channel.released++;
		grant->request->grants--;
		end_if_over(grant->request);
	}
}

/* If it has grants, it ends when transfers_advance() releases the last of them. */
void transfer_break_off(struct msk_request *request)
{
	if (request_is_moving(request))
		end_if_over(request);
}
