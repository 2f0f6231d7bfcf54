/* SPDX-License-Identifier: MIT */
/*
 * A player has one side of one conversation on one connection. An int result is 0, or the exit
 * status of a failure that has been printed.
 */
#ifndef RREPLAY_PLAYER_H
#define RREPLAY_PLAYER_H

#include "memory/live.h"
#include "pace.h"
#include "part.h"
#include "tags.h"
#include "verdict.h"

struct player {
	const struct options *options;
	const struct part *part;
	struct link link;
	struct live live;
	struct tags tags; /* for --compare 9p */
	struct judge judge;
	struct pace pace;
	double asked; /* when our latest message went, if no answer has come since; otherwise 0 */
	uint8_t *scratch;
	size_t scratch_size;

	/* Where a script has got to, as indexes of steps. */
	uint32_t position;
	uint32_t first_unchecked; /* no write of the peer's before this is left to check */
	uint32_t last_heard; /* the peer's latest message */
	uint32_t last_read; /* the peer's latest read */
	bool grace_used; /* a write has been waited for in vain */
};

/* expect.c: the peer's messages. */
int expect_private_data(struct player *p, const struct step *step);
int expect_message(struct player *p, const struct step *step);
/* writes.c: wait for the peer's writes before the current position, and check them. */
int expect_writes(struct player *p);

/* Report @err, which has come from the link while @doing something with @step. */
int player_link_error(struct player *p, int err, const char *doing, const struct step *step);
/* Return a buffer of @size bytes that is valid until the next call, or NULL if out of memory. */
uint8_t *player_scratch(struct player *p, size_t size);

#endif /* RREPLAY_PLAYER_H */
