/* SPDX-License-Identifier: MIT */
/*
 * A request is counted just before its callback, which may read the counters. Most changes to them
 * are made under the link lock. In a batch the worker has no lock, so a sequence count keeps a
 * snapshot whole; conn.calling keeps other writers away from the same members meanwhile.
 */
#ifndef VAHANA_CORE_STATS_H
#define VAHANA_CORE_STATS_H

#include "conn.h"

static ALWAYS_INLINE void stats_add(uint64_t *operations, uint64_t *bytes, uint32_t length)
{
	STORE_RELEASE(*operations, *operations + 1);
	STORE_RELEASE(*bytes, *bytes + length);
}

static ALWAYS_INLINE void stats_count_receive(struct conn *conn, uint32_t length)
{
	stats_add(&conn->pub.stats.rx_pkt, &conn->pub.stats.rx_bytes, length);
}

/* Sends are what tx_pkt has beyond the other kinds, so they need no count of their own. */
static ALWAYS_INLINE void stats_count_send(struct conn *conn, const struct call *call)
{
	stats_add(&conn->pub.stats.tx_pkt, &conn->pub.stats.tx_bytes, call->length);
	if (unlikely(call->op >= OP_WRITE)) {
		struct msk_traffic *kind = &conn->remote_ops[call->op];

		stats_add(&kind->operations, &kind->bytes, call->length);
	}
}

/* In a batch, each count stands between these two. The first returns @sequence for the second. */
static ALWAYS_INLINE unsigned int stats_begin(struct conn *conn)
{
	unsigned int sequence = atomic_load_explicit(&conn->stats_sequence, memory_order_relaxed);

	atomic_store_explicit(&conn->stats_sequence, sequence + 1, memory_order_relaxed);
	return sequence;
}

static ALWAYS_INLINE void stats_end(struct conn *conn, unsigned int sequence)
{
	atomic_store_explicit(&conn->stats_sequence, sequence + 2, memory_order_release);
}

struct stats_snapshot {
	struct msk_stats stats;
	struct msk_traffic remote_ops[OP_COUNT];
};

/* The caller holds the link lock. */
void stats_snapshot(struct conn *conn, struct stats_snapshot *copy);

#endif
