/* SPDX-License-Identifier: MIT */
/*
 * While a link is being recorded it has a tap, which is shown the traffic as it passes. The link
 * lock guards link.tap, and is held for each call. Nothing here may fail or wait for a reader.
 */
#ifndef VAHANA_PROVIDER_TAP_H
#define VAHANA_PROVIDER_TAP_H

#include "queue.h"

struct link;

/*
 * An operation of the peer's on this side's memory, which a provider in software has carried out.
 */
struct peer_access {
	enum op op; /* OP_WRITE, OP_READ, OP_FETCH_ADD or OP_COMPARE_SWAP */
	struct ibv_sge range;
	bool more; /* the range is a part of a write, and not its last */
	uint64_t operand, swap; /* as in struct request */
	uint64_t earlier; /* the word's value before an atomic operation */
};

struct link_tap {
	/* @req has joined the send queue, and the provider has not seen it yet. */
	void (*posted)(struct link *link, const struct request *req);
	/* The requests from @first to the end of the done list have succeeded. It may be NULL. */
	void (*completed)(struct link *link, const struct request *first);
	void (*accessed)(struct link *link, const struct peer_access *access);
};

#endif
