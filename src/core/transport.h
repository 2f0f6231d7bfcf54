/* SPDX-License-Identifier: MIT */
/* Putting a transport together from its parts. */
#ifndef VAHANA_CORE_TRANSPORT_H
#define VAHANA_CORE_TRANSPORT_H

#include "conn.h"

/* Make a transport with the attributes @attr and a reference to @engine. NULL means no memory. */
struct conn *transport_new(struct engine *engine, const struct msk_trans_attr *attr,
			   const struct link_events *events);

#endif
