/* SPDX-License-Identifier: MIT */
/* A client's connection: the records that it sends and takes, and its end. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "client.h"

#define FIRST_BACKOFF (10 * MSEC)
#define LONGEST_BACKOFF SEC

void client_note_cause(struct client *client, const char *cause)
{
	snprintf(client->cause, sizeof(client->cause), "%s", cause);
}

/*
 * The first attempt after a connection that has brought a reply is made at once. The later pauses
 * are cut by up to half, by the clock's low digits, so that a server's clients do not come
 * together.
 */
void client_back_off(struct client *client)
{
	uint64_t now = now_ns(), pause = client->backoff;

	client->current = NULL;
	client->retry_at = now + pause - pause / 2 * (now / USEC % 1000) / 1000;
	client->backoff = pause ? min(2 * pause, LONGEST_BACKOFF) : FIRST_BACKOFF;
	if (!list_empty(&client->waiting))
		client_wake_at(client, client->retry_at);
}

static bool send_call(struct session *session, struct call *call)
{
	struct slot *slot = list_first(&session->free_slots, struct slot, node);
	struct record record = { .type = RECORD_CALL,
				 .id = slot - session->slots,
				 .length = min(call->size, MSK_CALL_INLINE),
				 .size = call->size,
				 .capacity = call->capacity };
	struct cursor cursor = payload_start(&call->request);
	uint8_t *body = channel_append(&session->channel, &record);

	if (!body)
		return false;
	cursor_gather(&cursor, body, record.length);
	list_remove(&slot->node);
	slot->call = call;
	slot->message = session->channel.messages_sent + 1;
	list_remove(&call->node);
	call->state = CALL_SENT;
	call->session = session;
	call->slot = slot;
	session->calls++;
	return true;
}

void session_send_calls(struct session *session)
{
	struct client *client = session->client;
	uint64_t now = 0;

	while (!list_empty(&client->waiting) && !list_empty(&session->free_slots)) {
		struct call *call = list_first(&client->waiting, struct call, node);

		/* The timer may be late, behind a callback. A new call has no deadline yet. */
		if (call->deadline != NEVER && !now)
			now = now_ns();
		if (unlikely(call->deadline <= now))
			call_give_up(client, call, true);
		else if (!send_call(session, call))
			return;
	}
}

static void send_cancels(struct session *session)
{
	while (!list_empty(&session->cancels)) {
		struct slot *slot = list_first(&session->cancels, struct slot, node);
		struct record record = { .type = RECORD_CANCEL, .id = slot - session->slots };

		if (!channel_append(&session->channel, &record))
			return;
		list_remove(&slot->node);
	}
}

static void session_fill(struct channel *channel)
{
	struct session *session = session_of(channel);

	if (unlikely(!channel->usable))
		return;
	send_cancels(session);
	if (likely(session == session->client->current))
		session_send_calls(session);
	if (!list_empty(&session->moving))
		grants_fill(session);
	if (unlikely(session->retiring) && !session->calls) {
		channel->usable = false;
		msk_disconnect(channel_trans(channel));
	}
}

/* A server that has broken off a transfer has released its grants, and has asked for no more. */
static const char *check_reply(const struct call *call, const struct record *record)
{
	bool answered = record->flag == OUTCOME_ANSWERED;

	if (record->flag > OUTCOME_FAILED)
		return "a reply has an unknown outcome";
	if (call->grants || call->left)
		return "a reply has come before the end of a transfer";
	if (answered && record->size > call->capacity)
		return "a reply is larger than its call allows";
	if (answered && record->size != (call->offered ?: record->length))
		return "a reply's size is not that of its payload";
	return record->length && (!answered || call->offered) ? "a reply has a stray body" : NULL;
}

static COLD void on_failure(struct client *client, struct call *call, const struct record *record)
{
	static const struct {
		int err;
		const char *why;
	} failures[] = {
		[OUTCOME_REFUSED] = { EAGAIN, "the server has turned it away" },
		[OUTCOME_TOO_LARGE] = { EMSGSIZE, "its reply is larger than the memory for it" },
		[OUTCOME_FAILED] = { EREMOTEIO, "the server could not send its reply" },
	};

	if (record->flag == OUTCOME_TOO_LARGE) {
		call->status = (int32_t)record->status;
		call->reply_size = record->size;
	}
	call_fail(client, call, failures[record->flag].err, failures[record->flag].why);
}

static void session_deliver_drops_lock(struct channel *channel)
{
	struct session *session = session_of(channel);
	const struct success *success = session->successes, *end = success + session->success_count;

	if (success == end)
		return;
	session->success_count = 0;
	channel_unlock(channel);
	for (; success < end; success++)
		success->callback(0, success->status, success->size, success->arg);
	channel_lock(channel);
}

static void finish_call_drops_lock(struct session *session, struct call *call,
				   const struct record *record)
{
	struct cursor cursor = payload_start(&call->reply);

	cursor_scatter(&cursor, record->body, record->length);
	session->successes[session->success_count++] =
		(struct success){ call->callback, call->arg, (int32_t)record->status,
				  record->size };
	call_detach(call);
	call_free(session->client, call);
	if (unlikely(session->success_count == BATCH))
		session_deliver_drops_lock(&session->channel);
}

static const char *on_reply_drops_lock(struct session *session, struct slot *slot,
				       const struct record *record)
{
	struct call *call = slot->call;
	const char *fault = call ? check_reply(call, record) : NULL;

	if (unlikely(fault))
		return fault;
	slot->message = 0;
	list_remove(&slot->node);
	list_append(session->free_slots.next, &slot->node);
	if (unlikely(!call))
		return NULL;
	if (likely(record->flag != OUTCOME_REFUSED))
		session->client->backoff = 0;
	if (likely(record->flag == OUTCOME_ANSWERED))
		finish_call_drops_lock(session, call, record);
	else
		on_failure(session->client, call, record);
	return NULL;
}

/* If the call has been given up, the server will see that in the cancel that is on its way. */
static const char *on_transfer(struct call *call, const struct record *record)
{
	if (!call || call->state != CALL_SENT)
		return NULL;
	if (call->left || call->grants || call->offered)
		return "a transfer has begun before the end of another";
	if (!record->size)
		return "a transfer is empty";
	if (record->type == RECORD_OFFER) {
		if (record->size > call->capacity)
			return "a reply is larger than its call allows";
		call->offered = record->size;
		grants_begin(call, SERVER_WRITES, 0, record->size);
		return NULL;
	}
	if (record->offset > call->size || record->size > call->size - record->offset)
		return "it has asked for bytes beyond the end of a request";
	grants_begin(call, record->flag == FETCH_BY_DATA ? CLIENT_SENDS : SERVER_READS,
		     record->offset, record->size);
	return NULL;
}

static void on_goaway(struct session *session)
{
	struct client *client = session->client;

	session->retiring = true;
	if (client->current != session)
		return;
	client_note_cause(client, "the server is draining");
	client_back_off(client);
}

/* A server cannot know of a call whose message is still gathering records. */
static bool has_left(const struct session *session, const struct slot *slot)
{
	return slot->message && slot->message <= session->channel.messages_sent;
}

static const char *session_record_drops_lock(struct channel *channel, const struct record *record)
{
	struct session *session = session_of(channel);

	if (unlikely(record->type == RECORD_GOAWAY)) {
		on_goaway(session);
		return NULL;
	}
	if (record->id >= session->window || !has_left(session, &session->slots[record->id]))
		return "a record is for no call";
	if (likely(record->type == RECORD_REPLY))
		return on_reply_drops_lock(session, &session->slots[record->id], record);
	if (record->type == RECORD_FETCH || record->type == RECORD_OFFER)
		return on_transfer(session->slots[record->id].call, record);
	return "a record is of an unknown type";
}

static const char *session_released(struct channel *channel, unsigned int grants)
{
	struct session *session = session_of(channel);

	if (grants > grant_count(session))
		return "it has released more grants than it had";
	while (grants--)
		grants_release(session, true);
	return NULL;
}

static void session_ended_drops_lock(struct channel *channel)
{
	struct session *session = session_of(channel);
	struct client *client = session->client;
	const char *reason;

	/* A session that has failed to start has had its cause noted by dial.c. */
	if (session->window && (session->calls || client->current == session)) {
		msk_get_reason(channel_trans(channel), &reason);
		client_note_cause(client, reason);
	}
	if (client->current == session)
		client_back_off(client);
	while (grant_count(session))
		grants_release(session, false);
	for (unsigned int i = 0; i < session->window; i++) {
		struct call *call = session->slots[i].call;

		if (call)
			call_fail(client, call, ECONNRESET, "its connection has ended");
	}
	calls_deliver_drops_lock(client);
}

static void session_free(struct channel *channel)
{
	free(session_of(channel)->slots);
	free(session_of(channel));
}

const struct channel_ops session_ops = {
	.record_drops_lock = session_record_drops_lock,
	.released = session_released,
	.deliver_drops_lock = session_deliver_drops_lock,
	.fill = session_fill,
	.ended_drops_lock = session_ended_drops_lock,
	.free = session_free,
};
