/* SPDX-License-Identifier: MIT */
/* Putting a transport together from its parts. */
#ifndef VAHANA_CORE_TRANSPORT_H
#define VAHANA_CORE_TRANSPORT_H

#include "conn.h"

/*
 * Make a transport with the attributes @attr and a reference to @engine. @listener is a child's,
 * and else NULL. A result of NULL means that there is no memory.
 */
struct conn *transport_new(struct engine *engine, const struct msk_trans_attr *attr,
			   const struct link_events *events, const struct conn_hooks *hooks,
			   const struct conn *listener);
/* The same with the engine and the constant attributes of @model, but for @server and @pd. */
struct conn *transport_new_like(const struct conn *model, int server, struct msk_pd *pd);
/* Copy the options, and the members that the application may write. This needs the CM lock. */
void transport_inherit(struct conn *heir, const struct conn *model);

#endif
