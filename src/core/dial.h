/* SPDX-License-Identifier: MIT */
/* A client's way through its providers and its server's addresses. The caller holds the CM lock. */
#ifndef VAHANA_CORE_DIAL_H
#define VAHANA_CORE_DIAL_H

#include "conn.h"

/* A provider needs the time for a round trip in each of the two steps. */
#define LEAST_FALLBACK_MS 200

/* Begin one of the two steps, each with its own timeout. A failure goes to dial_recover() next. */
int dial_resolve(struct conn *conn);
int dial_connect(struct conn *conn);
/* The link has a route, and opening it has given @err. Returns that. */
int dial_resolved(struct conn *conn, int err);
/* A later address has been resolved while the application is finalizing: call that one. */
int dial_again(struct conn *conn);
/* The current address has failed. Returns 0 if another is being tried, or the error to report. */
int dial_recover(struct conn *conn, int err);
/* The step is over, so a failure from now on is final. */
void dial_stop(struct conn *conn);

#endif
