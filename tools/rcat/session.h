/* SPDX-License-Identifier: MIT */
/*
 * A session is the transfer over one connection. Up to three threads serve it:
 *  - The sender thread reads the input into registered blocks and posts them (sender.c).
 *  - The library's worker checks each incoming message. If the output is a file, the worker also
 *    writes the data out (receiver.c).
 *  - The session's thread, which calls session_run(), waits for the end. If the output may block,
 *    as a pipe may, this thread writes to it (session.c). A worker blocked in that write could not
 *    handle the ACKs that the sender needs, while the program that reads our output may be waiting
 *    for the sender: a deadlock.
 */
#ifndef RCAT_SESSION_H
#define RCAT_SESSION_H

#include <errno.h>

#include "cleanup.h"
#include "common/message.h"
#include "options.h"
#include "pool.h"
#include "stream.h"

/*
 * Each control message has its own buffer, which is written once, so that no buffer changes while
 * its send is in flight.
 */
enum control {
	CONTROL_ACK,
	CONTROL_END,
	CONTROL_DONE,
	CONTROL_COUNT
};

struct sender {
	struct pool *pool;
	pthread_t thread;
	bool started;
	bool terminal; /* the input is a terminal */
	/*
	 * An eventfd that tells the sender thread to stop waiting for input, and the session's
	 * thread to stop waiting for a command or a socket to take the output.
	 */
	int wake_fd;

	/* The session's lock guards the remaining members. */
	pthread_cond_t changed;
	struct block *free;
	uint64_t position;
	uint32_t unacked; /* blocks sent that no ACK has covered yet */
	bool ended; /* END has been posted, or is about to be */
	bool done; /* the peer has confirmed that it wrote all our input */
};

struct receiver {
	struct pool *pool; /* NULL if the receives are shared with other sessions */
	bool queued; /* the session's thread writes the output, instead of the worker */

	/* Only the thread that writes the output uses these two. */
	uint32_t unacked;
	int output_error; /* once it is set, the data that arrives is thrown away */

	/* The session's lock guards the remaining members. */
	struct block *head, **tail;
	uint64_t position;
	bool ended; /* no more data may arrive */
	bool done; /* all the data has been written, and DONE has been posted */
};

struct session {
	/* These members do not change after the handshake. */
	const struct options *options;
	msk_trans_t *trans;
	struct hello self, peer;
	struct pool *control;

	/* A command or a socket is attached to the stream before session_run(). */
	struct stream stream;
	struct cleanup cleanup;
	struct sender tx;
	struct receiver rx;

	/*
	 * Never hold this lock while posting: a post may wait for the worker, whose callbacks take
	 * it.
	 */
	pthread_mutex_t lock;
	pthread_cond_t changed; /* wakes the session's thread */
	bool closed;
	struct msk_stats stats; /* the transport's counters at the close */
	int error; /* the first failure, which error_text describes */
	char error_text[512];
};

/* Unless noted, an int result below is 0, or an errno value that has been printed. */

msk_trans_attr_t session_attributes(const struct options *options);

/*
 * Create a session for @trans, a client after msk_connect() or a new child, and post its receives.
 * The session owns @trans from now on; on failure, @trans is destroyed.
 */
int session_create_or_destroy(struct session **session, const struct options *options,
			      msk_trans_t *trans);

/*
 * Do the client's side of the handshake. A failure to connect is not printed, because the caller
 * may try again. On failure, *@reported says whether it has been printed.
 */
int session_connect(struct session *s, bool *reported);
/* Do the server's side of the handshake. */
int session_accept(struct session *s);

/* Move data until both directions have ended, or something fails; then close the connection. */
void session_run(struct session *s);

/* After session_run(), print the counters if -d was given, and the failure if there was one. */
int session_report(const struct session *s);

/*
 * Return whether the session's command or socket has stopped taking output, and all of its input
 * has been passed on. Only the session's thread may ask: with the lock, or after session_run().
 */
static inline bool session_was_abandoned(const struct session *s)
{
	return s->stream.kind != STREAM_STDIO && s->rx.output_error &&
	       s->rx.output_error != ECANCELED && (s->tx.ended || s->tx.done);
}

void session_destroy(struct session *s);

/* The remaining functions are for sender.c and receiver.c. */

/* Record a failure, unless one is recorded already, and wake the threads. Takes the lock. */
void session_fail(struct session *s, int err, const char *format, ...) TOOL_PRINTF(3);

/*
 * Post a send of @block. Returns true if it was posted; @done is then called with @block, whether
 * the send succeeds or fails.
 */
bool session_send(struct session *s, struct block *block, ctx_callback_t done);
void session_send_control(struct session *s, enum control which, uint64_t position);

#endif /* RCAT_SESSION_H */
