/* SPDX-License-Identifier: MIT */
/* Which transports use shared receives, and so when the SRQs are opened and closed. */
#ifndef VAHANA_CORE_SHARED_H
#define VAHANA_CORE_SHARED_H

#include "conn.h"

/* The caller holds the CM lock for all three. */

/* Keep the engine's SRQs open for as long as this listener lasts. */
void shared_count_user(struct conn *conn);
/* The same for a child, which also gets its domain's SRQ. The first child opens that. */
int shared_join(struct conn *conn);
/* The last user to leave closes the SRQs, and gets the receives left in them on its done list. */
void shared_leave(struct conn *conn);

#endif
