/* SPDX-License-Identifier: MIT */
/* One round of rates: the processes, and then their transports, each with the busiest first. */
#include "cells.h"
#include "views.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

/* clang-format off */
static const struct column process_columns[] = {
	{ "PID", false, 0 }, { "NAME", true, 0 }, { "OVER", false, 0 },
	{ "OPEN", false, 0 }, { "NEW/s", false, 2 }, { "FAIL/s", false, 1 },
	{ "OUT/s", false, 0 }, { "IN/s", false, 0 }, { "OPS/s", false, 0 },
	{ "ERR/s", false, 0 }, { "STALL/s", false, 0 }, { "WAIT/s", false, 0 },
	{ 0 },
};

static const struct column transport_columns[] = {
	{ "PID", false, 0 }, { "NAME", true, 2 }, { "ID", false, 0 }, { "STATE", true, 4 },
	{ "PATH", true, 3 }, { "LOCAL", true, 1 }, { "PEER", true, 0 },
	{ "OUT/s", false, 0 }, { "IN/s", false, 0 }, { "OPS/s", false, 5 },
	{ "SENDQ", false, 0 }, { "RECVQ", false, 0 }, { "PEND", false, 0 }, { "WAIT", false, 0 },
	{ 0 },
};
/* clang-format on */

struct row {
	const struct process *process;
	const struct transport *transport; /* NULL in the process's own row */
	double bytes, operations; /* in a second */
	size_t place; /* among equals, so that idle rows stay where they are */
};

static void add_row(struct row *rows, size_t *count, const struct process *process,
		    const struct transport *transport)
{
	const struct account *account = transport ? &transport->account : &process->report.account;
	struct flow flow = flow_of(&account->growth);

	rows[*count] = (struct row){ process, transport, (flow.out + flow.in) / account->seconds,
				     flow.operations / account->seconds, *count };
	++*count;
}

static int busiest_first(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	if (a->bytes != b->bytes)
		return a->bytes > b->bytes ? -1 : 1;
	if (a->operations != b->operations)
		return a->operations > b->operations ? -1 : 1;
	return (a->place > b->place) - (a->place < b->place);
}

static void process_row(struct table *table, const struct process *process, bool verbose)
{
	const struct account *account = &process->report.account;
	const struct msk_totals *growth = &account->growth;
	double seconds = account->seconds;

	cells_process(table, process);
	table_cell(table, process->averaged ? "life" : word("%.2fs", seconds).text);
	cell_open(table, &account->totals);
	table_cell(table, amount_word((double)growth->established / seconds).text);
	table_cell(table,
		   amount_word(((double)growth->failed + (double)growth->refused) / seconds).text);
	cells_flow(table, growth, seconds);
	cells_troubles(table, account, growth, seconds);
	if (verbose)
		details_of_process(table, process);
}

static void transport_row(struct table *table, const struct row *row, bool verbose)
{
	const struct transport *transport = row->transport;

	cells_process(table, row->process);
	cells_transport(table, &transport->is);
	cells_flow(table, &transport->account.growth, transport->account.seconds);
	cells_queues(table, &transport->is);
	if (verbose)
		details_of_transport(table, transport);
}

/* Of the @room lines, the table needs one before it, one for its titles, and one for the rest. */
static void show_rows(struct row *rows, size_t count, size_t room, bool verbose)
{
	size_t shown = MIN(count, MAX(room, 4) - 3);
	struct table table = { 0 };

	if (!count)
		return;
	qsort(rows, count, sizeof(*rows), busiest_first);
	table.columns = rows->transport ? transport_columns : process_columns;
	if (rows->transport)
		page_line("");
	while (table_pass(&table))
		for (size_t i = 0; i < shown; i++)
			if (rows[i].transport)
				transport_row(&table, &rows[i], verbose);
			else
				process_row(&table, rows[i].process, verbose);
	if (shown < count)
		page_line(word("and %zu more", count - shown).text);
}

static void show_heading(size_t processes)
{
	time_t now = time(NULL);
	struct tm local;
	char text[32] = "";

	if (localtime_r(&now, &local))
		strftime(text, sizeof(text), "%F %T", &local);
	page_line(word("%s, %zu process%s", text, processes, processes == 1 ? "" : "es").text);
}

int show_rates(const struct survey *survey, const struct options *options)
{
	size_t most = survey->count, count = 0;
	struct row *rows;

	for (size_t i = 0; i < survey->count; i++)
		most += survey->processes[i].report.transport_count;
	rows = calloc(most + 1, sizeof(*rows));
	if (!rows)
		return tool_perror(ENOMEM, "cannot sort %zu rows", most);
	show_heading(survey->count);
	for (size_t i = 0; i < survey->count; i++)
		if (!survey->processes[i].err)
			add_row(rows, &count, &survey->processes[i], NULL);
	show_rows(rows, count, page_room() / 2, options->verbosity);
	count = 0;
	for (size_t i = 0; i < survey->count; i++) {
		const struct process *process = &survey->processes[i];

		for (size_t j = 0; j < process->report.transport_count; j++)
			add_row(rows, &count, process, &process->report.transports[j]);
	}
	show_rows(rows, count, page_room(), options->verbosity);
	free(rows);
	return 0;
}
