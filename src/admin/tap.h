/* SPDX-License-Identifier: MIT */
/* Turning a connection's traffic into events. Each call takes the link lock. */
#ifndef VAHANA_ADMIN_TAP_H
#define VAHANA_ADMIN_TAP_H

#include "entry.h"
#include "journal.h"

/*
 * Have the traffic of @entry written to @journal as @request says, unless it is already or the
 * connection has ended. With @midway, it has been running for a while.
 */
void tap_attach(struct entry *entry, struct journal *journal, const struct admin_request *request,
		bool midway);
/* Undo that, as the recording stops. */
void tap_detach(struct entry *entry, const struct journal *journal);
/* The connection has ended, and with @by_peer the peer has closed first. */
void tap_end(struct entry *entry, bool by_peer);

#endif
