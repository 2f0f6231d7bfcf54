/* SPDX-License-Identifier: MIT */
/* Deciding when to give up on a peer's host. */
#ifndef VAHANA_CORE_KEEPALIVE_H
#define VAHANA_CORE_KEEPALIVE_H

#include "conn.h"

/* The shortest period is two seconds, because TCP probes at most once a second. */
static inline bool keepalive_valid(long ms)
{
	return !ms || (ms >= 2000 && ms <= DAY_MS);
}

/* Start the timer if the option is set. It runs until closing, which has a limit of its own. */
void keepalive_start(struct conn *conn);

#endif
