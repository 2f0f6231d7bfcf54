/* SPDX-License-Identifier: MIT */
/* The receiving half of a session, which copies the peer's data to the stream's output. */
#ifndef RCAT_RECEIVER_H
#define RCAT_RECEIVER_H

#include "session.h"

/* Return the number of receives that a session keeps posted. */
unsigned int receiver_depth(const struct options *options);

/*
 * Allocate the receive buffers and post them. Returns 0, or an errno value that has been printed.
 * Call receiver_fini() in either case, once the transport has been destroyed. A server's sessions
 * must be created by one thread, because the shared receives are set up without a lock.
 */
int receiver_init(struct session *s);
void receiver_fini(struct session *s);

/* Call this after the handshake. If the peer will send nothing, it ends the output at once. */
void receiver_start(struct session *s);

/*
 * Remove and return the next block that the session's thread has to write out, or NULL if there is
 * none. Call it with the session's lock held.
 */
struct block *receiver_dequeue(struct session *s);

/* Write out a DATA message or act on an END, repost the block, and reply to the peer if due. */
void receiver_deliver(struct session *s, struct block *block);

/* Fail the session with the error that writing its output has met. */
void receiver_fail_output(struct session *s);

#endif /* RCAT_RECEIVER_H */
