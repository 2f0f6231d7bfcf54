/* SPDX-License-Identifier: MIT */
#include "receiver.h"
#include "progress.h"
#include "sender.h"
#include "stream.h"

#include <errno.h>
#include <string.h>

static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg);

/* One more than the window, for an ACK or DONE. An old peer may send even if we take nothing. */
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

	/* EINVAL says that the connection is ending. */
	if (err && err != EINVAL)
		session_fail(s, err, "cannot post a receive: %s", strerror(err));
}

static int create_receives(struct session *s, struct pool **pool)
{
	int err = pool_create(pool, s->trans, receiver_depth(s->options), s->self.block_size);

	if (err)
		return err;
	for (unsigned int i = 0; i < (*pool)->count && !err; i++)
		err = post(s->trans, &(*pool)->blocks[i]);
	return err ? tool_perror(err, "cannot post a receive") : 0;
}

int receiver_init(struct session *s)
{
	struct msk_pd *pd = msk_getpd(s->trans);
	struct pool *shared = NULL;
	int err;

	s->rx.queued = output_may_stall();
	s->rx.tail = &s->rx.head;
	if (!s->options->srq || !s->options->multi)
		return create_receives(s, &s->rx.pool);

	/* The first client on a device posts the receives for all, and they stay for good. */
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

static bool check_output(struct session *s, int err)
{
	if (err) {
		s->rx.output_failed = true;
		session_fail(s, err, "cannot write to standard output: %s", strerror(err));
	}
	return !err;
}

/* Whoever reads the output may be waiting for its end before giving us any input. */
static bool end_output(struct session *s)
{
	return s->options->multi || check_output(s, output_close());
}

void receiver_start(struct session *s)
{
	if (!s->peer.sends)
		end_output(s);
}

static bool write_message(struct session *s, const struct message *message)
{
	if (s->rx.output_failed)
		return false;
	if (message->type == MESSAGE_END)
		return end_output(s);
	progress_add_received(message->size);
	return check_output(s, output_write(message->data, message->size));
}

/* Every so many blocks, and never after a delay: the peer's messages alone decide when. */
static void acknowledge(struct session *s)
{
	if (++s->rx.unacked < hello_ack_interval(&s->self))
		return;
	s->rx.unacked = 0;
	session_send_control(s, CONTROL_ACK, 0);
}

/* DONE is posted first, so that it precedes both the close and a terminal's END. */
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
	if (written && message.type == MESSAGE_DATA)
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

static void enqueue(struct session *s, struct block *block)
{
	block->next = NULL;
	*s->rx.tail = block;
	s->rx.tail = &block->next;
	pthread_cond_signal(&s->changed);
}

/* From an old peer, a lone NUL can only be data if there is nothing that it could answer. */
static struct message decode(const struct session *s, const msk_data_t *data)
{
	if (!s->peer.old)
		return message_decode(data->data, data->size);
	if (s->tx.unacked && is_old_answer(data->data, data->size))
		return (struct message){ .type = MESSAGE_ACK };
	return (struct message){ MESSAGE_DATA, s->rx.position, data->data, data->size };
}

/* Account for a DATA or END, with the lock held. Returns NULL, or what is wrong with it. */
static const char *admit(struct session *s, const struct message *message)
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

/* The block goes back first, since the reply lets the sender provoke another. */
static void take_reply(struct session *s, struct block *block)
{
	struct message reply = block->message;
	bool expected;

	repost(s, block);
	pthread_mutex_lock(&s->lock);
	expected = sender_take_reply(s, &reply);
	pthread_mutex_unlock(&s->lock);
	if (!expected)
		session_fail(s, EPROTO, "the peer confirmed data that was not sent");
}

static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct session *s = trans->private_data;
	struct block *block = arg;
	const char *fault = NULL;
	bool is_reply;

	pthread_mutex_lock(&s->lock);
	block->message = decode(s, data);
	is_reply = block->message.type == MESSAGE_ACK || block->message.type == MESSAGE_DONE;
	if (!is_reply)
		fault = admit(s, &block->message);
	if (!is_reply && !fault && s->rx.queued)
		enqueue(s, block);
	pthread_mutex_unlock(&s->lock);

	if (is_reply) {
		take_reply(s, block);
	} else if (fault) {
		repost(s, block);
		session_fail(s, EPROTO, "the peer sent %s", fault);
	} else if (!s->rx.queued) {
		receiver_deliver(s, block);
	}
}
