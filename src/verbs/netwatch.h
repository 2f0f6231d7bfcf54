/* SPDX-License-Identifier: MIT */
/* A watch on the host's interfaces and addresses. Its user holds the loop's lock throughout. */
#ifndef VAHANA_VERBS_NETWATCH_H
#define VAHANA_VERBS_NETWATCH_H

#include "base/loop.h"

struct netwatch;

/*
 * After each change to an interface, or to an address of @family, @look is called several times
 * over a few seconds, with @last set the last time. It may free the watch.
 */
int netwatch_new(struct loop *loop, int family, void (*look)(void *arg, bool last), void *arg,
		 struct netwatch **out);
/* Begin such a series of calls, because of news from elsewhere. */
void netwatch_trigger(struct netwatch *netwatch);
/* @netwatch may be NULL. */
void netwatch_free(struct netwatch *netwatch);

#endif
