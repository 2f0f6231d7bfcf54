/* SPDX-License-Identifier: MIT */
/* When an idle worker polls on, and when it sleeps. */
#ifndef VAHANA_SPIN_H
#define VAHANA_SPIN_H

#include "util.h"

struct spin {
	unsigned int polls; /* empty ones since the last work */
	uint64_t since; /* when they began */
};

/* After an empty poll: true to poll again. @limit_us is MSK_OPT_SPIN_US. */
bool spin_on(struct spin *spin, long limit_us);
void spin_woke(struct spin *spin);

static inline void spin_worked(struct spin *spin)
{
	spin->polls = 0;
}

#endif
