/* SPDX-License-Identifier: MIT */
/* From the peer to standard output. */
#ifndef RCAT_RECEIVER_H
#define RCAT_RECEIVER_H

#include "session.h"

/* The number of receives that it posts. */
unsigned int receiver_depth(const struct options *options);

/*
 * Post the receives. Returns 0, or an errno value that has been reported. receiver_fini() must
 * follow either, once the transport is gone. Only one thread may make sessions.
 */
int receiver_init(struct session *s);
void receiver_fini(struct session *s);

void receiver_start(struct session *s);

/* The next block that waits for the owner to deliver it, or NULL. Call it with the lock held. */
struct block *receiver_dequeue(struct session *s);

/* Write out a DATA or act on an END, post the block again, and answer the peer. */
void receiver_deliver(struct session *s, struct block *block);

#endif /* RCAT_RECEIVER_H */
