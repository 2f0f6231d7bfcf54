/* SPDX-License-Identifier: MIT */
/* The application's timer. */
#ifndef VAHANA_CORE_ALARM_H
#define VAHANA_CORE_ALARM_H

#include "conn.h"

/* On the worker, and with the link lock, call it back if it is due. */
void alarm_deliver_drops_lock(struct conn *conn);
/* Take it out of the worker's event loop. The transport has ended, and no link lock is held. */
void alarm_release(struct conn *conn);

#endif
