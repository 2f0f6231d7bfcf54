/* SPDX-License-Identifier: MIT */
/* The totals of a replay, or of several together. */
#ifndef RREPLAY_TALLY_H
#define RREPLAY_TALLY_H

#include "capture/findings.h"
#include "common/histogram.h"

struct tally {
	uint64_t connections, failures;
	uint64_t sent, received; /* messages */
	uint64_t counts[EVENT_TYPES], bytes; /* of both sides */
	uint64_t compared, differences[EVENT_TYPES];
	uint64_t ninep_differences[UINT8_MAX + 1]; /* those of messages, by the captured 9P type */
	uint64_t unchecked; /* writes that are overwritten too soon, or change nothing */
	uint64_t unasked; /* 9P replies whose requests are not in the file */
	uint64_t new_errors; /* 9P errors that came in place of other replies, and were let pass */
	struct histogram latency;
	double began, ended; /* values of tool_now() */
};

void tally_add(struct tally *sum, const struct tally *part);
uint64_t tally_differences(const struct tally *tally);
/* Print the totals on stderr, as notes; but a summary of differences even if quiet. */
void tally_print(const struct tally *tally);
void tally_print_json(const struct tally *tally);

#endif /* RREPLAY_TALLY_H */
