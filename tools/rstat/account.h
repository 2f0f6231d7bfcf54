/* SPDX-License-Identifier: MIT */
/* The totals of a process or a transport, and the list of their counters that every view uses. */
#ifndef RSTAT_ACCOUNT_H
#define RSTAT_ACCOUNT_H

#include <stdbool.h>
#include <stddef.h>
#include <vahana.h>

/* What only some providers can see. */
enum sight {
	SEES_WAITS = 1,
	SEES_PEERS = 2 /* the peer's reads, writes and atomics */
};

struct account {
	struct msk_totals totals;
	unsigned int sight;
	/* With an interval: by how much the totals have grown, and in how long. */
	struct msk_totals growth;
	double seconds;
};

/* A member of struct msk_totals that only grows. Both lists end with a NULL name. */
struct counter {
	const char *name;
	size_t offset;
	unsigned int needs; /* enum sight */
	bool outward; /* for a kind of traffic: its bytes leave the process */
	const char *metric, *help; /* for an event */
};

extern const struct counter traffic_kinds[], event_kinds[];

struct msk_traffic traffic_of(const struct msk_totals *totals, const struct counter *kind);
uint64_t events_of(const struct msk_totals *totals, const struct counter *kind);

/* A count of 0 means nothing if the provider could not have counted. */
bool account_knows(const struct account *account, const struct counter *kind);
bool account_knows_waits(const struct account *account);

/* All kinds of traffic together. */
struct flow {
	double out, in, operations;
};

struct flow flow_of(const struct msk_totals *totals);

/* Set the growth since @before. Returns false, and leaves it alone, if any count has fallen. */
bool account_compare(struct account *account, const struct msk_totals *before, double seconds);

#endif /* RSTAT_ACCOUNT_H */
