/* SPDX-License-Identifier: MIT */
/*
 * One connection, which up to three threads serve:
 *  - the sender reads the input into registered blocks and posts them (sender.c);
 *  - the library's worker takes each message in, and writes its data out itself if the output is
 *    a file (receiver.c);
 *  - the owner, which made the session, waits for the end, and meanwhile writes to an output that
 *    may stall (session.c). A worker stuck there could not take in the ACKs that the sender needs,
 *    and the reader of our output may be waiting for the sender.
 */
#ifndef RCAT_SESSION_H
#define RCAT_SESSION_H

#include "common/message.h"
#include "options.h"
#include "pool.h"

/* The control messages have a buffer each, written once, so none changes while it is in flight. */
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
	bool terminal;
	int wake_fd; /* an eventfd: stop waiting for input */

	/* Under the session's lock. */
	pthread_cond_t changed;
	struct block *free;
	uint64_t position;
	uint32_t unacked;
	bool ended; /* END is on its way */
	bool done; /* all input is confirmed as written */
};

struct receiver {
	struct pool *pool; /* NULL if the receives are shared with other sessions */
	bool queued; /* the owner writes, not the worker */

	/* For the thread that writes. */
	uint32_t unacked;
	bool output_failed;

	/* Under the session's lock. */
	struct block *head, **tail;
	uint64_t position;
	bool ended; /* no more data may arrive */
	bool done; /* all of it is written, and DONE is on its way */
};

struct session {
	/* Fixed once the handshake is over. */
	const struct options *options;
	msk_trans_t *trans;
	struct hello self, peer;
	struct pool *control;

	struct sender tx;
	struct receiver rx;

	/* Never held while posting, which may wait for the worker. */
	pthread_mutex_t lock;
	pthread_cond_t changed; /* for the owner */
	bool closed;
	struct msk_stats stats; /* as they were at the close */
	int error; /* the first failure, and its description */
	char complaint[512];
};

/* Unless noted, an int result is 0 or an errno value that has been reported. */

msk_trans_attr_t session_attributes(const struct options *options);

/* Take over @trans, a resolved client or a new child, even on failure, and post its receives. */
int session_create(struct session **session, const struct options *options, msk_trans_t *trans);

/* The handshake. A failure of the transport itself is left to the caller, who may try again. */
int session_connect(struct session *s, bool *reported);
int session_accept(struct session *s);

/* Move data until both directions have ended, or something fails; then close the connection. */
void session_run(struct session *s);

/* Say how the run went. */
int session_report(const struct session *s);

void session_destroy(struct session *s);

/* The rest is for sender.c and receiver.c. */

void session_fail(struct session *s, int err, const char *format, ...) TOOL_PRINTF(3);

/* Post @block, and have @done called with it whatever the outcome. Returns whether it will be. */
bool session_send(struct session *s, struct block *block, ctx_callback_t done);
void session_send_control(struct session *s, enum control which, uint64_t position);

#endif /* RCAT_SESSION_H */
