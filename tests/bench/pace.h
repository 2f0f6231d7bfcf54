/* SPDX-License-Identifier: MIT */
/*
 * What an echo costs on the model card's null profile, where a send completes at once and comes
 * back as a receive. In each echo a contender posts a receive and a send, and hears of both.
 */
#ifndef TESTS_PACE_H
#define TESTS_PACE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "common/message.h"

#define MESSAGE_SIZE 64
/* Each thread that posts has this many echoes in flight. */
#define WINDOW 32
#define MAX_POSTERS 16
/* The queues are never full. */
#define DEPTH (2 * WINDOW * MAX_POSTERS)

/* A thread that posts. The thread that polls counts its receives here as they come back. */
struct poster {
	_Alignas(128) atomic_ulong received;
	_Alignas(128) unsigned long posted;
	unsigned long limit; /* how far it may post before it looks at "received" again */
	int index;
};

struct contender {
	/* The calling thread is on the CPU that a polling thread is to have. */
	void (*open)(bool shared_receives);
	void (*close)(void);
	/* Make @count echoes, each posted by the thread that hears of an earlier one. */
	void (*relay)(unsigned long count);
	/* Start and stop the thread that polls for post(), if the contender has none of its own. */
	void (*set_polling)(bool on);
	/* These post one echo. The second also waits for its send. */
	void (*post)(struct poster *poster);
	void (*post_and_wait)(struct poster *poster);
};

extern const struct contender raw_verbs, chained_verbs, vahana;

static inline void poster_count_receive(struct poster *poster)
{
	unsigned long received = atomic_load_explicit(&poster->received, memory_order_relaxed);

	atomic_store_explicit(&poster->received, received + 1, memory_order_release);
}

static inline void check(int err, const char *what)
{
	if (err)
		exit(tool_perror(err, "%s", what));
}

#endif
