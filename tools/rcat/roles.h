/* SPDX-License-Identifier: MIT */
/* The ways to get a session. Each returns 0, or an errno value that has been reported. */
#ifndef RCAT_ROLES_H
#define RCAT_ROLES_H

#include "session.h"

/* Connect, or accept one client. */
int client_connect(const struct options *options, struct session **session);
int server_accept(const struct options *options, struct session **session);

/* -m: run a session for every client. It returns only on failure. */
int server_run_multi(const struct options *options);

#endif /* RCAT_ROLES_H */
