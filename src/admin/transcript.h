/* SPDX-License-Identifier: MIT */
/*
 * One connection's events in one recording. What finds no room is counted, and a hole takes its
 * place before the next event. The link lock guards a transcript.
 */
#ifndef VAHANA_ADMIN_TRANSCRIPT_H
#define VAHANA_ADMIN_TRANSCRIPT_H

#include "entry.h"
#include "journal.h"

struct transcript {
	/* The owner sets these, and zeroes the rest. */
	struct journal *journal;
	const struct entry *entry;
	uint32_t truncate; /* as in struct admin_request */
	bool midway; /* the connection is older than the recording */

	bool begun;
	struct admin_loss loss;
};

/* The bytes of an operation. */
struct payload {
	const struct ibv_sge *sge; /* or NULL if they may not be read */
	int count;
	struct pd *pd; /* whose regions they are in; or NULL if they are the library's own */
	bool trusted; /* the CPU may copy them itself, which spares a system call */
};

/* If there is no room for it yet, the beginning is tried again before each event. */
void transcript_begin(struct transcript *transcript);
/* @payload is NULL for an event that has none. Otherwise it has event.length bytes, or more. */
void transcript_add(struct transcript *transcript, struct admin_event event,
		    const struct payload *payload);
void transcript_finish(struct transcript *transcript, unsigned int flags);

#endif
