/* SPDX-License-Identifier: MIT */
/* The futex system call, for which the C library has no function. */
#ifndef VAHANA_BASE_FUTEX_H
#define VAHANA_BASE_FUTEX_H

#include <linux/futex.h>
#include <time.h>

#include "util.h"

/* Apply @op to a word that is private to the process. Returns 0 or an errno value. */
int futex(atomic_uint *word, int op, unsigned int value, const struct timespec *at);

#endif
