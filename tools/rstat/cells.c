/* SPDX-License-Identifier: MIT */
/* Writing the parts of a report into tables. */
#include "cells.h"

#include <inttypes.h>

#define UNKNOWN "?"

/* One long name must not widen every row. -v has the whole of it. */
void cells_process(struct table *table, const struct process *process)
{
	table_cell(table, word("%d", process->socket.pid).text);
	table_cell(table, word("%.20s", ESCAPED(process->report.process.name)).text);
}

void cells_transport(struct table *table, const struct admin_transport *transport)
{
	bool listens = transport->role == ADMIN_LISTENER;

	table_cell(table, word("%" PRIu64, transport->serial).text);
	table_cell(table, state_name(transport->state));
	if (transport->path == MSK_PATH_NONE)
		table_cell(table, providers_word(transport->providers).text);
	else
		table_cell(table, path_name(transport->path));
	table_cell(table, address_word(&transport->local).text);
	/* A listener has no peer, so its own address can move there if the terminal is narrow. */
	listens = listens && table_dropped_last(table);
	table_cell(table, address_word(listens ? &transport->local : &transport->peer).text);
}

void cells_queues(struct table *table, const struct admin_transport *transport)
{
	uint32_t flags = transport->flags;

	if (transport->role == ADMIN_LISTENER) {
		table_cell(table, "");
		table_cell(table,
			   word("%u/%u", transport->backlog_used, transport->backlog_depth).text);
		table_cell(table, "");
		table_cell(table, "");
		return;
	}
	table_cell(table, word("%u/%u", transport->sq_used, transport->sq_depth).text);
	table_cell(table, word("%u/%u%s", transport->rq_used, transport->rq_depth,
			       flags & ADMIN_SHARED_RQ ? "s" : "")
				  .text);
	table_cell(table, flags & ADMIN_PENDING ? time_word(transport->pending_ms).text : "");
	if (flags & ADMIN_WAITING)
		table_cell(table, time_word(transport->waiting_ms).text);
	else
		table_cell(table, flags & ADMIN_SEES_WAITS ? "" : UNKNOWN);
}

static void cell_amount(struct table *table, double amount)
{
	table_cell(table, amount_word(amount).text);
}

void cells_flow(struct table *table, const struct msk_totals *totals, double seconds)
{
	struct flow flow = flow_of(totals);

	cell_amount(table, flow.out / seconds);
	cell_amount(table, flow.in / seconds);
	cell_amount(table, flow.operations / seconds);
}

void cells_troubles(struct table *table, const struct account *account,
		    const struct msk_totals *totals, double seconds)
{
	cell_amount(table, (double)totals->errors / seconds);
	cell_amount(table, ((double)totals->sq_stalls + (double)totals->rq_stalls) / seconds);
	if (account_knows_waits(account))
		cell_amount(table, (double)totals->receive_waits / seconds);
	else
		table_cell(table, UNKNOWN);
}

void cell_open(struct table *table, const struct msk_totals *totals)
{
	uint64_t open =
		totals->established > totals->ended ? totals->established - totals->ended : 0;

	table_cell(table, word("%" PRIu64, open).text);
}

static void detail(struct table *table, const char *key, const char *value)
{
	table_detail(table, phrase("%s=%s", key, *value ? value : "-").text);
}

static struct word figure(const struct account *account, uint64_t count, const char *unit)
{
	if (account->seconds)
		return word("%s%s/s", amount_word((double)count / account->seconds).text, unit);
	return word("%" PRIu64 "%s", count, unit);
}

static void details_of_account(struct table *table, const struct account *account)
{
	const struct msk_totals *totals = account->seconds ? &account->growth : &account->totals;

	table_detail(table, NULL);
	for (const struct counter *kind = traffic_kinds; kind->name; kind++) {
		struct msk_traffic traffic = traffic_of(totals, kind);
		struct word both = word("%s,%s", figure(account, traffic.operations, "").text,
					figure(account, traffic.bytes, "B").text);

		detail(table, kind->name, account_knows(account, kind) ? both.text : UNKNOWN);
	}
	table_detail(table, NULL);
	for (const struct counter *kind = event_kinds; kind->name; kind++) {
		struct word count = figure(account, events_of(totals, kind), "");

		detail(table, kind->name, account_knows(account, kind) ? count.text : UNKNOWN);
	}
	detail(table, "registered_bytes", word("%" PRIu64, account->totals.registered_bytes).text);
	table_detail(table, NULL);
}

void details_of_process(struct table *table, const struct process *process)
{
	const struct admin_process *is = &process->report.process;

	detail(table, "name", ESCAPED(is->name));
	detail(table, "socket", process_socket_name(process));
	detail(table, "version", version_word(is->version).text);
	detail(table, "recordings", word("%u", is->recordings).text);
	details_of_account(table, &process->report.account);
}

void details_of_transport(struct table *table, const struct transport *transport)
{
	const struct admin_transport *is = &transport->is;

	if (table->stage != TABLE_PRINTING)
		return;
	detail(table, "role", role_name(is->role));
	if (is->listener)
		detail(table, "listener", word("%" PRIu64, is->listener).text);
	detail(table, "local", address_word(&is->local).text);
	detail(table, "age", time_word(is->age_ms).text);
	detail(table, "providers", providers_word(is->providers).text);
	detail(table, "device", ESCAPED(is->device));
	detail(table, "worker", word("%u", is->worker).text);
	detail(table, "callbacks_due", is->flags & ADMIN_CALLBACKS_DUE ? "yes" : "no");
	details_of_account(table, &transport->account);
}
