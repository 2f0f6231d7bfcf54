/* SPDX-License-Identifier: MIT */
/* What the kernel tells of the process's threads. */
#ifndef VAHANA_BASE_THREADS_H
#define VAHANA_BASE_THREADS_H

#include "util.h"

/* Return whether all other threads have ended. The caller must not be the main one. */
bool only_thread_left(void);

#endif
