/* SPDX-License-Identifier: MIT */
#include <stdio.h>

#include "channel.h"
#include "greeting.h"

static void on_sent(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct channel *channel = arg;

	channel_lock(channel);
	channel->idle[channel->idle_count++] = data;
	if (unlikely(channel->starved)) {
		channel->starved = false;
		channel->ops->fill(channel);
	}
	channel_flush(channel);
	channel_unlock(channel);
}

void channel_abort(struct channel *channel, int err, const char *sentence)
{
	channel->usable = false;
	msk_abort(channel_trans(channel), err, sentence);
}

/*
 * If the connection is ending, the messages that have arrived must still be delivered, since they
 * may be replies. Any other failure to post would leave the peer waiting for ever.
 */
void channel_post_failed(struct channel *channel, int err)
{
	if (LOAD_ACQUIRE(channel_trans(channel)->state) == MSK_CONNECTED)
		channel_abort(channel, err, msk_last_error());
}

static void send_message(struct channel *channel)
{
	msk_data_t *message = channel->message;
	int err;

	put16(message->data, channel->owed);
	put16(message->data + 2, channel->released);
	channel->owed = 0;
	channel->released = 0;
	channel->message = NULL;
	channel->messages_sent++;
	err = msk_post_send(channel_trans(channel), message, on_sent, NULL, channel);
	if (unlikely(err))
		channel_post_failed(channel, err);
}

/*
 * The last credit is kept for a message that returns credits. Otherwise both sides could run out
 * while each owed the other all of them. A call that is appended counts as sent, so nothing is once
 * the connection is known to be ending.
 */
static bool may_send(const struct channel *channel)
{
	return channel->usable && channel->idle_count && channel->credits > !channel->owed &&
	       LOAD_ACQUIRE(channel_trans(channel)->state) == MSK_CONNECTED;
}

bool channel_next_message(struct channel *channel)
{
	if (channel->message)
		send_message(channel);
	if (unlikely(!may_send(channel))) {
		channel->starved = true;
		return false;
	}
	channel->credits--;
	channel->message = channel->idle[--channel->idle_count];
	channel->message->size = MESSAGE_HEADER;
	return true;
}

void channel_flush_now(struct channel *channel)
{
	if (!channel->message && (channel->released || channel->owed >= channel->receives / 2))
		channel_next_message(channel);
	if (channel->message)
		send_message(channel);
}

/*
 * While an earlier message is going out, later records may as well gather, and leave when that
 * has gone. A lone call never meets that. Nor does a transfer: its next piece depends on the
 * message, and a send behind a read or a write takes long to complete.
 */
static bool may_gather(const struct channel *channel)
{
	bool sending = channel->idle_count < MAX_SENDS - 1;

	return channel->message && sending && !channel->transfers;
}

void channel_flush(struct channel *channel)
{
	if (!may_gather(channel))
		channel_flush_now(channel);
}

static const char *read_header(struct channel *channel, const msk_data_t *message)
{
	unsigned int released;

	if (message->size < MESSAGE_HEADER)
		return "a message is shorter than its header";
	channel->credits += get16(message->data);
	if (channel->credits > channel->peer_receives)
		return "it has returned more credits than were spent";
	released = get16(message->data + 2);
	return released ? channel->ops->released(channel, released) : NULL;
}

static const char *read_records_drops_lock(struct channel *channel, const msk_data_t *message)
{
	const uint8_t *at = message->data + MESSAGE_HEADER, *end = message->data + message->size;
	const char *fault = NULL;
	struct record record;

	while (at < end && !fault && channel->usable) {
		if (!record_decode(&record, &at, end))
			return "a record is longer than its message";
		fault = channel->ops->record_drops_lock(channel, &record);
	}
	return fault;
}

static COLD void blame_peer(struct channel *channel, const char *fault)
{
	char sentence[128];

	snprintf(sentence, sizeof(sentence), "the peer has broken the protocol of calls: %s",
		 fault);
	channel_abort(channel, EPROTO, sentence);
}

static void on_message(msk_trans_t *trans, msk_data_t *message, void *arg)
{
	struct channel *channel = arg;
	const char *fault = NULL;
	int err;

	channel_lock(channel);
	if (likely(channel->usable))
		fault = read_header(channel, message) ?: read_records_drops_lock(channel, message);
	/* The records before a faulty one are sound, and their callbacks come before the end. */
	channel->ops->deliver_drops_lock(channel);
	if (unlikely(fault))
		blame_peer(channel, fault);
	err = msk_post_recv(trans, message, on_message, NULL, channel);
	if (unlikely(err))
		channel_post_failed(channel, err);
	channel->owed++;
	channel->starved = false;
	channel->ops->fill(channel);
	channel_flush(channel);
	channel_unlock(channel);
}

void channel_put_and_unlock(struct channel *channel)
{
	bool last = !--channel->holds;

	channel_unlock(channel);
	if (likely(!last))
		return;
	endpoint_remove(channel->endpoint, &channel->connection);
	msk_unref(channel_trans(channel));
}

void channel_end(struct channel *channel)
{
	channel_lock(channel);
	channel->usable = false;
	channel->ops->ended_drops_lock(channel);
	channel_unlock(channel);
	memory_leave(&channel->memory);
	msk_destroy_trans(&(msk_trans_t *){ channel_trans(channel) });
	endpoint_deactivate(channel->endpoint);
	channel_lock(channel);
	channel_put_and_unlock(channel);
}

static void on_disconnect(msk_trans_t *trans)
{
	channel_end(trans->private_data);
}

/* A connection that failed to start has its receives until it is gone, and so its buffers. */
static void on_gone(msk_trans_t *trans, void *arg)
{
	struct channel *channel = arg;
	struct msk_endpoint *endpoint = channel->endpoint;

	for (size_t i = 0; i < ARRAY_SIZE(channel->buffers) && channel->buffers[i]; i++)
		msk_pool_put(channel->pool, channel->buffers[i]);
	msk_pool_destroy(&channel->pool);
	channel->ops->free(channel);
	endpoint_put(endpoint);
}

void channel_attach(struct channel *channel, struct msk_endpoint *endpoint, msk_trans_t *trans)
{
	channel->connection.trans = trans;
	channel->endpoint = endpoint;
	channel->receives = min(trans->rq_depth, MAX_RECEIVES);
	channel->holds = 1;
	trans->private_data = channel;
	trans->disconnect_callback = on_disconnect;
	trans->destroy_on_disconnect = 0;
	msk_ref(trans);
	msk_set_gone_callback(trans, on_gone, channel);
	endpoint_add_locked(endpoint, &channel->connection);
}

int channel_open(struct channel *channel, unsigned int window)
{
	unsigned int count = MAX_SENDS + channel->receives;
	msk_trans_t *trans = channel_trans(channel);
	int err = 0;

	channel->pool = msk_pool_new_packed(trans, count, MESSAGE_SIZE, IBV_ACCESS_LOCAL_WRITE);
	if (!channel->pool)
		return last_error();
	for (unsigned int i = 0; i < count; i++)
		channel->buffers[i] = msk_pool_get(channel->pool);
	memcpy(channel->idle, channel->buffers, sizeof(channel->idle));
	for (unsigned int i = MAX_SENDS; i < count && !err; i++)
		err = msk_post_recv(trans, channel->buffers[i], on_message, NULL, channel);
	if (!err)
		err = memory_join(&channel->endpoint->memory, &channel->memory, trans);
	return err ?: greeting_offer(trans, channel->receives, window);
}

void channel_start(struct channel *channel, unsigned int peer_receives)
{
	channel->credits = peer_receives;
	channel->peer_receives = peer_receives;
	channel->idle_count = MAX_SENDS;
	channel->usable = true;
	channel->ops->fill(channel);
	channel_flush(channel);
}
