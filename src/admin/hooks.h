/* SPDX-License-Identifier: MIT */
/* What this layer does at each step of a transport's life. */
#ifndef VAHANA_ADMIN_HOOKS_H
#define VAHANA_ADMIN_HOOKS_H

#include "core/hooks.h"

extern const struct conn_hooks admin_hooks;

#endif
