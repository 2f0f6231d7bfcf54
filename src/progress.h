/* SPDX-License-Identifier: MIT */
/* The one rule for waiting on a peer during tear-down: as long as things move, and no longer. */
#ifndef VAHANA_PROGRESS_H
#define VAHANA_PROGRESS_H

#include "util.h"

/* Zeroed at first. */
struct progress {
	uint64_t odometer;
	uint64_t since;
	uint64_t stalled_for; /* at the last reading */
};

static inline void progress_note(struct progress *progress, uint64_t odometer)
{
	uint64_t now = now_ns();

	if (!progress->since || odometer != progress->odometer) {
		progress->odometer = odometer;
		progress->since = now;
	}
	progress->stalled_for = now - progress->since;
}

/* True once @odometer has read the same for @limit. */
static inline bool progress_stalled(struct progress *progress, uint64_t odometer, uint64_t limit)
{
	progress_note(progress, odometer);
	return progress->stalled_for >= limit;
}

#endif
