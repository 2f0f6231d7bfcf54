/* SPDX-License-Identifier: MIT */
/* From standard input to the peer. */
#ifndef RCAT_SENDER_H
#define RCAT_SENDER_H

#include "session.h"

/* The number of blocks that it reads into. */
unsigned int sender_depth(const struct options *options);

/* Returns 0, or an errno value that has been reported. sender_fini() must follow either. */
int sender_init(struct session *s);
void sender_fini(struct session *s);

void sender_start(struct session *s);
void sender_stop(struct session *s);

/* The peer's direction has ended, which ends some kinds of input too. */
void sender_peer_ended(struct session *s);

/* Take in an ACK or DONE, with the lock held. Returns whether the peer had cause to send it. */
bool sender_take_reply(struct session *s, const struct message *reply);

#endif /* RCAT_SENDER_H */
