/* SPDX-License-Identifier: MIT */
/*
 * The client's and the server's ways to set up a session. Each function returns 0, or an errno
 * value that has been printed.
 */
#ifndef RCAT_ROLES_H
#define RCAT_ROLES_H

#include "session.h"

/* Connect to the server, and return the established session. @pd is a domain to share, or NULL. */
int client_connect(const struct options *options, struct msk_pd *pd, struct session **session);
/* Listen, accept one client, and return the established session. */
int server_accept(const struct options *options, struct session **session);

/* Listen, and run a session for every client. Returns only on failure. */
int server_run(const struct options *options);

#endif /* RCAT_ROLES_H */
