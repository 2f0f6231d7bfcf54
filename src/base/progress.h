/* SPDX-License-Identifier: MIT */
/* Tear-down waits for a peer as long as it makes progress. This measures how long it has not. */
#ifndef VAHANA_BASE_PROGRESS_H
#define VAHANA_BASE_PROGRESS_H

#include "clock.h"

/* It starts zeroed. */
struct progress {
	uint64_t position; /* any number that changes when there is progress */
	uint64_t changed_at;
	uint64_t stalled_for; /* as of the last update */
};

/* Note the current @position, and return for how many nanoseconds it has been the same. */
static inline uint64_t progress_update(struct progress *progress, uint64_t position)
{
	uint64_t now = now_ns();

	if (!progress->changed_at || position != progress->position) {
		progress->position = position;
		progress->changed_at = now;
	}
	progress->stalled_for = now - progress->changed_at;
	return progress->stalled_for;
}

#endif
