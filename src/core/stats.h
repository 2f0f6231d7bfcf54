/* SPDX-License-Identifier: MIT */
/*
 * A request is counted just before its callback, which may read the counters. Most changes to them
 * are made under the link lock. In a batch the worker has no lock, so a sequence count keeps a
 * snapshot whole; conn.calling keeps other writers away from the same members meanwhile.
 */
#ifndef VAHANA_CORE_STATS_H
#define VAHANA_CORE_STATS_H

#include "base/futex.h"
#include "conn.h"

static ALWAYS_INLINE void stats_count_unlocked(struct conn *conn, uint64_t *packets,
					       uint64_t *bytes, uint32_t length)
{
	unsigned int sequence = atomic_load_explicit(&conn->stats_sequence, memory_order_relaxed);

	atomic_store_explicit(&conn->stats_sequence, sequence + 1, memory_order_relaxed);
	STORE_RELEASE(*packets, *packets + 1);
	STORE_RELEASE(*bytes, *bytes + length);
	atomic_store_explicit(&conn->stats_sequence, sequence + 2, memory_order_release);
}

/* The caller holds the link lock, so this is repeated only until the worker's batch ends. */
static inline struct msk_stats stats_snapshot(struct conn *conn)
{
	const struct timespec moment = to_timespec(10 * USEC);
	const struct msk_stats *live = &conn->pub.stats;
	struct msk_stats copy = { .rx_err = live->rx_err,
				  .tx_err = live->tx_err,
				  .nsec_callback = live->nsec_callback,
				  .nsec_compevent = live->nsec_compevent };

	assert_held(&conn->link.lock);
	for (;;) {
		unsigned int sequence = conn->stats_sequence;

		copy.rx_bytes = LOAD_ACQUIRE(live->rx_bytes);
		copy.rx_pkt = LOAD_ACQUIRE(live->rx_pkt);
		copy.tx_bytes = LOAD_ACQUIRE(live->tx_bytes);
		copy.tx_pkt = LOAD_ACQUIRE(live->tx_pkt);
		if (!(sequence & 1) && sequence == conn->stats_sequence)
			return copy;
		/* A preempted worker of lower priority goes on only if this thread sleeps. */
		futex(&conn->stats_sequence, FUTEX_WAIT, sequence, &moment);
	}
}

#endif
