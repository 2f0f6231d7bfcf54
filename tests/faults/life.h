/* SPDX-License-Identifier: MIT */
/* A listener, a client and a child from init to destroy, in a program that checks every result. */
#ifndef VAHANA_TEST_LIFE_H
#define VAHANA_TEST_LIFE_H

#include "contract/harness.h"

struct style {
	char *second_address; /* if set, the server is there, and the client comes to it second */
	char *port; /* the server's, or NULL for any */
	bool layered; /* the client is a clone, with a timer, timeouts and a gone callback */
	bool blocking, shared, keepalive, stats, loop, watch;
	struct msk_pd *pd;
};

/*
 * It stops at the first error, which is the result, and releases everything. *@breach is NULL, or
 * says how the library broke its contract. It makes none of the calls that inject.h can fail.
 */
int live(const struct style *style, const char **breach);

#endif
