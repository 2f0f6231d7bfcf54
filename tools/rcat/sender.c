/* SPDX-License-Identifier: MIT */
/* The sending half of a session: the thread that reads the input and posts it in blocks. */
#include "sender.h"
#include "progress.h"
#include "tcp.h"
#include "thread.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

/*
 * Half the window is enough, because a block is free again when its send completes, well before the
 * peer acknowledges it.
 */
unsigned int sender_depth(const struct options *options)
{
	return MAX(2, options->window / 2);
}

/* The free list is a stack, so that the next read reuses the block most likely to be cached. */
static void push_free(struct sender *tx, struct block *block)
{
	block->next = tx->free;
	tx->free = block;
}

int sender_init(struct session *s)
{
	struct sender *tx = &s->tx;
	int err;

	if (!s->self.sends)
		return 0;
	tx->terminal = s->stream.kind == STREAM_STDIO && isatty(s->stream.input);
	tx->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (tx->wake_fd < 0)
		return tool_perror(errno, "cannot make an eventfd");
	err = pool_create(&tx->pool, s->trans, sender_depth(s->options), s->self.block_size);
	if (err)
		return err;
	for (unsigned int i = 0; i < tx->pool->count; i++)
		push_free(tx, &tx->pool->blocks[i]);
	return 0;
}

void sender_fini(struct session *s)
{
	pool_destroy(s->tx.pool);
	if (s->tx.wake_fd >= 0)
		close(s->tx.wake_fd);
}

static void on_sent(msk_trans_t *trans, msk_data_t *data, void *block)
{
	struct session *s = trans->private_data;

	pthread_mutex_lock(&s->lock);
	push_free(&s->tx, block);
	pthread_mutex_unlock(&s->lock);
	pthread_cond_signal(&s->tx.changed);
}

/*
 * Wait for a free block. Returns NULL if the session has failed. A close needs no check here,
 * because it completes every send and so frees every block.
 */
static struct block *take_block(struct session *s)
{
	struct block *block;

	pthread_mutex_lock(&s->lock);
	while (!s->tx.free && !s->error)
		pthread_cond_wait(&s->tx.changed, &s->lock);
	block = s->error ? NULL : s->tx.free;
	if (block)
		s->tx.free = block->next;
	pthread_mutex_unlock(&s->lock);
	return block;
}

/*
 * Wait until fewer than @limit blocks are unacknowledged. Call it with the session's lock held.
 * Returns false if the session has failed, or the connection closed first.
 */
static bool wait_unacked_below(struct session *s, uint32_t limit)
{
	while (s->tx.unacked >= limit && !s->closed && !s->error)
		pthread_cond_wait(&s->tx.changed, &s->lock);
	return s->tx.unacked < limit && !s->error;
}

bool sender_handle_reply(struct session *s, const struct message *reply)
{
	uint32_t interval = hello_ack_interval(&s->peer);
	struct sender *tx = &s->tx;

	if (reply->type == MESSAGE_DONE) {
		if (!tx->ended || tx->done || reply->position != tx->position)
			return false;
		tx->done = true;
		pthread_cond_signal(&s->changed);
		return true;
	}
	if (tx->unacked < interval)
		return false;
	tx->unacked -= interval;
	pthread_cond_signal(&tx->changed);
	return true;
}

/*
 * Read a block for a legacy peer, which would mistake a message of one NUL byte for an ACK. So
 * avoid leaving a single byte for the next read, and if a lone NUL is read anyway, wait for more
 * input to send with it.
 */
static ssize_t read_for_legacy_peer(struct session *s, uint8_t *buffer, size_t size)
{
	ssize_t count;

	if (size > 2 && input_waiting(&s->stream) == size + 1)
		size--;
	count = input_read(&s->stream, buffer, size, s->tx.wake_fd);
	if (count < 0 || !is_legacy_ack(buffer, count))
		return count;

	count = size > 1 ? input_read(&s->stream, buffer + 1, size - 1, s->tx.wake_fd) : 0;
	if (count > 0)
		return count + 1;
	if (count < 0 && count != -EAGAIN)
		return count;
	session_fail(s, EILSEQ,
		     "the peer speaks mooshika's protocol, which cannot carry a lone NUL");
	return -EILSEQ;
}

/*
 * Return whether to stop waiting for input once the peer's direction has ended. Nobody should have
 * to press ^D after a download, or to close a pipe whose data would have nowhere to go.
 */
static bool ends_with_peer(const struct session *s)
{
	return s->tx.terminal ? s->self.receives : !s->peer.receives;
}

/*
 * Read input into @block. The result is as for input_read(). A read error has already been passed
 * to session_fail().
 */
static ssize_t fill(struct session *s, struct block *block)
{
	size_t size = MIN(s->self.block_size, s->peer.block_size);
	uint8_t *buffer = block->data.data;
	ssize_t count = s->peer.legacy
				? read_for_legacy_peer(s, buffer, size)
				: input_read(&s->stream, buffer + HEADER_SIZE, size, s->tx.wake_fd);

	/*
	 * -EAGAIN means that we were told to stop waiting for input. That counts as a clean end of
	 * input if ends_with_peer() says so, or if a legacy peer hung up before we had anything to
	 * send.
	 */
	if (count == -EAGAIN)
		return ends_with_peer(s) || (s->peer.legacy && !s->tx.position) ? 0 : count;
	if (count < 0)
		session_fail(s, -count, "cannot read %s: %s", s->stream.input_name,
			     strerror(-count));
	return count;
}

static bool send_block(struct session *s, struct block *block, uint32_t count)
{
	uint64_t position = s->tx.position;
	bool allowed;

	if (!s->peer.receives) {
		session_fail(s, EPIPE, "there is input to send, but the peer only sends");
		return false;
	}
	pthread_mutex_lock(&s->lock);
	allowed = wait_unacked_below(s, s->peer.window);
	if (allowed) {
		s->tx.unacked++;
		s->tx.position += count;
	}
	pthread_mutex_unlock(&s->lock);
	if (!allowed)
		return false;

	block->data.size = count;
	if (!s->peer.legacy) {
		header_encode(block->data.data, MESSAGE_DATA, position);
		block->data.size += HEADER_SIZE;
	}
	progress_add_sent(count);
	return session_send(s, block, on_sent);
}

/*
 * End our direction. END is sent only after the last ACK has arrived, so that the peer's DONE finds
 * our one spare receive free.
 */
static void finish(struct session *s)
{
	bool needs_end = !s->peer.legacy && s->peer.receives, settled;

	pthread_mutex_lock(&s->lock);
	settled = wait_unacked_below(s, hello_ack_interval(&s->peer));
	s->tx.ended = settled && needs_end;
	s->tx.done = settled && !needs_end;
	pthread_cond_signal(&s->changed);
	pthread_mutex_unlock(&s->lock);
	if (settled && needs_end)
		session_send_control(s, CONTROL_END, s->tx.position);
}

/*
 * The input can no longer be sent, but the session's thread may still have the peer's last data to
 * write, to a program that does not read until it can write. A TCP peer is allowed to finish
 * writing. A command is about to be terminated, so the wait for it is ended.
 */
static void unblock_output(struct session *s)
{
	if (s->stream.kind == STREAM_STDIO)
		return;
	if (s->stream.kind == STREAM_PIPES || !tcp_discard_input(&s->stream, s->tx.wake_fd))
		eventfd_write(s->tx.wake_fd, 1);
}

static void *sender_main(void *session)
{
	struct session *s = session;
	struct block *block;

	while ((block = take_block(s))) {
		ssize_t count = fill(s, block);

		if (count == 0)
			finish(s);
		if (count <= 0)
			break;
		if (!send_block(s, block, count)) {
			unblock_output(s);
			break;
		}
	}
	return NULL;
}

void sender_peer_ended(struct session *s)
{
	if (s->self.sends && ends_with_peer(s))
		eventfd_write(s->tx.wake_fd, 1);
}

void sender_start(struct session *s)
{
	int err;

	if (!s->self.sends)
		return;
	input_grow_pipe(&s->stream, s->self.block_size);
	if (!s->peer.sends)
		sender_peer_ended(s);
	err = thread_start(&s->tx.thread, sender_main, s);
	if (err)
		session_fail(s, err, "cannot start a thread: %s", strerror(err));
	s->tx.started = !err;
}

/* Once woken, the sender thread polls the input once more, to find out if any is left unsent. */
void sender_stop(struct session *s)
{
	if (!s->tx.started)
		return;
	eventfd_write(s->tx.wake_fd, 1);
	pthread_join(s->tx.thread, NULL);
}
