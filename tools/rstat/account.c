/* SPDX-License-Identifier: MIT */
/* The counters of struct msk_totals: their names, their sums, and their growth. */
#include "account.h"

#define MEMBER(member) .name = #member, .offset = offsetof(struct msk_totals, member)

const struct counter traffic_kinds[] = {
	{ MEMBER(sends), .outward = true },
	{ MEMBER(receives) },
	{ MEMBER(reads) },
	{ MEMBER(writes), .outward = true },
	{ MEMBER(atomics), .outward = true },
	{ MEMBER(peer_reads), .needs = SEES_PEERS, .outward = true },
	{ MEMBER(peer_writes), .needs = SEES_PEERS },
	{ MEMBER(peer_atomics), .needs = SEES_PEERS },
	{ 0 },
};

const struct counter event_kinds[] = {
	{ MEMBER(errors), .metric = "errors_total", .help = "Operations that have failed" },
	{ MEMBER(sq_stalls), .metric = "send_queue_stalls_total",
	  .help = "Posts that found the send queue full" },
	{ MEMBER(rq_stalls), .metric = "receive_queue_stalls_total",
	  .help = "Posts that found the receive queue full" },
	{ MEMBER(receive_waits), .needs = SEES_WAITS, .metric = "receive_waits_total",
	  .help = "Messages that found no receive" },
	{ MEMBER(established), .metric = "connections_established_total",
	  .help = "Connections that have been established" },
	{ MEMBER(ended), .metric = "connections_ended_total",
	  .help = "Established connections that have ended" },
	{ MEMBER(failed), .metric = "connections_failed_total",
	  .help = "Attempts to connect or to accept that have failed" },
	{ MEMBER(refused), .metric = "connections_refused_total",
	  .help = "Connection requests that found a backlog full" },
	{ 0 },
};

struct msk_traffic traffic_of(const struct msk_totals *totals, const struct counter *kind)
{
	return *(const struct msk_traffic *)((const char *)totals + kind->offset);
}

/* A kind of traffic starts with its operations, so this gives those too. */
uint64_t events_of(const struct msk_totals *totals, const struct counter *kind)
{
	return *(const uint64_t *)((const char *)totals + kind->offset);
}

bool account_knows(const struct account *account, const struct counter *kind)
{
	return !(kind->needs & ~account->sight) || events_of(&account->totals, kind);
}

bool account_knows_waits(const struct account *account)
{
	return account->sight & SEES_WAITS || account->totals.receive_waits;
}

struct flow flow_of(const struct msk_totals *totals)
{
	struct flow flow = { 0 };

	for (const struct counter *kind = traffic_kinds; kind->name; kind++) {
		struct msk_traffic traffic = traffic_of(totals, kind);

		*(kind->outward ? &flow.out : &flow.in) += (double)traffic.bytes;
		flow.operations += (double)traffic.operations;
	}
	return flow;
}

bool account_compare(struct account *account, const struct msk_totals *before, double seconds)
{
	struct msk_totals growth = account->totals;

	for (size_t at = 0; at < offsetof(struct msk_totals, registered_bytes);
	     at += sizeof(uint64_t)) {
		uint64_t *count = (uint64_t *)((char *)&growth + at);
		uint64_t earlier = events_of(before, &(struct counter){ .offset = at });

		if (*count < earlier)
			return false;
		*count -= earlier;
	}
	account->growth = growth;
	/* Ages come in whole milliseconds, so one may be 0. */
	account->seconds = seconds > 1e-3 ? seconds : 1e-3;
	return true;
}
