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

/* Plain sends are what tx_pkt has beyond the other kinds, so they need no count of their own. */
static ALWAYS_INLINE void stats_count(struct conn *conn, enum op op, uint32_t length)
{
	struct msk_stats *stats = &conn->pub.stats;

	if (op == OP_RECV) {
		stats_add(&stats->rx_pkt, &stats->rx_bytes, length);
		return;
	}
	stats_add(&stats->tx_pkt, &stats->tx_bytes, length);
	if (unlikely(op >= OP_WRITE))
		stats_add(&conn->remote_ops[op].operations, &conn->remote_ops[op].bytes, length);
}

static ALWAYS_INLINE void stats_count_unlocked(struct conn *conn, enum op op, uint32_t length)
{
	unsigned int sequence = atomic_load_explicit(&conn->stats_sequence, memory_order_relaxed);

	atomic_store_explicit(&conn->stats_sequence, sequence + 1, memory_order_relaxed);
	stats_count(conn, op, length);
	atomic_store_explicit(&conn->stats_sequence, sequence + 2, memory_order_release);
}

struct stats_snapshot {
	struct msk_stats stats;
	struct msk_traffic remote_ops[OP_COUNT];
};

/* The caller holds the link lock. */
void stats_snapshot(struct conn *conn, struct stats_snapshot *copy);

#endif
