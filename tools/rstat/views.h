/* SPDX-License-Identifier: MIT */
/* The forms in which a survey is printed on stdout. */
#ifndef RSTAT_VIEWS_H
#define RSTAT_VIEWS_H

#include "survey.h"

void show_listing(const struct survey *survey, const struct options *options);
void show_json(const struct survey *survey, const struct options *options);
void show_metrics(const struct survey *survey, const struct options *options);
/* The caller has begun the page. Returns 0, or an errno value that has been printed. */
int show_rates(const struct survey *survey, const struct options *options);

#endif /* RSTAT_VIEWS_H */
