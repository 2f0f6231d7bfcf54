/* SPDX-License-Identifier: MIT */
/* The one rule for waiting on a peer during tear-down: as long as things move, and no longer. */
#ifndef VAHANA_PROGRESS_H
#define VAHANA_PROGRESS_H

#include "util.h"

#define STALL_LIMIT (2 * SEC)

/* Zeroed at first. */
struct progress {
	uint64_t odometer;
	uint64_t since;
};

/* True once @odometer has read the same for STALL_LIMIT. */
static inline bool progress_stalled(struct progress *progress, uint64_t odometer)
{
	uint64_t now = now_ns();

	if (!progress->since || odometer != progress->odometer) {
		progress->odometer = odometer;
		progress->since = now;
	}
	return now - progress->since >= STALL_LIMIT;
}

#endif
