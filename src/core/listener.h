/* SPDX-License-Identifier: MIT */
/* Listening, and the connection requests that wait to be accepted. */
#ifndef VAHANA_CORE_LISTENER_H
#define VAHANA_CORE_LISTENER_H

#include "conn.h"

/* Make conn.listener. */
int listener_init(struct conn *conn);
/* This is a handler for struct link_events. @link is one of those in binding.c. */
struct link *listener_on_connect_request(struct link *link, const void *data, size_t size);
/* Return how many connection requests await accepting. This needs no lock. */
int listener_backlog(const struct conn *conn);

#endif
