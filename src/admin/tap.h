/* SPDX-License-Identifier: MIT */
/* Turning a connection's traffic into events. The caller holds the roster's lock, and no other. */
#ifndef VAHANA_ADMIN_TAP_H
#define VAHANA_ADMIN_TAP_H

#include "entry.h"
#include "journal.h"

/*
 * Have the traffic of @entry written to @journal as @request says, unless it is already. With
 * @midway, the connection has been running for a while.
 */
void tap_attach(struct entry *entry, struct journal *journal, const struct admin_request *request,
		bool midway);
/* Undo that for @journal, or with NULL for all. @flags are for ADMIN_FINISH. */
void tap_detach(struct entry *entry, const struct journal *journal, unsigned int flags);

#endif
