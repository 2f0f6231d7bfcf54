/* SPDX-License-Identifier: MIT */
/* Finding out whether a server that does not answer is there at all. It needs the CM lock. */
#ifndef VAHANA_SOFT_SCOUT_H
#define VAHANA_SOFT_SCOUT_H

#include "provider/link.h"

struct scout;

/* Send a scout to link.dst. Returns NULL if that cannot be done. */
struct scout *scout_new(struct link *link);
/* Return whether the scout has met nothing but silence so far. */
bool scout_unanswered(const struct scout *scout);
/* Free *@scout, if there is one, and clear the pointer. */
void scout_free(struct scout **scout);

#endif
