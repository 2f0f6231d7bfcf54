/* SPDX-License-Identifier: MIT */
/*
 * A client, its calls, and its connections, which are called sessions. The endpoint's lock guards
 * them all. Every session is a clone of the endpoint's transport, and so shares its worker; that
 * transport never connects, and carries the client's one timer.
 */
#ifndef VAHANA_CALLS_CLIENT_H
#define VAHANA_CALLS_CLIENT_H

#include "calls/channel.h"
#include "calls/piece.h"

/* With this many calls pending, a thread that can wait does so; with the second, none is taken. */
#define SLEEP_AT_CALLS 1024
#define MAX_CALLS 4096
#define CALLS_PER_BLOCK 64

#define NEVER UINT64_MAX

enum call_state {
	CALL_FREE,
	CALL_WAITING, /* for a connection, a slot or a credit */
	CALL_SENT,
	CALL_ENDING, /* it has its error, but the server may still be using a grant of its memory */
	CALL_DONE /* its callback is due */
};

enum direction {
	SERVER_READS,
	CLIENT_SENDS,
	SERVER_WRITES
};

struct call {
	struct list node; /* in client.free, client.waiting, session.moving or client.done */
	enum call_state state;
	uint64_t id; /* its index, plus MAX_CALLS for each time that it has been used */
	uint64_t deadline;
	msk_reply_callback_t callback;
	void *arg;
	struct session *session; /* and its slot there, while it is sent or ending */
	struct slot *slot;
	uint32_t size, capacity;

	/* The range that the server has last asked for, or offered. */
	enum direction direction;
	struct cursor cursor;
	uint32_t left; /* to be granted or sent */
	uint32_t offered;
	unsigned int grants, grants_in_place;

	int err, status;
	uint32_t reply_size;
	const char *why; /* a static phrase for err */

	struct payload request, reply;
};

/* An id on the wire. It is taken until the server's reply, even if its call has been given up. */
struct slot {
	struct list node; /* in session.free_slots or session.cancels */
	struct call *call;
	uint64_t message; /* which has its call, counted from 1; or 0 if it is free */
};

struct grant {
	struct call *call; /* NULL if that has ended, and the piece is a copy */
	struct piece piece;
};

/* The callback of a call that has succeeded, and has been freed. */
struct success {
	msk_reply_callback_t callback;
	void *arg;
	int status;
	uint32_t size;
};

struct session {
	struct channel channel;
	struct client *client;
	bool retiring; /* the server is draining */
	unsigned int calls; /* that are sent or ending */
	unsigned int window;
	struct slot *slots;
	struct list free_slots, cancels;
	struct list moving; /* calls with bytes left, which take turns */
	unsigned int first_grant;
	struct grant grants[MAX_GRANTS]; /* a ring, which holds grant_count() of them */
	unsigned int success_count;
	struct success successes[BATCH]; /* only the worker uses these */
};

struct client {
	struct msk_endpoint endpoint;
	bool nonblock;
	struct session *current; /* which takes new calls, or is connecting; or NULL */

	unsigned int pending; /* calls that are not free */
	unsigned int sleepers;
	struct list free, waiting, done;
	unsigned int block_count;
	struct call *blocks[MAX_CALLS / CALLS_PER_BLOCK];

	msk_trans_callback_t on_timer;
	uint64_t timer_at;
	uint64_t next_deadline; /* no call's is earlier */

	bool has_dialled;
	uint64_t retry_at, backoff;
	char cause[256]; /* why the latest connection has failed or ended */
};

static inline struct client *client_of(struct msk_endpoint *endpoint)
{
	return container_of(endpoint, struct client, endpoint);
}

static inline struct session *session_of(struct channel *channel)
{
	return container_of(channel, struct session, channel);
}

/* The channel keeps the count, because it lets no message wait while there is a grant. */
static inline unsigned int grant_count(const struct session *session)
{
	return session->channel.transfers;
}

/* The oldest grant has the index 0. */
static inline struct grant *grant_at(struct session *session, unsigned int index)
{
	return &session->grants[(session->first_grant + index) % MAX_GRANTS];
}

static inline void client_lock(struct client *client)
{
	light_lock(&client->endpoint.lock);
}

static inline void client_unlock(struct client *client)
{
	light_unlock(&client->endpoint.lock);
}

/* The caller holds the lock for all that follows. */

/* call.c. Have the timer run at @at, or earlier. With 0, it runs at once. */
int client_wake_at(struct client *client, uint64_t at);
/* Add free calls. Returns false if there is no memory. */
bool call_table_grow(struct client *client);
void call_table_free(struct client *client);
/* Return the call with @id if it has not ended, or else NULL. */
struct call *call_find(struct client *client, uint64_t id);
void call_set_deadline(struct client *client, struct call *call, uint64_t deadline);
/* Take the call from its session, which keeps the slot. */
void call_detach(struct call *call);
/* The call has its result, and its memory is the application's again. */
void call_done(struct client *client, struct call *call);
/* The same, with @err for its result. @why is a static phrase. */
void call_fail(struct client *client, struct call *call, int err, const char *why);
/* End a call that is waiting or sent, without its reply. @at_deadline chooses the error. */
void call_give_up(struct client *client, struct call *call, bool at_deadline);
void calls_give_up_all(struct client *client);
void calls_expire(struct client *client, uint64_t now);
/* Free a call that is in no list. That comes before its callback, which may start another. */
void call_free(struct client *client, struct call *call);
/* Make the callbacks of the calls that are done. Only the worker may call this. */
void calls_deliver_drops_lock(struct client *client);

/* grant.c. Begin to move @size bytes at @offset of the call's request or reply. */
void grants_begin(struct call *call, enum direction direction, uint32_t offset, uint32_t size);
void grants_fill(struct session *session);
/* Take back the oldest grant. If the server has @used it, a piece of a reply is in it. */
void grants_release(struct session *session, bool used);

/* session.c. */
extern const struct channel_ops session_ops;
void session_send_calls(struct session *session);
/* Keep why the latest connection has failed or ended, for the calls that fail because of it. */
void client_note_cause(struct client *client, const char *cause);
/* The client has no current session any more, or has failed to make one. */
void client_back_off(struct client *client);

/* dial.c. Start a connection, if one is needed and the back-off is over. */
void client_dial_drops_lock(struct client *client, uint64_t now);

#endif
