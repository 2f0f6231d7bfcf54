/* SPDX-License-Identifier: MIT */
/* What a file holds, and whether it can be played. Each returns the exit status. */
#ifndef RREPLAY_SURVEY_H
#define RREPLAY_SURVEY_H

#include "options.h"

bool survey_possible(const struct options *options);
/* For --list. */
int survey_list(const struct options *options);
/* Refuse what cannot be played, before a peer is troubled; or give each side's largest size. */
int survey_check(const struct options *options, uint32_t largest[SIDES]);

/* The same refusals, for a file that is read only once, as far as it has been read. */
int refuse_if_ambiguous(const struct options *options, const struct reader *reader);
int refuse_absent(const struct options *options, const struct reader *reader);
int refuse_truncated(const struct options *options, uint64_t number);
/* At the end of the file. */
int report_cut(const struct reader *reader);

#endif /* RREPLAY_SURVEY_H */
