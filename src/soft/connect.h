/* SPDX-License-Identifier: MIT */
/* The operations with which a client finds and calls its server. They need the CM lock. */
#ifndef VAHANA_SOFT_CONNECT_H
#define VAHANA_SOFT_CONNECT_H

#include "provider/link.h"

int soft_resolve(struct link *link);
int soft_reserve_port(struct link *link);
int soft_connect(struct link *link);
void soft_scout(struct link *link);
bool soft_retreat(struct link *link, bool silent);

#endif
