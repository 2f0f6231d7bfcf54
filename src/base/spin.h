/* SPDX-License-Identifier: MIT */
/* The policy that decides whether an idle worker polls again or goes to sleep. */
#ifndef VAHANA_BASE_SPIN_H
#define VAHANA_BASE_SPIN_H

#include "util.h"

struct spin {
	unsigned int polls; /* empty polls since the last work or sleep */
	unsigned int misses; /* spins in a row that ended in sleep */
	unsigned int skips; /* how many more times to sleep at once, because of the misses */
	unsigned int polls_per_offer; /* an offer of the CPU is one sched_yield() */
	unsigned int polls_to_offer;
	unsigned int hogs; /* recent offers after which another thread kept the CPU for long */
	unsigned int offers_without_hog;
	uint64_t since; /* when the empty polls began */
	uint64_t window; /* how long to spin, by default */
	uint64_t quiet_until; /* after a hog, the worker does not spin before this time */
	uint64_t held_until; /* when spin_hold_off() last returned */
};

/* Time a system call to size the window. Call this on the worker's own thread. */
void spin_init(struct spin *spin);
/* After an empty poll, return true to poll again or false to sleep. @limit_us is the option. */
bool spin_on(struct spin *spin, long limit_us);
/* Other threads have made @posts since the last pass. Leave them the time to make as many again. */
void spin_hold_off(struct spin *spin, unsigned int posts);

static inline void spin_worked(struct spin *spin)
{
	if (spin->polls) {
		spin->polls = 0;
		spin->misses = 0;
	}
}

#endif
