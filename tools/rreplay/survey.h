/* SPDX-License-Identifier: MIT */
/*
 * A survey is a first pass over a capture, which finds what it holds and whether it can be played.
 * An int result is 0, or the exit status of a failure that has been printed.
 */
#ifndef RREPLAY_SURVEY_H
#define RREPLAY_SURVEY_H

#include "capture/reader.h"
#include "options.h"

/* Open the capture that @options name, for the events of the conversations that they choose. */
int survey_open(const struct options *options, enum selection selection, struct reader **reader);
/* Read the whole capture. On success the caller closes *@reader. */
int survey_run(const struct options *options, struct reader **reader);
/* Do all that --list asks for. */
int survey_list(const struct options *options);

/*
 * The checks go by what has been read so far, so the player can use them on a pipe, which cannot be
 * surveyed. The first reports several conversations and no choice among them; the second that the
 * chosen one is absent, or has no event; the third whatever else would stop @c from being played.
 */
int refuse_if_ambiguous(const struct options *options, const struct reader *reader);
int refuse_absent(const struct options *options, const struct reader *reader);
int refuse_if_unplayable(const struct options *options, const struct conversation *c);

/* Refuse to play @c because of @why; or with --until-hole, say that the replay stops there. */
int report_obstacle(const struct options *options, const struct conversation *c, const char *why);
/* The same, for our side's message with this @number, of which the file has only a part. */
int report_truncated(const struct options *options, const struct conversation *c, uint64_t number);
/* After the last event of @c has been played, tell if that was not its true end. */
int report_ending(const struct options *options, const struct reader *reader,
		  const struct conversation *c);
/* Tell what the user should know about @c before it is played. */
void report_doubts(const struct options *options, const struct conversation *c);

#endif /* RREPLAY_SURVEY_H */
