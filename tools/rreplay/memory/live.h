/* SPDX-License-Identifier: MIT */
/* The live counterparts of a plan's regions, on one connection. */
#ifndef RREPLAY_LIVE_H
#define RREPLAY_LIVE_H

#include <vahana.h>

#include "plan.h"

struct live {
	const struct script *script;
	const struct plan *plan;
	enum side side;
	msk_rloc_t *places; /* for each region, its address and key in this run */
	uint8_t *arena;
	struct ibv_mr *mr;
};

/* Register the stand-ins. A failure is printed. Call live_close() in either case. */
int live_open(struct live *live, const struct script *script, const struct plan *plan,
	      enum side side, msk_trans_t *trans);
/* The transport must be gone by now, so that the peer has no more access. */
void live_close(struct live *live);

/* Set the stand-ins that the peer may use once it has our @message. */
void live_prepare(struct live *live, const struct step *message);
/*
 * Take the peer's keys and addresses from the @size @bytes that have come in place of @message.
 * Returns false if they are too few to have them.
 */
bool live_learn(struct live *live, const struct step *message, const uint8_t *bytes, uint32_t size);
/* Put the live values into @bytes, a copy of @message. */
void live_patch(const struct live *live, const struct step *message, uint8_t *bytes);
/*
 * Make @expected, a copy of the peer's @message, what is due in this run: it has our live values,
 * and where the peer's own are, it has whatever the @size @received bytes have.
 */
void live_expect(const struct live *live, const struct step *message, uint8_t *expected,
		 const uint8_t *received, uint32_t size);

/* Return where our @access goes. */
msk_rloc_t live_target(const struct live *live, const struct step *access);
/*
 * Copy the stored part of the peer's @write from its stand-in. Returns how many of its bytes are
 * not what priming puts there.
 */
uint32_t live_fetch(const struct live *live, const struct step *write, uint8_t *to);
/* Return whether the peer has written on beyond the end of @write, where the file has nothing. */
bool live_take_overrun(struct live *live, const struct step *write);

#endif /* RREPLAY_LIVE_H */
