/* SPDX-License-Identifier: MIT */
/* The Unix socket on which the CM thread serves a connection's counters, for attr.stats_prefix. */
#ifndef VAHANA_ADMIN_STATS_H
#define VAHANA_ADMIN_STATS_H

#include "core/conn.h"

struct stats_socket;

/* On failure, *why is a static phrase. */
int stats_check_prefix(const struct msk_trans_attr *attr, const char **why);

/* These two need the CM lock. Without a prefix, *@out stays as it is; and @stats may be NULL. */
int stats_open(struct conn *conn, struct stats_socket **out);
void stats_close(struct stats_socket *stats);

#endif
