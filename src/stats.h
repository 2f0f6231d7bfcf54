/* SPDX-License-Identifier: MIT */
/* A connection's counters, and the Unix socket on which the CM thread serves them. */
#ifndef VAHANA_STATS_H
#define VAHANA_STATS_H

#include "util.h"

struct conn;

bool stats_prefix_fits(const char *prefix);

/* cm */
int stats_open(struct conn *conn);
void stats_close(struct conn *conn);

#endif
