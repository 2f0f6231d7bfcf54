/* SPDX-License-Identifier: MIT */
/* The table of a client's calls, and the ways in which a call ends. */
#include <stdlib.h>

#include "base/clock.h"
#include "client.h"

int client_wake_at(struct client *client, uint64_t at)
{
	uint64_t now, ms;

	/* The destroy has set the timer for the last time. */
	if (at >= client->timer_at || client->endpoint.destroying)
		return 0;
	client->timer_at = at;
	now = at ? now_ns() : 0;
	ms = at > now ? (at - now + MSEC - 1) / MSEC : 0;
	return msk_set_timer(client->endpoint.trans, min(ms, INT32_MAX), client->on_timer, client);
}

static struct call *call_at(struct client *client, unsigned int index)
{
	return &client->blocks[index / CALLS_PER_BLOCK][index % CALLS_PER_BLOCK];
}

static unsigned int call_count(const struct client *client)
{
	return client->block_count * CALLS_PER_BLOCK;
}

bool call_table_grow(struct client *client)
{
	struct call *block = calloc(CALLS_PER_BLOCK, sizeof(*block));

	if (!block)
		return false;
	for (unsigned int i = 0; i < CALLS_PER_BLOCK; i++) {
		block[i].id = call_count(client) + i;
		list_append(&client->free, &block[i].node);
	}
	client->blocks[client->block_count++] = block;
	return true;
}

void call_table_free(struct client *client)
{
	for (unsigned int i = 0; i < call_count(client); i++) {
		payload_free(&call_at(client, i)->request);
		payload_free(&call_at(client, i)->reply);
	}
	while (client->block_count)
		free(client->blocks[--client->block_count]);
}

static bool is_under_way(const struct call *call)
{
	return call->state == CALL_WAITING || call->state == CALL_SENT;
}

struct call *call_find(struct client *client, uint64_t id)
{
	struct call *call;

	if (id % MAX_CALLS >= call_count(client))
		return NULL;
	call = call_at(client, id % MAX_CALLS);
	return call->id == id && is_under_way(call) ? call : NULL;
}

/*
 * Nearly all calls end in time, so deadlines are not kept in order. The timer is set for the
 * earliest that there has been, and then finds the next by looking at every call.
 */
void call_set_deadline(struct client *client, struct call *call, uint64_t deadline)
{
	call->deadline = deadline;
	if (deadline < client->next_deadline) {
		client->next_deadline = deadline;
		client_wake_at(client, deadline);
	}
}

void call_detach(struct call *call)
{
	call->session->calls--;
	call->slot->call = NULL;
	call->session = NULL;
}

void call_done(struct client *client, struct call *call)
{
	if (call->session)
		call_detach(call);
	call->state = CALL_DONE;
	list_remove(&call->node);
	list_append(&client->done, &call->node);
	client_wake_at(client, 0);
}

void call_fail(struct client *client, struct call *call, int err, const char *why)
{
	call->err = err;
	call->why = why;
	call_done(client, call);
}

/* The server goes on using its copies, which are the client's own memory and not the call's. */
static void disown_copies(struct call *call)
{
	struct session *session = call->session;

	for (unsigned int i = 0; i < grant_count(session); i++) {
		struct grant *grant = grant_at(session, i);

		if (grant->call == call && !grant->piece.range)
			grant->call = NULL;
	}
}

/*
 * A grant cannot be taken back, short of ending the connection. So if the server has one for the
 * call's own memory, the callback waits for its release, which does not depend on the handler.
 */
static void withdraw(struct client *client, struct call *call)
{
	struct session *session = call->session;

	list_append(&session->cancels, &call->slot->node);
	disown_copies(call);
	if (!call->grants_in_place) {
		call_done(client, call);
		return;
	}
	call->state = CALL_ENDING;
	list_remove(&call->node);
	call_set_deadline(client, call,
			  now_ns() + channel_trans(&session->channel)->timeout * MSEC);
	client_wake_at(client, 0);
}

void call_give_up(struct client *client, struct call *call, bool at_deadline)
{
	if (call->state == CALL_SENT) {
		call->err = at_deadline ? ETIMEDOUT : EINPROGRESS;
		call->why = at_deadline ? "no reply came before its deadline"
					: "it was cancelled after it had been sent";
		withdraw(client, call);
	} else if (at_deadline) {
		call_fail(client, call, EAGAIN, "its deadline came before it could be sent");
	} else {
		call_fail(client, call, ECANCELED, "it was cancelled before it could be sent");
	}
}

void calls_give_up_all(struct client *client)
{
	for (unsigned int i = 0; i < call_count(client); i++)
		if (is_under_way(call_at(client, i)))
			call_give_up(client, call_at(client, i), false);
}

void calls_expire(struct client *client, uint64_t now)
{
	client->next_deadline = NEVER;
	for (unsigned int i = 0; i < call_count(client); i++) {
		struct call *call = call_at(client, i);

		if (call->state == CALL_FREE || call->state == CALL_DONE)
			continue;
		if (call->deadline > now)
			client->next_deadline = min(client->next_deadline, call->deadline);
		else if (call->state == CALL_ENDING)
			channel_abort(&call->session->channel, ETIMEDOUT,
				      "the server has kept a call's memory for the whole timeout");
		else
			call_give_up(client, call, true);
	}
}

/* The latest connection's failure explains a call that lost it, or that has found none. */
static COLD void explain(const struct client *client, const struct call *call)
{
	bool connected = client->current && client->current->channel.usable;
	bool has_cause = call->err == ECONNRESET || call->err == EPROTONOSUPPORT ||
			 (call->err == EAGAIN && !connected && *client->cause);

	msk_set_last_error(call->err, "the call %s: %s%s%s",
			   msk_call_may_have_run(call->err) ? "may have run" : "has not run",
			   call->why, has_cause ? ": " : "", has_cause ? client->cause : "");
}

void call_free(struct client *client, struct call *call)
{
	call->state = CALL_FREE;
	list_append(client->free.next, &call->node);
	if (--client->pending < SLEEP_AT_CALLS && unlikely(client->sleepers))
		endpoint_wake(&client->endpoint);
}

static void call_back_drops_lock(struct client *client, struct call *call)
{
	msk_reply_callback_t callback = call->callback;
	int err = call->err, status = call->status;
	size_t size = call->reply_size;
	void *arg = call->arg;

	explain(client, call);
	call_free(client, call);
	client_unlock(client);
	callback(err, status, size, arg);
	client_lock(client);
}

/* Calls that these callbacks end wait for the next turn, or they could keep the worker for ever. */
void calls_deliver_drops_lock(struct client *client)
{
	struct list due;

	list_take(&due, &client->done);
	while (!list_empty(&due))
		call_back_drops_lock(client, list_pop(&due, struct call, node));
}

PUBLIC int msk_call_may_have_run(int err)
{
	return !err || err == ETIMEDOUT || err == EINPROGRESS || err == ECONNRESET ||
	       err == EMSGSIZE || err == EREMOTEIO;
}
