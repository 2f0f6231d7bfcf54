/* SPDX-License-Identifier: MIT */
/* What a forked child does not get. */
#ifndef VAHANA_BASE_FORK_H
#define VAHANA_BASE_FORK_H

#include "util.h"

/* Return whether the page of @addr has MADV_DONTFORK. This reads /proc, and is slow. */
bool fork_omits_page(const void *addr);

#endif
