/* SPDX-License-Identifier: MIT */
/*
 * Comparing what the live peer has done with what the file has. An int result is 0 if the replay
 * may go on, or EBADMSG after a difference that has been printed.
 */
#ifndef RREPLAY_VERDICT_H
#define RREPLAY_VERDICT_H

#include "common/message.h"
#include "options.h"
#include "script.h"
#include "tally.h"

struct judge {
	const struct options *options;
	struct tally tally;
	char who[48]; /* what its messages begin with, if there are several connections */
};

/* Return the 9P name of the @size @bytes, of which @stored are there, or NULL if they have none. */
const char *ninep_name_of(const uint8_t *bytes, uint32_t stored, uint32_t size);

/* Count a difference in @step. The text continues the step's name. */
int judge_difference(struct judge *judge, const struct step *step, const char *format, ...)
	TOOL_PRINTF(3);

/*
 * Compare the @size bytes at @got with @expected, which stands for the step's own bytes. If the
 * file has truncated those, only the stored ones count.
 */
bool judge_agrees(const struct judge *judge, const struct step *step, const uint8_t *expected,
		  const uint8_t *got, uint32_t size);
/* The same, and count and print a difference. */
int judge_bytes(struct judge *judge, const struct step *step, const uint8_t *expected,
		const uint8_t *got, uint32_t size);
/* Compare two 9P messages that have the same tag, by their types and errors. */
int judge_9p(struct judge *judge, const struct step *step, const uint8_t *got, uint32_t size);
/* For --no-check: take note of a 9P error that has come in place of another reply. */
void judge_nothing(struct judge *judge, const struct step *step, const uint8_t *got, uint32_t size);

#endif /* RREPLAY_VERDICT_H */
