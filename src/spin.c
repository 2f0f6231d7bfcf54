/* SPDX-License-Identifier: MIT */
#include "spin.h"

#define DEFAULT_LIMIT_US 50

bool spin_on(struct spin *spin, long limit_us)
{
	uint64_t now = now_ns();

	if (!spin->polls++)
		spin->since = now;
	return now - spin->since < (uint64_t)(limit_us < 0 ? DEFAULT_LIMIT_US : limit_us) * USEC;
}

void spin_woke(struct spin *spin)
{
	spin->polls = 0;
}
