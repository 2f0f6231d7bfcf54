/* SPDX-License-Identifier: MIT */
/* The listing: the transports, then the processes' totals, and then the latest ends. */
#include "cells.h"
#include "views.h"

#include <inttypes.h>
#include <string.h>

#define FEW_ENDS 5

/* clang-format off */
static const struct column transport_columns[] = {
	{ "PID", false, 0 }, { "NAME", true, 2 }, { "ID", false, 0 }, { "STATE", true, 0 },
	{ "PATH", true, 5 }, { "LOCAL", true, 3 }, { "PEER", true, 0 }, { "AGE", false, 4 },
	{ "OUT", false, 0 }, { "IN", false, 0 }, { "OPS", false, 1 },
	{ "SENDQ", false, 0 }, { "RECVQ", false, 0 }, { "PEND", false, 0 }, { "WAIT", false, 0 },
	{ 0 },
};

static const struct column process_columns[] = {
	{ "PID", false, 0 }, { "NAME", true, 0 }, { "AGE", false, 2 },
	{ "OPEN", false, 0 }, { "ENDED", false, 0 }, { "FAILED", false, 0 }, { "REFUSED", false, 4 },
	{ "OUT", false, 0 }, { "IN", false, 0 }, { "OPS", false, 1 },
	{ "ERRORS", false, 0 }, { "STALLS", false, 0 }, { "WAITS", false, 0 }, { "MEMORY", false, 3 },
	{ 0 },
};

static const struct column end_columns[] = {
	{ "PID", false, 0 }, { "NAME", true, 1 }, { "ID", false, 0 }, { "ROLE", true, 2 },
	{ "PEER", true, 0 }, { "LASTED", false, 0 }, { "AGO", false, 0 }, { "REASON", true, 0 },
	{ 0 },
};
/* clang-format on */

static void transport_rows(struct table *table, const struct process *process, bool verbose)
{
	for (size_t i = 0; i < process->report.transport_count; i++) {
		const struct transport *transport = &process->report.transports[i];

		cells_process(table, process);
		cells_transport(table, &transport->is);
		table_cell(table, time_word(transport->is.age_ms).text);
		cells_flow(table, &transport->account.totals, 1);
		cells_queues(table, &transport->is);
		if (verbose)
			details_of_transport(table, transport);
	}
}

static void process_row(struct table *table, const struct process *process, bool verbose)
{
	const struct account *account = &process->report.account;
	const struct msk_totals *totals = &account->totals;

	cells_process(table, process);
	table_cell(table, time_word(process->report.process.age_ms).text);
	cell_open(table, totals);
	table_cell(table, amount_word((double)totals->ended).text);
	table_cell(table, amount_word((double)totals->failed).text);
	table_cell(table, amount_word((double)totals->refused).text);
	cells_flow(table, totals, 1);
	cells_troubles(table, account, totals, 1);
	table_cell(table, amount_word((double)totals->registered_bytes).text);
	if (verbose)
		details_of_process(table, process);
}

static void end_rows(struct table *table, const struct process *process, bool verbose)
{
	size_t count = process->report.end_count;

	for (size_t i = verbose || count < FEW_ENDS ? 0 : count - FEW_ENDS; i < count; i++) {
		const struct admin_end *end = &process->report.ends[i];
		bool listened = end->role == ADMIN_LISTENER;

		cells_process(table, process);
		table_cell(table, word("%" PRIu64, end->serial).text);
		table_cell(table, role_name(end->role));
		table_cell(table, address_word(listened ? &end->local : &end->peer).text);
		table_cell(table, time_word(end->lasted_ms).text);
		table_cell(table, time_word(end->ago_ms).text);
		if (*end->sentence || !end->err)
			table_cell(table, ESCAPED(end->sentence));
		else
			table_cell(table, strerror(end->err));
	}
}

static void show_table(const struct survey *survey, const struct column *columns,
		       void (*rows)(struct table *, const struct process *, bool), bool verbose)
{
	struct table table = { .columns = columns };

	while (table_pass(&table))
		for (size_t i = 0; i < survey->count; i++)
			if (!survey->processes[i].err)
				rows(&table, &survey->processes[i], verbose);
}

void show_listing(const struct survey *survey, const struct options *options)
{
	bool answers = false, transports = false, ends = false, verbose = options->verbosity;

	for (size_t i = 0; i < survey->count; i++) {
		answers |= !survey->processes[i].err;
		transports |= survey->processes[i].report.transport_count > 0;
		ends |= survey->processes[i].report.end_count > 0;
	}
	page_begin(false, 0);
	if (transports) {
		show_table(survey, transport_columns, transport_rows, verbose);
		page_line("");
	}
	if (answers) {
		page_line("Totals:");
		show_table(survey, process_columns, process_row, verbose);
	}
	if (ends) {
		page_line("\nLatest ends:");
		show_table(survey, end_columns, end_rows, verbose);
	}
}
