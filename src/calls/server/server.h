/* SPDX-License-Identifier: MIT */
/*
 * A server's connections, which are called peers, and their requests. Each peer has its own lock,
 * and all the memory that its client can make it use: a request for each id of the window.
 */
#ifndef VAHANA_CALLS_SERVER_H
#define VAHANA_CALLS_SERVER_H

#include "calls/channel.h"
#include "calls/piece.h"

/* While it has transfers, a client must end one, or move this many bytes, within each timeout. */
#define LEAST_PROGRESS ((size_t)64 * 1024)

struct server {
	struct msk_endpoint endpoint;
	msk_handler_t handler;
	void *arg;
	unsigned int window;
	bool draining; /* under the endpoint's lock */
};

enum request_state {
	REQUEST_FREE,
	REQUEST_HELD, /* by the application */
	REQUEST_TAKING,
	REQUEST_WRITING, /* it has been answered, and the payload is moving */
	REQUEST_ANSWERED /* the record of its reply is in the outbox */
};

struct msk_request {
	struct peer *peer; /* NULL until its id is first used */
	enum request_state state;
	uint16_t id;
	bool cancelled;
	uint32_t size, capacity;

	struct list outbox_node;
	struct record record; /* that it has to send; the body is in head */

	/* The callback of a take or a reply. */
	struct list due_node;
	msk_transfer_callback_t callback;
	void *arg;
	int err;

	/* The transfer under way. */
	struct cursor cursor;
	uint32_t left; /* to be granted or sent by the client */
	unsigned int grants;
	uint32_t status; /* for the reply that follows an offer */
	void *copy; /* of a reply that has no callback */
	struct payload payload;

	_Alignas(max_align_t) uint8_t head[MSK_CALL_INLINE];
};

struct peer_grant {
	struct msk_request *request;
	msk_rloc_t rest; /* for which no operation has been posted */
	unsigned int operations;
};

struct operation {
	msk_data_t data;
	struct piece piece;
	struct peer_grant *grant;
};

struct peer {
	struct channel channel; /* it has a hold for each request that the application has */
	struct light_lock lock;
	struct server *server;
	bool reads; /* it can read a client's memory without opening its own to writes */
	bool ended;
	bool leaving, goaway_due;
	struct list outbox, due;
	unsigned int arrival_count;
	struct msk_request *arrivals[BATCH]; /* for the handler; only the worker uses these */

	/* Rings, whose positions only ever count up. */
	unsigned int grants_released, grants_posted, grants_taken;
	unsigned int operations_done, operations_posted;
	struct peer_grant grants[MAX_GRANTS];
	struct operation operations[MAX_OPERATIONS];

	/* The timer makes the callbacks that are due, and watches for a client that has stalled. */
	bool kicked;
	uint64_t tick_at; /* 0 while there is nothing to watch */
	unsigned int quiet_ticks;
	size_t progress;

	struct msk_request requests[];
};

static inline struct peer *peer_of(struct channel *channel)
{
	return container_of(channel, struct peer, channel);
}

static inline bool request_is_moving(const struct msk_request *request)
{
	return request->state == REQUEST_TAKING || request->state == REQUEST_WRITING;
}

/* The caller holds the peer's lock for all that follows. */

/* timer.c. Have the worker make the request's callback, if it has one, with @err. */
void request_call_back_later(struct msk_request *request, int err);
void peer_deliver_drops_lock(struct peer *peer);
/* The peer may have come to depend on its client. */
void peer_watch(struct peer *peer);

/* outbox.c. Send request.record when there is room. */
void outbox_add(struct msk_request *request);
void outbox_fill(struct peer *peer);
/* The same for a reply, whose body is in @iov. Once that is sent, the request's id is free. */
void outbox_add_reply(struct msk_request *request, struct record record, const struct iovec *iov);

/* transfer.c. Ask the client for, or offer it, the next record.size bytes at request.cursor. */
void transfer_begin(struct msk_request *request, struct record record);
const char *transfer_on_grant(struct msk_request *request, const struct record *record);
const char *transfer_on_data(struct msk_request *request, const struct record *record);
/* The request has been cancelled, or the connection has ended. */
void transfer_break_off(struct msk_request *request);
/* Post operations for the grants, and release those that are done. */
void transfers_advance(struct peer *peer);

/* peer.c. */
extern const struct channel_ops peer_ops;
/* Tell the client to go, and refuse its calls from now on. */
void peer_leave(struct peer *peer);

#endif
