/* SPDX-License-Identifier: MIT */
/* Finding out whether a server that does not answer is there at all. It needs the CM lock. */
#ifndef VAHANA_SOFT_SCOUT_H
#define VAHANA_SOFT_SCOUT_H

#include "provider/link.h"

struct scout;

/* Send a scout to link.dst, and keep it in *@place. That stays NULL if it cannot be done. */
void scout_send(struct link *link, struct scout **place);
/*
 * Have a scout in *@place find out whether link.dst takes connections at all. Unless this fails, it
 * then frees the scout, and calls link_resolved() or link_abort_and_release().
 */
int scout_knock(struct link *link, struct scout **place);
/* Return whether the scout has met nothing but silence so far. */
bool scout_unanswered(const struct scout *scout);
/* Free *@scout, if there is one, and clear the pointer. */
void scout_free(struct scout **scout);

#endif
