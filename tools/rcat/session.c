/* SPDX-License-Identifier: MIT */
/* The life of a session: its creation, the handshake, waiting for the end, and the outcome. */
#include "session.h"
#include "common/transport.h"
#include "receiver.h"
#include "sender.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* The clients of a forwarded port may come in a burst, and one that finds no room is refused. */
#define LISTEN_BACKLOG 4096

/* A command or a socket that does not read must not keep a session that has failed alive. */
static void interrupt_output(struct session *s)
{
	if (s->stream.kind != STREAM_STDIO)
		eventfd_write(s->tx.wake_fd, 1);
}

/*
 * If all of the peer's data has arrived before a disconnect, it is written out, however long that
 * takes. The exception is a command whose own output has been cut off, as it will be terminated.
 */
static bool may_finish_output(const struct session *s)
{
	return s->peer.legacy || (s->rx.ended && (s->stream.kind != STREAM_PIPES || s->tx.done));
}

static void on_disconnect(msk_trans_t *trans)
{
	struct session *s = trans->private_data;

	pthread_mutex_lock(&s->lock);
	s->closed = true;
	s->stats = trans->stats;
	if (!may_finish_output(s))
		interrupt_output(s);
	pthread_cond_signal(&s->changed);
	pthread_cond_signal(&s->tx.changed);
	pthread_mutex_unlock(&s->lock);
}

msk_trans_attr_t session_attributes(const struct options *o)
{
	return (msk_trans_attr_t){
		.disconnect_callback = on_disconnect,
		.debug = tool_debug_bits(o->verbosity) | (o->counters ? MSK_DEBUG_SPEED : 0),
		.server = o->server ? LISTEN_BACKLOG : MSK_CLIENT,
		.sq_depth = sender_depth(o) + CONTROL_COUNT,
		.rq_depth = receiver_depth(o),
		.use_srq = o->srq,
		.node = o->nodes[0],
		.port = o->place.port,
		.stats_prefix = o->stats_prefix,
	};
}

static enum stream_kind stream_kind(const struct options *o)
{
	if (o->command)
		return STREAM_PIPES;
	return o->tcp.node ? STREAM_SOCKET : STREAM_STDIO;
}

int session_create_or_destroy(struct session **session, const struct options *o, msk_trans_t *trans)
{
	struct session *s = malloc(sizeof(*s));
	int err;

	if (!s) {
		msk_destroy_trans(&trans);
		return tool_perror(ENOMEM, "cannot start a session");
	}
	*s = (struct session){
		.options = o,
		.trans = trans,
		.self.receives = !o->send_only,
		.self.probe = o->probe,
		.self.block_size = o->block_size,
		.self.window = o->window,
		.tx = { .wake_fd = -1, .changed = PTHREAD_COND_INITIALIZER },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	stream_init(&s->stream, stream_kind(o));
	s->self.sends = !o->recv_only && !input_is_empty(&s->stream);
	trans->private_data = s;
	cleanup_add_transport(&s->cleanup, trans);

	err = pool_create(&s->control, trans, CONTROL_COUNT, 0);
	if (!err)
		err = sender_init(s);
	if (!err)
		err = receiver_init(s);
	if (err)
		session_destroy(s);
	else
		*session = s;
	return err;
}

/*
 * Destroy the transport through a copy of the pointer, because callbacks use s->trans until the
 * last of them has returned.
 */
static void close_transport(struct session *s)
{
	msk_trans_t *trans = s->trans;

	if (!trans)
		return;
	cleanup_remove(&s->cleanup);
	msk_destroy_trans(&trans);
	s->trans = NULL;
}

void session_destroy(struct session *s)
{
	close_transport(s);
	receiver_fini(s);
	sender_fini(s);
	pool_destroy(s->control);
	stream_fini(&s->stream);
	free(s);
}

static void set_hello(struct session *s)
{
	uint8_t hello[HELLO_SIZE];

	hello_encode(hello, &s->self);
	msk_set_private_data(s->trans, hello, sizeof(hello));
}

/* Decode the peer's hello, to learn which protocol it speaks and which directions carry data. */
static int read_hello(struct session *s)
{
	msk_data_t *ack = &s->control->blocks[CONTROL_ACK].data;
	size_t size;
	const void *hello = msk_get_private_data(s->trans, &size);
	const char *problem = hello_decode(&s->peer, hello, size);

	if (problem) {
		s->error = EPROTO;
		return tool_error(EPROTO, "the peer at %s %s",
				  tool_format_address(msk_get_dst_addr(s->trans)).text, problem);
	}
	if (s->peer.legacy) {
		/*
		 * A legacy peer does not announce its block size, so the user has to make ours
		 * match.
		 */
		s->peer.block_size = s->self.block_size;
		s->self.window = 1;
		ack->data[0] = 0;
		ack->size = 1;
	} else {
		header_encode(ack->data, MESSAGE_ACK, 0);
		ack->size = HEADER_SIZE;
	}
	s->tx.done = !s->self.sends;
	s->rx.ended = s->rx.done = !s->peer.sends || !s->self.receives;
	return 0;
}

int session_connect(struct session *s, bool *reported)
{
	int err;

	set_hello(s);
	/*
	 * The callback for the server's first message may run before this thread has read the
	 * server's hello. Holding the lock makes that callback wait.
	 */
	pthread_mutex_lock(&s->lock);
	err = msk_finalize_connect(s->trans);
	*reported = !err;
	/* For a probe, any server will do. */
	if (!err && !s->self.probe)
		err = read_hello(s);
	pthread_mutex_unlock(&s->lock);
	return err;
}

int session_accept(struct session *s)
{
	int err = read_hello(s);

	if (err)
		return err;
	if (!s->peer.legacy)
		set_hello(s);
	return tool_library_error(msk_finalize_accept(s->trans));
}

void session_fail(struct session *s, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	pthread_mutex_lock(&s->lock);
	if (!s->error) {
		s->error = err;
		vsnprintf(s->error_text, sizeof(s->error_text), format, args);
	}
	interrupt_output(s);
	pthread_cond_signal(&s->changed);
	pthread_cond_signal(&s->tx.changed);
	pthread_mutex_unlock(&s->lock);
	va_end(args);
}

/*
 * The status of a send is ignored. A failed send ends the connection, and the outcome then depends
 * only on what the peer has confirmed. The status could mislead: if the peer closes at once, a send
 * can be flushed although it arrived.
 */
bool session_send(struct session *s, struct block *block, ctx_callback_t done)
{
	int err = msk_post_send(s->trans, &block->data, done, done, block);

	if (err && !tool_is_ending(s->trans))
		session_fail(s, err, "%s", msk_last_error());
	return !err;
}

void session_send_control(struct session *s, enum control which, uint64_t position)
{
	struct block *block = &s->control->blocks[which];

	if (which != CONTROL_ACK) {
		header_encode(block->data.data, which == CONTROL_END ? MESSAGE_END : MESSAGE_DONE,
			      position);
		block->data.size = HEADER_SIZE;
	}
	session_send(s, block, NULL);
}

/*
 * Return whether the transfer is over, so that we may disconnect.
 *
 * The legacy protocol can end only by a disconnect, which cuts off both directions. So with a
 * legacy peer that may still send, hang up only if we have sent data and received none. Otherwise
 * leave the disconnect to the peer.
 */
static bool is_complete(const struct session *s)
{
	if (s->peer.legacy && !s->rx.done)
		return s->tx.done && s->tx.position && !s->rx.position;
	return s->tx.done && s->rx.done;
}

/* Write out the queued blocks until the transfer is complete, fails, or is disconnected. */
static void wait_for_end(struct session *s)
{
	struct block *block;

	pthread_mutex_lock(&s->lock);
	for (;;) {
		block = receiver_dequeue(s);
		if (block) {
			pthread_mutex_unlock(&s->lock);
			receiver_deliver(s, block);
			pthread_mutex_lock(&s->lock);
		} else if (s->error || s->closed || is_complete(s)) {
			break;
		} else if (session_was_abandoned(s)) {
			pthread_mutex_unlock(&s->lock);
			receiver_fail_output(s);
			pthread_mutex_lock(&s->lock);
		} else {
			pthread_cond_wait(&s->changed, &s->lock);
		}
	}
	s->rx.ended = true;
	pthread_mutex_unlock(&s->lock);
}

/* Fail the session if the connection ended before both directions had finished. */
static void check_outcome(struct session *s)
{
	const char *sentence;
	int reason = msk_get_reason(s->trans, &sentence);
	bool sent, received;

	pthread_mutex_lock(&s->lock);
	sent = s->tx.done;
	received = s->rx.done || (s->peer.legacy && (!reason || reason == ECONNRESET));
	pthread_mutex_unlock(&s->lock);
	if (!sent || !received)
		session_fail(s, reason ? reason : EIO, "the connection to %s ended before %s: %s",
			     tool_format_address(msk_get_dst_addr(s->trans)).text,
			     received ? "all input was confirmed" : "the peer's data did",
			     sentence);
}

void session_run(struct session *s)
{
	receiver_start(s);
	sender_start(s);
	wait_for_end(s);
	sender_stop(s);
	check_outcome(s);
	/* Destroying the transport lets a DONE that we have posted go out before the close. */
	close_transport(s);
	/* A legacy peer's disconnect is no failure in itself, but losing its data is. */
	if (s->rx.output_error)
		receiver_fail_output(s);
}

int session_report(const struct session *s)
{
	if (s->options->counters)
		tool_print_stats(&s->stats);
	return s->error ? tool_error(s->error, "%s", s->error_text) : 0;
}
