/* SPDX-License-Identifier: MIT */
/* Removing the stats sockets of connections that will not live to be destroyed. */
#ifndef RCAT_STATS_H
#define RCAT_STATS_H

/* Prepare for sockets whose paths start with @prefix. */
void stats_init(const char *prefix);

/* Remove this process's sockets, if stats_init() was called. No new one may be in the making. */
void stats_remove_sockets(void);

#endif /* RCAT_STATS_H */
