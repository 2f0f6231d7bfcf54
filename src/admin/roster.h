/* SPDX-License-Identifier: MIT */
/*
 * The roster lists the process's listeners and connections, from when they listen or get their
 * queues until they are released. It also keeps what outlives them: the totals, and the latest
 * ends.
 */
#ifndef VAHANA_ADMIN_ROSTER_H
#define VAHANA_ADMIN_ROSTER_H

#include "entry.h"

#define ROSTER_ENDS 16

struct roster {
	struct list listeners, connections; /* by rising order */
	size_t count; /* of both */
	uint64_t began_at; /* when the first transport joined or failed */
	unsigned int providers; /* all that entries have had */
	struct msk_totals past; /* as in struct entry */
	uint64_t end_count; /* end N is at N % ROSTER_ENDS */
	struct roster_end {
		struct admin_end wire; /* but for ago_ms */
		uint64_t at;
	} ends[ROSTER_ENDS];
};

/*
 * Traffic never takes this lock, but a worker does to end a connection. So it is a leaf, and is not
 * held while a link lock is awaited: one stuck link would then hold up all the others.
 */
struct roster *roster_lock(void);
void roster_unlock(void);

/* The caller holds the lock for the rest. */

/* Sleep on @cond, without the lock. */
void roster_wait(struct cond *cond);
/*
 * Return whether @entry is on this process's roster, and not on that of a parent that has forked.
 */
bool roster_has(const struct entry *entry);
void roster_join(struct entry *entry);
/* Hand the connection's final @traffic over to the totals. This waits for a visit under way. */
void roster_leave_drops_lock(struct entry *entry, const struct msk_totals *traffic);
/* Add @counts to the totals of @entry, of its listener and of the process. */
void roster_count(struct entry *entry, const struct msk_totals *counts);
/* Remember why the transport has ended. */
void roster_note_end(const struct entry *entry, int reason, const char *sentence);

struct walk {
	/*
	 * For a connection, this may drop the lock. The connection stays on the roster meanwhile.
	 */
	void (*visit)(struct walk *walk, struct entry *entry);
	/*
	 * Optional. This comes in its place, on another thread, for a connection that leaves first.
	 */
	void (*missed)(struct walk *walk, struct entry *entry, const struct msk_totals *traffic);

	/* The rest is private to roster.c. */
	struct list node;
	struct list *next;
	uint64_t last_order;
};

/*
 * Visit each entry that is on the roster now, exactly once. All listeners are visited before the
 * lock is first dropped. So their totals and the process's, as they are at the start, make an exact
 * sum with the traffic of the connections that are visited or missed.
 */
void roster_walk_drops_lock(struct walk *walk);

#endif
