/* SPDX-License-Identifier: MIT */
/* The Unix socket on which a connection serves its counters, from the CM thread. */
#ifndef VAHANA_STATS_H
#define VAHANA_STATS_H

#include "util.h"

struct conn;

bool stats_prefix_fits(const char *prefix);

/* cm */
int stats_open(struct conn *conn);
void stats_close(struct conn *conn);

#endif
