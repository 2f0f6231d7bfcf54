/* SPDX-License-Identifier: MIT */
/* A thread of the application's that waits for a request can find its completion itself. */
#ifndef VAHANA_CORE_COLLECT_H
#define VAHANA_CORE_COLLECT_H

#include "fill.h"

/*
 * Poll for a short while for the wait that was posted as @post. Returns true if it has succeeded
 * and been retired here, with no callback. Otherwise the worker calls it back, which sets @done, or
 * has done so. The caller has a reference to @conn, and has held cancellation off.
 */
bool collect_wait(struct conn *conn, const struct post *post, const atomic_bool *done);

#endif
