/* SPDX-License-Identifier: MIT */
/* What the two halves of the randomised test share: a ledger with an entry for each call. */
#ifndef VAHANA_TEST_CALLS_LEDGER_H
#define VAHANA_TEST_CALLS_LEDGER_H

#include "rig.h"

#define MAX_PAYLOAD (700 * KIB)

/* Each request begins with this. The rest of it, and its reply, have patterns of the number. */
struct label {
	uint32_t number, reply_size;
};

#define REPLY_SEED(number) (~(number))

struct entry {
	atomic_int runs, callbacks;
	bool started;
	int err;
};

extern struct entry *entries;
extern uint64_t seed;

_Noreturn void breach(const char *what, uint32_t number);
#define require(condition, number) ((condition) ? (void)0 : breach(#condition, number))

/* Return a number below @faces. Each thread has dice of its own. */
uint32_t roll(uint32_t faces);

/* ledger-server.c. It takes, refuses and replies at random, at once or on another thread. */
void backend_start(void);
msk_endpoint_t *backend_serve(msk_trans_t *listener);
/* Wait until each request has had its reply, and each take and reply its callback. */
void backend_stop(void);

#endif
