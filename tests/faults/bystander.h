/* SPDX-License-Identifier: MIT */
/* A connection that must not notice a fault, and what else the suites of faults share. */
#ifndef VAHANA_TEST_BYSTANDER_H
#define VAHANA_TEST_BYSTANDER_H

#include "contract/harness.h"

struct bystander {
	struct pair pair;
	struct op *out, *in;
	struct msk_pd *pd; /* of its server: a victim made with it has the same threads */
};

struct bystander *bystander_new(void);
struct bystander *bystander_on(struct end *listener);
/* Whether it is connected and carries a message. This needs no new descriptor or region. */
bool bystander_works(struct bystander *bystander);

/* Whether $VAHANA_FULL asks for the counts that take too long for every run. */
bool full_run(void);
/* The harness's limit is meant for a test of one round. */
void next_round(void);
/* Post each of @count @ops again whenever it succeeds. The result is the first posts'. */
int stream(int (*post)(struct op *op), struct op *ops, int count);

/* A socket to a new process in @role, which gets its own end from role_begin(). */
int spawn_with_socket(const char *role, pid_t *pid);
/* From here on a failed assertion is printed and ends the process, as does the parent's end. */
int role_begin(const char *argument);
void tell(int fd, const void *bytes, size_t size);
void hear(int fd, void *bytes, size_t size);

#endif
