/* SPDX-License-Identifier: MIT */
/* Comparing one round's reports with those of the round before. */
#ifndef RSTAT_RATES_H
#define RSTAT_RATES_H

#include "survey.h"

/* Set the growth of every account in @now. At first, @before is empty. */
void rates_compute(struct survey *now, const struct survey *before);

/* Return the process of @survey that has the socket of @process, or NULL. */
const struct process *rates_predecessor(const struct survey *survey, const struct process *process);

#endif /* RSTAT_RATES_H */
