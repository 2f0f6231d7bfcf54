/* SPDX-License-Identifier: MIT */
/* What this layer keeps for each transport, from its making until its memory is freed. */
#ifndef VAHANA_ADMIN_ENTRY_H
#define VAHANA_ADMIN_ENTRY_H

#include "core/conn.h"
#include "wire.h"

struct entry {
	struct conn *conn; /* valid while the entry is on the roster */
	struct entry *listener; /* a child's, with a reference; or NULL */
	uint64_t serial;
	atomic_uint refs;
	struct stats_socket *stats; /* under the CM lock */

	/* The link lock guards these; see tap.c. */
	struct list tappings;
	bool past_tapping;

	/* The roster's lock guards the rest. */
	struct list node;
	uint64_t order; /* of joining the roster, from 1; or 0 while it is not there */
	uint64_t joined_at;
	unsigned int visitors; /* walks that keep it on the roster */
	bool established, ended;
	/* The counts of connections, and in a listener the traffic of children that have left. */
	struct msk_totals past;

	/*
	 * These are copies of what the CM lock guards. That may be held through a firmware command
	 * which takes a minute, and a report must not wait for it.
	 */
	struct admin_address local, peer;
	unsigned int providers;
	unsigned int worker;
	bool sees_waits;
	struct pd *pd; /* or NULL */
	const char *device; /* its name, or "" */
};

static inline struct entry *entry_of(const struct conn *conn)
{
	return conn->admin;
}

static inline bool entry_is_listener(const struct entry *entry)
{
	return entry->conn->listener;
}

int entry_new(struct conn *conn, const struct conn *listener);
/* @entry may be NULL. */
void entry_put(struct entry *entry);
/* Renew the copies. This needs the CM lock as well as the roster's. */
void entry_update(struct entry *entry);
enum admin_role entry_role(const struct entry *entry);

/* Add the traffic of the connection itself to @sum. This needs its link lock. */
void entry_add_traffic_locked(const struct entry *entry, struct msk_totals *sum);
/* Return that traffic. No lock of the roster's or of a link's may be held. */
struct msk_totals entry_traffic(const struct entry *entry);
/* Add all but registered_bytes, which is no sum over connections. */
void totals_add(struct msk_totals *sum, const struct msk_totals *part);

#endif
