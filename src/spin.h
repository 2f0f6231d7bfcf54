/* SPDX-License-Identifier: MIT */
/* When an idle worker polls on, and when it sleeps. */
#ifndef VAHANA_SPIN_H
#define VAHANA_SPIN_H

#include "util.h"

struct spin {
	unsigned int polls; /* empty ones since the last work or sleep */
	unsigned int misses; /* spins in a row that ended in sleep */
	unsigned int skips; /* times still to sleep without spinning, because of those */
	unsigned int polls_per_offer; /* of the CPU */
	unsigned int polls_to_offer;
	unsigned int hogs; /* threads that have lately kept it for long */
	unsigned int offers_without_hog;
	uint64_t since; /* when the empty polls began */
	uint64_t window; /* how long to spin, by default */
	uint64_t quiet_until;
};

/* On the worker's thread. */
void spin_init(struct spin *spin);
/* After an empty poll: true to poll again, false to sleep. @limit_us is MSK_OPT_SPIN_US. */
bool spin_on(struct spin *spin, long limit_us);

static inline void spin_worked(struct spin *spin)
{
	if (spin->polls) {
		spin->polls = 0;
		spin->misses = 0;
	}
}

#endif
