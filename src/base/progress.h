/* SPDX-License-Identifier: MIT */
/* Tear-down waits for a peer as long as it makes progress. This measures how long it has not. */
#ifndef VAHANA_BASE_PROGRESS_H
#define VAHANA_BASE_PROGRESS_H

#include "clock.h"
#include "util.h"

/* It starts zeroed. */
struct progress {
	uint64_t position; /* any number that changes when there is progress */
	uint64_t looked_at;
	uint64_t stalled_for; /* as of the last look */
};

/*
 * Note the current @position, and return whether it has been the same for @limit nanoseconds. A
 * long gap between two looks means that this side was held up, perhaps by a callback, and the peer
 * is not to blame for that. So a gap counts as a quarter of the limit at most.
 */
static inline bool progress_stalled(struct progress *progress, uint64_t position, uint64_t limit)
{
	uint64_t now = now_ns();

	if (!progress->looked_at || position != progress->position)
		progress->stalled_for = 0;
	else
		progress->stalled_for += min(now - progress->looked_at, max(limit / 4, 100 * MSEC));
	progress->position = position;
	progress->looked_at = now;
	return progress->stalled_for >= limit;
}

#endif
