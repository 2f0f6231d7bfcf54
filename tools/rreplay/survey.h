/* SPDX-License-Identifier: MIT */
/*
 * A survey is a first pass over a file, which finds what it holds and whether it can be played. An
 * int result is 0, or the exit status of a failure that has been printed.
 */
#ifndef RREPLAY_SURVEY_H
#define RREPLAY_SURVEY_H

#include "options.h"

/* Return whether the file can be read twice, which a pipe or standard input cannot. */
bool survey_possible(const struct options *options);
/* Print the file's conversations, for --list. */
int survey_list(const struct options *options);
/*
 * Check that the chosen conversation can be played, before any connection is made. On success,
 * @largest gets the size of each side's largest message.
 */
int survey_check(const struct options *options, uint32_t largest[SIDES]);

/*
 * The single checks, which the player also uses because a pipe cannot be surveyed. They go by what
 * has been read so far. They report, in this order: several conversations and no --stream; that the
 * chosen conversation is absent; and that our message @number is truncated.
 */
int refuse_if_ambiguous(const struct options *options, const struct reader *reader);
int refuse_absent(const struct options *options, const struct reader *reader);
int refuse_truncated(const struct options *options, uint64_t number);
/* At the end of the file, fail with ENODATA if the file was cut off. */
int report_cut(const struct reader *reader);

#endif /* RREPLAY_SURVEY_H */
