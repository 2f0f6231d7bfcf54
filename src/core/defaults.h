/* SPDX-License-Identifier: MIT */
/* The options that a new client or listener starts with. A child gets its listener's instead. */
#ifndef VAHANA_CORE_DEFAULTS_H
#define VAHANA_CORE_DEFAULTS_H

#include "provider/link.h"

#define MAX_COMP_VECTOR 65535

/* Take them from the environment, where it has them. A bad variable sets the thread's sentence. */
int defaults_apply(struct link *link);

#endif
