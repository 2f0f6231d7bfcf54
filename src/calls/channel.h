/* SPDX-License-Identifier: MIT */
/*
 * A channel is a connection that carries records. It packs them into messages, and sends a message
 * only on a credit, which stands for a receive that the peer has posted.
 */
#ifndef VAHANA_CALLS_CHANNEL_H
#define VAHANA_CALLS_CHANNEL_H

#include "endpoint.h"
#include "wire.h"

#define MAX_RECEIVES 16
/* The most callbacks that are made for one unlock. */
#define BATCH 64

struct channel;

/* The role's side of a channel. All but the last are called on the worker, with the lock held. */
struct channel_ops {
	/* These two return NULL, or a phrase for what the peer did wrong. */
	const char *(*released)(struct channel *channel, unsigned int grants);
	const char *(*record_drops_lock)(struct channel *channel, const struct record *record);
	/* Make the callbacks that a message's records have led to. One unlock serves them all. */
	void (*deliver_drops_lock)(struct channel *channel);
	/*
	 * Append what has been waiting. This is called after each message, and when there is room.
	 */
	void (*fill)(struct channel *channel);
	/* The transport has made its last callback, or failed to start. */
	void (*ended_drops_lock)(struct channel *channel);
	void (*free)(struct channel *channel);
};

struct channel {
	struct connection connection;
	const struct channel_ops *ops;
	struct msk_endpoint *endpoint;
	struct light_lock *lock; /* the role's, which guards the rest */

	bool usable; /* it is established, and has neither failed nor ended */
	bool starved; /* a record has found no room */
	unsigned int transfers; /* under way on a server; on a client, its grants */
	unsigned int credits, peer_receives;
	unsigned int receives; /* how many this side keeps posted */
	unsigned int owed; /* credits that the next message returns */
	unsigned int released; /* grants that the next message releases */
	msk_data_t *message; /* which is being filled, and has its credit; or NULL */
	uint64_t messages_sent;
	unsigned int idle_count;
	msk_data_t *idle[MAX_SENDS];

	unsigned int holds; /* one until it has ended, and those of the role */
	struct memory_user memory;
	msk_pool_t *pool;
	msk_data_t *buffers[MAX_SENDS + MAX_RECEIVES];
};

static inline msk_trans_t *channel_trans(const struct channel *channel)
{
	return channel->connection.trans;
}

static inline void channel_lock(struct channel *channel)
{
	light_lock(channel->lock);
}

static inline void channel_unlock(struct channel *channel)
{
	light_unlock(channel->lock);
}

/*
 * Take charge of @trans. The caller holds the endpoint's lock, and has set the channel's ops and
 * lock. From now on it must see to one channel_end(), unless the connection is established.
 */
void channel_attach(struct channel *channel, struct msk_endpoint *endpoint, msk_trans_t *trans);
/* Get buffers, post the receives, and greet the peer. The transport must be ready to finalize. */
int channel_open(struct channel *channel, unsigned int window);
void channel_end(struct channel *channel);

/* The caller holds the channel's lock for the rest. */

/* The connection is established. */
void channel_start(struct channel *channel, unsigned int peer_receives);
/* Drop a hold. With the last one, the channel may be freed. */
void channel_put_and_unlock(struct channel *channel);
/* End the connection at once. */
void channel_abort(struct channel *channel, int err, const char *sentence) COLD;
/* A post has just given @err. */
void channel_post_failed(struct channel *channel, int err) COLD;

/* Send the current message, and begin another. Returns false if there is no buffer or no credit. */
bool channel_next_message(struct channel *channel);

/*
 * Add @record to the current message, and return the place for its body. That message goes out at
 * the next channel_flush(), at the latest. Returns NULL if there is no room; fill() then follows.
 */
static inline uint8_t *channel_append(struct channel *channel, const struct record *record)
{
	uint32_t size = RECORD_HEADER + record->length;
	uint8_t *bytes;

	if ((!channel->message || channel->message->size + size > MESSAGE_SIZE) &&
	    !channel_next_message(channel))
		return NULL;
	bytes = channel->message->data + channel->message->size;
	channel->message->size += size;
	record_encode(record, bytes);
	return bytes + RECORD_HEADER;
}

/* Send what has been appended: as soon as earlier messages have gone, or at once. */
void channel_flush(struct channel *channel);
void channel_flush_now(struct channel *channel);

#endif
