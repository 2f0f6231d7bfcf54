/* SPDX-License-Identifier: MIT */
/* Making a client's connection. Every step is taken on the worker, and none waits for the peer. */
#include <stdlib.h>

#include "calls/greeting.h"
#include "client.h"

/*
 * The calls go on waiting, unless the failure is @final: one that another attempt would not
 * mend.
 */
static void fail(struct session *session, const char *cause, bool final)
{
	struct client *client = session->client;

	client_lock(client);
	client_note_cause(client, cause);
	while (final && !list_empty(&client->waiting))
		call_fail(client, list_first(&client->waiting, struct call, node), EPROTONOSUPPORT,
			  "the server does not take these calls");
	client_unlock(client);
}

static void fail_and_end(struct session *session, const char *cause, bool final)
{
	fail(session, cause, final);
	channel_end(&session->channel);
}

static void end_with_reason(struct session *session)
{
	msk_trans_t *trans = channel_trans(&session->channel);
	struct greeting greeting;
	const char *reason;

	msk_get_reason(trans, &reason);
	if (!greeting_read(trans, &greeting) || !greeting.refusal) {
		fail_and_end(session, reason, false);
		return;
	}
	/* This escapes the server's text. */
	msk_set_last_error(ECONNREFUSED, "the server has refused: %s", greeting.sentence);
	fail_and_end(session, msk_last_error(), greeting.refusal == REFUSAL_PROTOCOL);
}

/* Return NULL, or why the server's greeting will not do. */
static const char *check_greeting(msk_trans_t *trans, struct greeting *greeting)
{
	if (!greeting_read(trans, greeting))
		return "it has accepted without a greeting, so it is some other program";
	if (greeting->version != PROTOCOL_VERSION)
		return "it has chosen a version that was not offered";
	if (greeting->receives < MIN_RECEIVES || !greeting->window || greeting->window > MAX_WINDOW)
		return "the counts in its greeting are out of range";
	return NULL;
}

static void start(struct session *session, struct slot *slots, const struct greeting *greeting)
{
	client_lock(session->client);
	session->slots = slots;
	session->window = greeting->window;
	for (unsigned int i = 0; i < session->window; i++)
		list_append(&session->free_slots, &slots[i].node);
	channel_start(&session->channel, greeting->receives);
	client_unlock(session->client);
}

/* From here on the connection is established, so its disconnect callback ends the channel. */
static void on_finalized(msk_trans_t *trans, int err, void *arg)
{
	struct session *session = arg;
	struct greeting greeting;
	struct slot *slots;
	const char *fault;

	if (err) {
		end_with_reason(session);
		return;
	}
	fault = check_greeting(trans, &greeting);
	slots = fault ? NULL : calloc(greeting.window, sizeof(*slots));
	if (slots) {
		start(session, slots, &greeting);
		return;
	}
	fail(session, fault ?: "out of memory", fault);
	msk_disconnect(trans);
}

static void on_resolved(msk_trans_t *trans, int err, void *arg)
{
	struct session *session = arg;

	if (err)
		end_with_reason(session);
	else if (channel_open(&session->channel, 0) ||
		 msk_start_finalize(trans, on_finalized, session))
		fail_and_end(session, msk_last_error(), false);
}

static struct session *session_new(struct client *client)
{
	struct session *session = calloc(1, sizeof(*session));
	msk_trans_t *trans = session ? msk_clone(client->endpoint.trans) : NULL;

	if (!trans) {
		client_note_cause(client, session ? msk_last_error() : "out of memory");
		free(session);
		return NULL;
	}
	session->client = client;
	list_init(&session->free_slots);
	list_init(&session->cancels);
	list_init(&session->moving);
	session->channel.ops = &session_ops;
	session->channel.lock = &client->endpoint.lock;
	channel_attach(&session->channel, &client->endpoint, trans);
	return session;
}

void client_dial_drops_lock(struct client *client, uint64_t now)
{
	struct session *session;

	if (client->current || client->endpoint.destroying ||
	    (client->has_dialled && list_empty(&client->waiting)))
		return;
	if (now < client->retry_at) {
		client_wake_at(client, client->retry_at);
		return;
	}
	client->has_dialled = true;
	session = client->current = session_new(client);
	if (!session) {
		client_back_off(client);
		return;
	}
	/*
	 * Looking up a name may take long, and other threads must be able to start calls meanwhile.
	 */
	client_unlock(client);
	if (msk_start_connect(channel_trans(&session->channel), on_resolved, session))
		fail_and_end(session, msk_last_error(), false);
	client_lock(client);
}
