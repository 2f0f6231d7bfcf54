/* SPDX-License-Identifier: MIT */
/*
 * The hooks through which src/admin watches transports, without the core knowing of it. They are
 * listed in the order of a transport's life. None is called with a link lock or a poll lock.
 */
#ifndef VAHANA_CORE_HOOKS_H
#define VAHANA_CORE_HOOKS_H

#include "conn.h"

struct conn_hooks {
	/* Check the attributes for msk_init(). On failure, *why is a static phrase. */
	int (*check)(const struct msk_trans_attr *attr, const char **why);
	/* Set conn.admin of a new transport, or fail. @listener is a child's, and else NULL. */
	int (*made)(struct conn *conn, const struct conn *listener);
	/* A transport is about to bind or connect. No lock is held. */
	void (*starting)(void);
	/* It listens, or has got its queues. The CM lock is held, and a failure ends setting up. */
	int (*opened)(struct conn *conn);
	/* A listener has refused a request, as its backlog is full. The CM lock is held. */
	void (*refused)(struct conn *listener);
	/* The handshake has succeeded. This may come twice. The CM lock is held. */
	void (*established)(struct conn *conn);
	/*
	 * The provider has let go, and the reason is final. This comes before the last callback,
	 * and under the CM lock unless the transport has been running.
	 */
	void (*ended)(struct conn *conn);
	/* A transport, opened or not, is giving back its resources, under the CM lock. */
	void (*released)(struct conn *conn);
	/* Its memory is about to be freed. conn.admin may be NULL. */
	void (*freed)(struct conn *conn);
};

/* Do the work of msk_init(). The transport, and any child or clone of it, calls @hooks. */
int init_with_hooks(msk_trans_t **trans, const struct msk_trans_attr *attr,
		    const struct conn_hooks *hooks);

#endif
