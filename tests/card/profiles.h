/* SPDX-License-Identifier: MIT */
/* What sets one family of cards apart from another. docs/cards.md describes each. */
#ifndef VAHANA_TEST_CARD_PROFILES_H
#define VAHANA_TEST_CARD_PROFILES_H

#include <stdint.h>

enum trait {
	IWARP = 1 << 0,
	/* A short message travels in the completion, and polling copies it with no key check. */
	SCATTERS_TO_CQE = 1 << 1,
	/* Reads, writes and receives use sg_list[0] even if num_sge is 0. */
	READS_FIRST_SGE = 1 << 2,
	/* A shared receive that is flushed is freed with no completion. */
	SWALLOWS_SHARED = 1 << 3,
	/* Resetting or destroying a queue pair removes its completions from their queues. */
	PURGES_CQ = 1 << 4,
	/* The receive queue is flushed some time after the send queue. */
	FLUSHES_RECEIVES_LATE = 1 << 5,
	/* Polling a completion follows a pointer to its queue pair, even to a destroyed one. */
	CQE_POINTS_AT_QP = 1 << 6,
	/* A query gives the read depth as a power of two, and so never 0. */
	ROUNDS_READ_DEPTH = 1 << 7,
	/* max_qp_wr counts blocks of 64 bytes, of which a request may take several. */
	DEPTH_IN_BLOCKS = 1 << 8,
	/* The flush of a queue leaves an entry that ends a poll, and is not reported. */
	FLUSH_ENDS_POLL = 1 << 9,
	/* Posts give -EINVAL once the queue pair has begun to close. */
	REFUSES_POSTS_IN_ERROR = 1 << 10,
	/* A send completes at once and comes back as a receive; see null.c. */
	INSTANT = 1 << 11
};

struct profile {
	const char *name;
	const char *device;
	unsigned int traits;
	uint32_t vendor_id;
	int max_qp_wr;
	int max_send_sge, max_recv_sge, max_sge_rd;
	int max_inline;
	int max_cqe;
	int max_rd_atom;
	int max_srq; /* 0 if it has no shared receive queues */
	uint32_t max_msg_sz;
};

/* Returns NULL if there is none of that name. */
const struct profile *profile_find(const char *name);

#endif
