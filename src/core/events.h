/* SPDX-License-Identifier: MIT */
/* A device's events, on their way to the program's callback. The caller holds the link lock. */
#ifndef VAHANA_CORE_EVENTS_H
#define VAHANA_CORE_EVENTS_H

#include "conn.h"

void events_on_device_event(struct link *link, enum ibv_event_type type, const char *sentence);
/* Call back those of conn.events, which is not NULL. More may have come when this returns. */
void events_deliver_drops_lock(struct conn *conn) COLD;

#endif
