/* SPDX-License-Identifier: MIT */
/* The sending half of a session, which copies the stream's input to the peer. */
#ifndef RCAT_SENDER_H
#define RCAT_SENDER_H

#include "session.h"

/* Return the number of send buffers that a session needs. */
unsigned int sender_depth(const struct options *options);

/*
 * Allocate the send buffers. Returns 0, or an errno value that has been printed. Call sender_fini()
 * in either case.
 */
int sender_init(struct session *s);
void sender_fini(struct session *s);

void sender_start(struct session *s);
void sender_stop(struct session *s);

/*
 * Tell the sender that the peer's direction has ended. The sender then stops waiting for input if
 * that is a terminal, or if the peer takes no data.
 */
void sender_peer_ended(struct session *s);

/*
 * Account for an ACK or DONE. Call it with the session's lock held. Returns false if the reply does
 * not match what we have sent.
 */
bool sender_handle_reply(struct session *s, const struct message *reply);

#endif /* RCAT_SENDER_H */
