/* SPDX-License-Identifier: MIT */
/* Pairing processes and transports with their earlier selves, to find how their totals grow. */
#include "rates.h"

#include <stdlib.h>
#include <string.h>

/* A report's time and its process's age are not read at the same instant, nor equally finely. */
#define START_SLACK_MS 100

static const struct msk_totals nothing;

static int compare_sockets(const void *a, const void *b)
{
	return strverscmp(process_socket_name(a), process_socket_name(b));
}

const struct process *rates_predecessor(const struct survey *survey, const struct process *process)
{
	if (!survey->count)
		return NULL;
	return bsearch(process, survey->processes, survey->count, sizeof(*process),
		       compare_sockets);
}

static double start_ms(const struct admin_process *process)
{
	return (double)process->time_ns / 1e6 - (double)process->age_ms;
}

/* A new process may have an old one's ID and socket name, but it has started later. */
static bool is_same(const struct process *now, const struct process *before)
{
	const struct admin_process *late = &now->report.process, *early = &before->report.process;

	return !before->err && now->socket.pid == before->socket.pid &&
	       late->time_ns > early->time_ns && start_ms(late) - start_ms(early) < START_SLACK_MS;
}

static void average(struct report *report)
{
	account_compare(&report->account, &nothing, (double)report->process.age_ms / 1e3);
	for (size_t i = 0; i < report->transport_count; i++) {
		struct transport *transport = &report->transports[i];

		account_compare(&transport->account, &nothing, (double)transport->is.age_ms / 1e3);
	}
}

/* A transport that is new has done everything since the earlier report. */
static bool compare(struct report *now, const struct report *before)
{
	double seconds = (double)(now->process.time_ns - before->process.time_ns) / 1e9;
	size_t old = 0;

	for (size_t i = 0; i < now->transport_count; i++) {
		struct transport *transport = &now->transports[i];
		const struct msk_totals *earlier = &nothing;

		for (; old < before->transport_count &&
		       before->transports[old].is.serial <= transport->is.serial;
		     old++)
			if (before->transports[old].is.serial == transport->is.serial)
				earlier = &before->transports[old].account.totals;
		if (!account_compare(&transport->account, earlier, seconds))
			return false;
	}
	return account_compare(&now->account, &before->account.totals, seconds);
}

void rates_compute(struct survey *now, const struct survey *before)
{
	for (size_t i = 0; i < now->count; i++) {
		struct process *process = &now->processes[i];
		const struct process *earlier = rates_predecessor(before, process);

		process->averaged = !earlier || !is_same(process, earlier) ||
				    !compare(&process->report, &earlier->report);
		if (process->averaged)
			average(&process->report);
	}
}
