/* SPDX-License-Identifier: MIT */
/* The addresses of a transport's name, and what has become of each. The CM lock guards them. */
#ifndef VAHANA_CORE_ATTEMPTS_H
#define VAHANA_CORE_ATTEMPTS_H

#include "base/address.h"

/* Room for what attempt_cause() writes. */
#define CAUSE_SIZE 160

struct attempt {
	sockaddr_union_t addr;
	int err; /* of its last failure, or 0 */
	const char *step; /* a static phrase for what failed, or NULL */
	bool due; /* it is being tried, or waits for its turn */
	bool silent; /* its share of the time ran out, so it may deserve more */
	bool called; /* it had a route, and failed only in the handshake */
};

struct attempts {
	int count;
	bool several; /* the name has more than one address, so an error must say which */
	struct attempt *current;
	struct attempt at[];
};

/* Look up a name, as address_lookup() does, and begin with its first address. */
int attempts_new(const char *node, const char *port, struct attempts **attempts, const char **why);
/* Forget all failures, and begin again at the first address. With @loopback, only those are due. */
void attempts_restart(struct attempts *attempts, bool loopback);
/* Go to the address of @addr, whatever its port, if the name has it. The others stay due. */
void attempts_prefer(struct attempts *attempts, const sockaddr_union_t *addr);
bool attempts_have_loopback(const struct attempts *attempts);
/* The current address has failed. */
void attempts_note(struct attempts *attempts, int err, const char *step);
/* Go on to the next address, and after the last to the silent ones. Returns false at the end. */
bool attempts_next(struct attempts *attempts);
/* Count the addresses that are due, the current one included. */
int attempts_due(const struct attempts *attempts);
/* Give up the addresses that are still due, and return the failure that says the most. */
const struct attempt *attempts_conclude(struct attempts *attempts);

void attempt_cause(char text[CAUSE_SIZE], int err, const char *step);
/*
 * Return a list of the failed addresses and their causes, for free(). It is NULL if the name has
 * only one, if the current one has not failed, or without memory.
 */
char *attempts_describe(const struct attempts *attempts);
/* Return that list, or if there is none the cause of @err at @step; or NULL without memory. */
char *attempts_explain(const struct attempts *attempts, int err, const char *step);

#endif
