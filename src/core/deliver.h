/* SPDX-License-Identifier: MIT */
/* The worker's turn on a transport that has been set up, or has failed to be. */
#ifndef VAHANA_CORE_DELIVER_H
#define VAHANA_CORE_DELIVER_H

#include "conn.h"

/* These are the run() and run_nested() of the transport's task. */
void deliver_turn_may_free(struct task *task);
bool deliver_nested(struct task *task);

#endif
