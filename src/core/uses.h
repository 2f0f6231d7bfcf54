/* SPDX-License-Identifier: MIT */
/* Which connections send from which regions, so that a deregistration need look at no others. */
#ifndef VAHANA_CORE_USES_H
#define VAHANA_CORE_USES_H

#include "conn.h"

/* Note the regions of @req, which is about to join the send queue. This needs the link lock. */
int uses_add(struct conn *conn, const struct request *req);
/* The connection has no send left from the region of @key. This needs the link lock too. */
void uses_remove(struct conn *conn, uint32_t key);

/* These two need the CM lock. */

/* Put on @users, by conn.user_node, the connections that may have a send from @key's region. */
void uses_list(struct pd *pd, uint32_t key, struct list *users);
/* Forget a connection that is being released. */
void uses_clear(struct conn *conn);

#endif
