/* SPDX-License-Identifier: MIT */
/* The hooks through which src/admin watches transports, without the core knowing of it. */
#ifndef VAHANA_CORE_HOOKS_H
#define VAHANA_CORE_HOOKS_H

#include "conn.h"

struct conn_hooks {
	/* Check the attributes for msk_init(). On failure, *why is a static phrase. */
	int (*check)(const struct msk_trans_attr *attr, const char **why);
	/* A connection has got its queues. The CM lock is held, and a failure ends setting up. */
	int (*opened)(struct conn *conn);
	/* A transport, opened or not, is giving back its resources, under that lock. */
	void (*released)(struct conn *conn);
};

/* Do the work of msk_init(). The transport, and any child of it, calls @hooks. */
int init_with_hooks(msk_trans_t **trans, const struct msk_trans_attr *attr,
		    const struct conn_hooks *hooks);

#endif
