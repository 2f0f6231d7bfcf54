/* SPDX-License-Identifier: MIT */
/*
 * What must be done before the process ends with connections still open, be that by a signal or by
 * a failure: stopping the transports and the commands, and removing the stats sockets.
 */
#ifndef RCAT_CLEANUP_H
#define RCAT_CLEANUP_H

#include <vahana.h>

#include "base/list.h"

/* One thing to stop. The handlers run in the order in which they were added, and must not block. */
struct cleanup {
	void (*handler)(void *arg);
	void *arg;
	struct list node;
};

/*
 * Have SIGTERM, SIGINT and SIGHUP call cleanup_run() before they end the process. Call this before
 * any other thread starts. Returns 0, or an errno value that has been printed.
 */
int cleanup_on_signals(void);

/*
 * Run the handlers and remove the stats sockets. The caller must then end the process: nothing is
 * printed any more, and a thread that calls any function of this file waits for ever.
 */
void cleanup_run(void);

/* Holding this lock puts cleanup_run() off, so that a thing can be made and added in one step. */
void cleanup_lock(void);
void cleanup_unlock(void);
void cleanup_add_locked(struct cleanup *cleanup, void (*handler)(void *arg), void *arg);

/* Have @trans disconnected, so that it makes no more stats sockets and sends nothing more. */
void cleanup_add_transport(struct cleanup *cleanup, msk_trans_t *trans);

void cleanup_remove(struct cleanup *cleanup);

#endif /* RCAT_CLEANUP_H */
