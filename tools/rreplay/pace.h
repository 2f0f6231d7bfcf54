/* SPDX-License-Identifier: MIT */
/* Keeping the captured pauses between the operations that our side posts, for --speed. */
#ifndef RREPLAY_PACE_H
#define RREPLAY_PACE_H

#include <sys/param.h>

#include "common/clock.h"

/* No pause before one event is longer than this many seconds. */
#define LONGEST_PAUSE 5.0
/* Two timestamps that are a month apart are from different clocks, or one of them is wrong. */
#define WILD_GAP (30 * 86400.0)

/*
 * Each pause is the difference from the previous timestamp, so a wild one, or a clock that steps
 * back, spoils no later pause. Only our side's timestamps count, because a capture may have the two
 * directions from different clocks.
 */
struct pace {
	double speed; /* 0 means no pauses */
	double captured; /* the timestamp of our latest event */
	unsigned int events; /* of either side, since that one */
	/*
	 * When that event was due, as a value of tool_now(). It advances by the gaps in the file
	 * alone, so that being late for one event does not shift the later ones.
	 */
	double due;
};

static inline struct pace pace_start(double speed, double first_timestamp)
{
	return (struct pace){ .speed = speed, .captured = first_timestamp, .due = tool_now() };
}

static inline void pace_pass(struct pace *pace)
{
	pace->events++;
}

/* Sleep until our event with @timestamp is due. */
static inline void pace_keep(struct pace *pace, double timestamp)
{
	if (!(pace->speed > 0))
		return;
	if (timestamp > pace->captured && timestamp - pace->captured < WILD_GAP)
		pace->due += MIN((timestamp - pace->captured) / pace->speed,
				 LONGEST_PAUSE * MAX(pace->events, 1));
	pace->captured = timestamp;
	pace->events = 1;
	tool_sleep_until(pace->due);
}

#endif /* RREPLAY_PACE_H */
