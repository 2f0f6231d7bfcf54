/* SPDX-License-Identifier: MIT */
/*
 * The client's and the server's ways to set up a session. Each function returns 0, or an errno
 * value that has been printed.
 */
#ifndef RCAT_ROLES_H
#define RCAT_ROLES_H

#include "session.h"

/* Connect to the server, and return the established session. */
int client_connect(const struct options *options, struct session **session);
/* Listen, accept one client, and return the established session. */
int server_accept(const struct options *options, struct session **session);

/* For -m: run a session for every client, each on its own thread. Returns only on failure. */
int server_run_multi(const struct options *options);

#endif /* RCAT_ROLES_H */
