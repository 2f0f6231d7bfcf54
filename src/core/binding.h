/* SPDX-License-Identifier: MIT */
/* A listener's links, one for each of its providers. */
#ifndef VAHANA_CORE_BINDING_H
#define VAHANA_CORE_BINDING_H

#include "conn.h"

/* Make conn.binding. */
int binding_init(struct conn *conn);

/* The caller holds the CM lock for these two. */

/* Listen with every provider that can, on one port number. Fails if none can. */
int binding_open(struct conn *conn);
void binding_close(struct conn *conn);

#endif
