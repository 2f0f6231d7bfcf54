/* SPDX-License-Identifier: MIT */
/* The ledger of all that a test has made, which is cleaned up and checked when the test ends. */
#include "ledger.h"

struct entry {
	struct entry *next;
	enum kind kind;
	int (*clean_up)(void *object);
	max_align_t object[];
};

static _Atomic(struct entry *) ledger;

void *ledger_enter(enum kind kind, size_t size, int (*clean_up)(void *object))
{
	struct entry *entry = calloc(1, sizeof(*entry) + size);

	if (!entry)
		abort();
	entry->kind = kind;
	entry->clean_up = clean_up;
	entry->next = ledger;
	while (!atomic_compare_exchange_weak(&ledger, &entry->next, entry))
		;
	return entry->object;
}

int ledger_close(void **state)
{
	struct entry *entry;
	int faults = 0;

	if (on_model_card())
		card_reset();
	for (enum kind kind = 0; kind < KINDS; kind++)
		for (entry = ledger; entry; entry = entry->next)
			if (entry->kind == kind && entry->clean_up)
				faults += entry->clean_up(entry->object);
	while ((entry = ledger)) {
		ledger = entry->next;
		free(entry);
	}
	return faults ? -1 : 0;
}

void *scratch(size_t size)
{
	return ledger_enter(MEMORY, size, NULL);
}

static int close_descriptor(void *fd)
{
	return close(*(int *)fd) != 0;
}

int owned_descriptor(int fd)
{
	assert_true(fd >= 0);
	*(int *)ledger_enter(DESCRIPTOR, sizeof(fd), close_descriptor) = fd;
	return fd;
}

struct deferred {
	void (*run)(void *arg);
	void *arg;
};

static int run_deferred(void *object)
{
	struct deferred *deferred = object;

	deferred->run(deferred->arg);
	return 0;
}

void defer(void (*run)(void *arg), void *arg)
{
	struct deferred *deferred = ledger_enter(DEFERRED, sizeof(*deferred), run_deferred);

	*deferred = (struct deferred){ run, arg };
}

struct promise {
	const bool *made;
	const atomic_int *calls;
};

static int check_promise(void *object)
{
	const struct promise *promise = object;

	if (*promise->calls == *promise->made)
		return 0;
	print_error("# %d callbacks, where %d were due\n", *promise->calls, *promise->made);
	return 1;
}

void expect_at_end(const bool *made, const atomic_int *calls)
{
	struct promise *promise = ledger_enter(PROMISE, sizeof(*promise), check_promise);

	*promise = (struct promise){ made, calls };
}
