/* SPDX-License-Identifier: MIT */
#include "tuner.h"
#include "layout.h"

/* The first half of a period is not timed, as the ring is then still as the other way left it. */
#define PERIOD (2 * RING_SIZE)
/* At this gap the trials cost a fiftieth of the rate, and come some twenty times a second. */
#define MAX_GAP 96U

static void change_way(struct tuner *tuner)
{
	tuner->streams = !tuner->streams;
	tuner->other_time = tuner->time;
	tuner->periods = 0;
}

/* A period may have been slow by chance, so a change is soon put to another trial. */
static void end_period(struct tuner *tuner)
{
	bool beaten = tuner->time > tuner->other_time;

	if (tuner->on_trial) {
		tuner->on_trial = false;
		tuner->gap = beaten ? min(4 * tuner->gap + 4, MAX_GAP) : 0;
		if (beaten)
			change_way(tuner);
	} else if (beaten || tuner->periods++ > tuner->gap) {
		tuner->on_trial = true;
		change_way(tuner);
	}
}

void tuner_note(struct tuner *tuner, uint32_t size, uint64_t time)
{
	if (tuner->bytes >= PERIOD / 2)
		tuner->time += time;
	tuner->bytes += size;
	if (tuner->bytes < PERIOD)
		return;
	end_period(tuner);
	tuner->bytes = 0;
	tuner->time = 0;
}
