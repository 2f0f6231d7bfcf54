/* SPDX-License-Identifier: MIT */
/*
 * Choosing how to copy long payloads into a ring. Between cores that share a cache, a copy through
 * it is twice as fast as one past it. Between others it is three times as slow, since each line has
 * to be fetched back from the reader. Threads and virtual CPUs move, so the writer times its
 * copies, and tries the other way now and then.
 */
#ifndef VAHANA_SHM_TUNER_H
#define VAHANA_SHM_TUNER_H

#include "base/util.h"

/* It starts zeroed. */
struct tuner {
	bool streams; /* the present way is bulk_stream() */
	bool on_trial;
	unsigned int periods; /* since the last trial */
	unsigned int gap; /* the periods between two trials */
	uint32_t bytes; /* of this period */
	uint64_t time; /* that its second half has taken */
	uint64_t other_time; /* the same for the last period of the other way */
};

/* Copying @size bytes in the present way has taken @time nanoseconds. */
void tuner_note(struct tuner *tuner, uint32_t size, uint64_t time);

#endif
