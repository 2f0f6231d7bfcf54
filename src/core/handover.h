/* SPDX-License-Identifier: MIT */
/* Moving a client from one provider to the next. The caller holds the CM lock. */
#ifndef VAHANA_CORE_HANDOVER_H
#define VAHANA_CORE_HANDOVER_H

#include "conn.h"

/* Return a static phrase for why @next cannot take the client over as it is now, or NULL. */
const char *handover_obstacle(struct conn *conn, const struct candidate *next);
/* The current provider has retreated. Release its part of the link, and select @next. */
void handover_begin(struct conn *conn, struct candidate *next);
/* The new provider has a route, and the client is finalizing: give it the regions and receives. */
int handover_finish(struct conn *conn);

#endif
