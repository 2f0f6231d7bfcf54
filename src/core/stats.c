/* SPDX-License-Identifier: MIT */
#include "base/futex.h"
#include "stats.h"

static void copy_unlocked_counts(struct conn *conn, struct stats_snapshot *copy)
{
	const struct msk_stats *live = &conn->pub.stats;

	copy->stats.rx_bytes = LOAD_ACQUIRE(live->rx_bytes);
	copy->stats.rx_pkt = LOAD_ACQUIRE(live->rx_pkt);
	copy->stats.tx_bytes = LOAD_ACQUIRE(live->tx_bytes);
	copy->stats.tx_pkt = LOAD_ACQUIRE(live->tx_pkt);
	for (int op = 0; op < OP_COUNT; op++) {
		copy->remote_ops[op].operations = LOAD_ACQUIRE(conn->remote_ops[op].operations);
		copy->remote_ops[op].bytes = LOAD_ACQUIRE(conn->remote_ops[op].bytes);
	}
}

/* As the link lock is held, this is repeated only until the worker's batch ends. */
void stats_snapshot(struct conn *conn, struct stats_snapshot *copy)
{
	const struct timespec moment = to_timespec(10 * USEC);
	const struct msk_stats *live = &conn->pub.stats;

	assert_held(&conn->link.lock);
	copy->stats = (struct msk_stats){ .rx_err = live->rx_err,
					  .tx_err = live->tx_err,
					  .nsec_callback = live->nsec_callback,
					  .nsec_compevent = live->nsec_compevent };
	for (;;) {
		unsigned int sequence = conn->stats_sequence;

		copy_unlocked_counts(conn, copy);
		if (!(sequence & 1) && sequence == conn->stats_sequence)
			return;
		/* A preempted worker of lower priority goes on only if this thread sleeps. */
		futex(&conn->stats_sequence, FUTEX_WAIT, sequence, &moment);
	}
}
