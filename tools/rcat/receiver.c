/* SPDX-License-Identifier: MIT */
/* The receiving half of a session: checking the peer's messages, and writing out their data. */
#include "receiver.h"
#include "common/transport.h"
#include "progress.h"
#include "sender.h"

#include <errno.h>
#include <string.h>

static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg);

/*
 * The depth is one more than the window, to leave a receive for an ACK or DONE. Even with
 * --send-only there is one for data, because a legacy peer cannot be told not to send.
 */
unsigned int receiver_depth(const struct options *options)
{
	return (options->send_only ? 1 : options->window) + 1;
}

static int post(msk_trans_t *trans, struct block *block)
{
	return msk_post_recv(trans, &block->data, on_message, NULL, block);
}

static void repost(struct session *s, struct block *block)
{
	int err = post(s->trans, block);

	if (err && !tool_is_ending(s->trans))
		session_fail(s, err, "%s", msk_last_error());
}

static int create_receives(struct session *s, struct pool **pool)
{
	int err = pool_create(pool, s->trans, receiver_depth(s->options), s->self.block_size);

	if (err)
		return err;
	for (unsigned int i = 0; i < (*pool)->count && !err; i++)
		err = post(s->trans, &(*pool)->blocks[i]);
	return tool_library_error(err);
}

int receiver_init(struct session *s)
{
	struct msk_pd *pd = msk_getpd(s->trans);
	struct pool *shared = NULL;
	int err;

	s->rx.queued = output_may_stall(&s->stream);
	s->rx.tail = &s->rx.head;
	if (!s->options->srq || !s->options->server || !s->options->keep_open)
		return create_receives(s, &s->rx.pool);

	/*
	 * With a shared receive queue, the first client on a device posts the receives for all the
	 * clients there. Those buffers are never freed.
	 */
	if (pd->private)
		return 0;
	err = create_receives(s, &shared);
	pd->private = shared;
	return err;
}

void receiver_fini(struct session *s)
{
	pool_destroy(s->rx.pool);
}

void receiver_fail_output(struct session *s)
{
	session_fail(s, s->rx.output_error, "cannot write to %s: %s", s->stream.output_name,
		     strerror(s->rx.output_error));
}

/*
 * Take note of @err, the result of an output call, and return true if it is 0. A command or a TCP
 * server may give its answer and leave without reading everything. That answer must still reach the
 * peer, so such a session fails only at the end of its input.
 */
static bool check_output(struct session *s, int err)
{
	if (!err)
		return true;
	s->rx.output_error = err;
	if (s->stream.kind == STREAM_STDIO)
		receiver_fail_output(s);
	return false;
}

/*
 * Close the output now, not at exit: the program that reads it may wait for end of file before it
 * gives us any input. Standard output stays open if other sessions will need it.
 */
static bool end_output(struct session *s)
{
	if (s->stream.kind == STREAM_STDIO && s->options->keep_open)
		return true;
	return check_output(s, output_close(&s->stream, s->self.sends && s->peer.receives));
}

void receiver_start(struct session *s)
{
	if (!s->peer.sends)
		end_output(s);
}

static bool write_message(struct session *s, const struct message *message)
{
	if (s->rx.output_error)
		return false;
	if (message->type == MESSAGE_END)
		return end_output(s);
	progress_add_received(message->size);
	return check_output(s,
			    output_write(&s->stream, message->data, message->size, s->tx.wake_fd));
}

/*
 * Count one written block, and send an ACK after each full interval. There is no timer, so that the
 * replies depend on the peer's messages alone and a transfer can be replayed.
 */
static void acknowledge(struct session *s)
{
	if (++s->rx.unacked < hello_ack_interval(&s->self))
		return;
	s->rx.unacked = 0;
	session_send_control(s, CONTROL_ACK, 0);
}

/*
 * Answer the peer's END with DONE. DONE is posted first, so that it goes out before the close, and
 * before the END that the sender posts next if our input is a terminal.
 */
static void confirm(struct session *s, uint64_t total)
{
	session_send_control(s, CONTROL_DONE, total);
	sender_peer_ended(s);
	pthread_mutex_lock(&s->lock);
	s->rx.done = true;
	pthread_cond_signal(&s->changed);
	pthread_mutex_unlock(&s->lock);
}

void receiver_deliver(struct session *s, struct block *block)
{
	struct message message = block->message;
	bool written = write_message(s, &message);

	repost(s, block);
	/*
	 * A session that outlives its output acknowledges what it throws away, because the program
	 * behind the peer may not read until it can write. It never sends DONE for that.
	 */
	if (message.type == MESSAGE_DATA && (written || s->stream.kind != STREAM_STDIO))
		acknowledge(s);
	else if (written)
		confirm(s, message.position);
}

struct block *receiver_dequeue(struct session *s)
{
	struct block *block = s->rx.head;

	if (block)
		s->rx.head = block->next;
	if (!s->rx.head)
		s->rx.tail = &s->rx.head;
	return block;
}

/* Queue @block for the session's thread to write out. Call it with the session's lock held. */
static void enqueue(struct session *s, struct block *block)
{
	block->next = NULL;
	*s->rx.tail = block;
	s->rx.tail = &block->next;
	pthread_cond_signal(&s->changed);
}

/*
 * A legacy peer sends no headers. From such a peer, a lone NUL byte is an ACK if one of our blocks
 * is unacknowledged, and data otherwise.
 */
static struct message decode(const struct session *s, const msk_data_t *data)
{
	if (!s->peer.legacy)
		return message_decode(data->data, data->size);
	if (s->tx.unacked && is_legacy_ack(data->data, data->size))
		return (struct message){ .type = MESSAGE_ACK };
	return (struct message){ MESSAGE_DATA, s->rx.position, data->data, data->size };
}

/*
 * Check a DATA or END message, and advance the stream position. Call it with the session's lock
 * held. Returns NULL, or a phrase that says what is wrong with the message.
 */
static const char *check_and_advance(struct session *s, const struct message *message)
{
	if (message->type == MESSAGE_INVALID)
		return "a malformed message";
	if (s->rx.ended || s->error)
		return s->self.receives ? "data after the end" : "data, despite --send-only";
	if (message->position != s->rx.position)
		return "data out of sequence";
	s->rx.position += message->size;
	s->rx.ended = message->type == MESSAGE_END;
	return NULL;
}

/*
 * Handle an ACK or DONE. Repost the receive first: once our sender sees the reply it may send more,
 * and the peer's next reply needs that receive.
 */
static void handle_reply(struct session *s, struct block *block)
{
	struct message reply = block->message;
	bool expected;

	repost(s, block);
	pthread_mutex_lock(&s->lock);
	expected = sender_handle_reply(s, &reply);
	pthread_mutex_unlock(&s->lock);
	if (!expected)
		session_fail(s, EPROTO, "the peer confirmed data that was not sent");
}

static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct session *s = trans->private_data;
	struct block *block = arg;
	const char *problem = NULL;
	bool is_reply;

	pthread_mutex_lock(&s->lock);
	block->message = decode(s, data);
	is_reply = block->message.type == MESSAGE_ACK || block->message.type == MESSAGE_DONE;
	if (!is_reply)
		problem = check_and_advance(s, &block->message);
	if (!is_reply && !problem && s->rx.queued)
		enqueue(s, block);
	pthread_mutex_unlock(&s->lock);

	if (is_reply) {
		handle_reply(s, block);
	} else if (problem) {
		repost(s, block);
		session_fail(s, EPROTO, "the peer sent %s", problem);
	} else if (!s->rx.queued) {
		receiver_deliver(s, block);
	}
}
