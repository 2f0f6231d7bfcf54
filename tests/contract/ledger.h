/* SPDX-License-Identifier: MIT */
/* What the files of the harness share. Tests need only harness.h. */
#ifndef VAHANA_TEST_CONTRACT_LEDGER_H
#define VAHANA_TEST_CONTRACT_LEDGER_H

#include "harness.h"

/* In the order of their cleaning up. Within one kind, the latest goes first. */
enum kind {
	GATE,
	DEFERRED,
	PROCESS,
	DESCRIPTOR,
	END,
	JOB,
	OPS,
	PROMISE,
	AUDIT,
	MEMORY,
	KINDS
};

/*
 * Give @size zeroed bytes, which last until all has been cleaned up. @clean_up, if not NULL, gets
 * them after the test, and returns the number of faults that it has found.
 */
void *ledger_enter(enum kind kind, size_t size, int (*clean_up)(void *object));

/* harness.c. Count a callback of @end's as running, and note a breach if it is out of turn. */
void callback_begins(struct end *end);

#endif
