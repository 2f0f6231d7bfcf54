/* SPDX-License-Identifier: MIT */
/*
 * The parts of a replay: one for each conversation that is played. An int result is 0, or the exit
 * status of a failure that has been printed.
 *
 * One conversation of Sends is played as it is read, in little memory. Anything else is loaded into
 * a script first: reads and writes need a look ahead, and copies share what has been loaded.
 */
#ifndef RREPLAY_PART_H
#define RREPLAY_PART_H

#include "capture/reader.h"
#include "link.h"
#include "memory/plan.h"

struct part {
	const struct conversation *conversation;
	struct script script; /* without steps if the conversation is played as it is read */
	struct plan plan;
	bool shortened; /* the script ends at an obstacle, which has been reported */
	struct buffer_plan buffers;
};

struct workload {
	struct part *parts;
	unsigned int count;
	struct reader *reader; /* which owns the parts' conversations */
	struct spool spool;
	/* A pipe that is played as it is read has given this first event already. */
	bool from_pipe;
	struct capture_event first;
};

/* Check that the chosen conversations can be played. Call workload_free() in either case. */
int workload_prepare(struct workload *workload, const struct options *options);
void workload_free(struct workload *workload);

/* Get the next event that is to be played, which --sends-only may have changed. */
int next_event(const struct options *options, struct reader *reader, struct capture_event *event);

#endif /* RREPLAY_PART_H */
