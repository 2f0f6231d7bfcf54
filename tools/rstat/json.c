/* SPDX-License-Identifier: MIT */
/* A survey as one line of JSON. rstat(1) lists the keys, which scripts rely on. */
#include "common/output.h"
#include "views.h"

#include <stdio.h>
#include <time.h>

static void put_text(struct output *out, const char *key, const char *text)
{
	output_string(out, key, key, text);
}

static void put_null(struct output *out, const char *key)
{
	output_literal(out, key, "null");
}

static void put_flag(struct output *out, const char *key, bool value)
{
	output_literal(out, key, value ? "true" : "false");
}

static void put_number_if(struct output *out, const char *key, bool known, uint64_t value)
{
	if (known)
		output_number(out, key, value);
	else
		put_null(out, key);
}

/* With @seconds it is a rate, and without them an exact count. */
static void put_count(struct output *out, const char *key, bool known, uint64_t count,
		      double seconds)
{
	if (known && seconds)
		output_literal(out, key, word("%.3f", (double)count / seconds).text);
	else
		put_number_if(out, key, known, count);
}

static void put_counters(struct output *out, const struct account *account,
			 const struct msk_totals *totals, double seconds)
{
	for (const struct counter *kind = traffic_kinds; kind->name; kind++) {
		struct msk_traffic traffic = traffic_of(totals, kind);
		bool known = account_knows(account, kind);

		output_open_record(out, kind->name);
		put_count(out, "operations", known, traffic.operations, seconds);
		put_count(out, "bytes", known, traffic.bytes, seconds);
		output_close_record(out);
	}
	for (const struct counter *kind = event_kinds; kind->name; kind++)
		put_count(out, kind->name, account_knows(account, kind), events_of(totals, kind),
			  seconds);
}

static void put_account(struct output *out, const struct account *account)
{
	output_open_record(out, "totals");
	put_counters(out, account, &account->totals, 0);
	output_number(out, "registered_bytes", account->totals.registered_bytes);
	output_close_record(out);
	if (!account->seconds)
		return;
	output_open_record(out, "rates");
	output_literal(out, "seconds", word("%.6f", account->seconds).text);
	put_counters(out, account, &account->growth, account->seconds);
	output_close_record(out);
}

static void put_queues(struct output *out, const struct admin_transport *is)
{
	output_number(out, "sq_used", is->sq_used);
	output_number(out, "sq_depth", is->sq_depth);
	output_number(out, "rq_used", is->rq_used);
	output_number(out, "rq_depth", is->rq_depth);
	put_flag(out, "rq_shared", is->flags & ADMIN_SHARED_RQ);
	put_number_if(out, "pending_ms", is->flags & ADMIN_PENDING, is->pending_ms);
	if (is->flags & (ADMIN_SEES_WAITS | ADMIN_WAITING))
		put_flag(out, "waiting", is->flags & ADMIN_WAITING);
	else
		put_null(out, "waiting");
	put_number_if(out, "waiting_ms", is->flags & ADMIN_WAITING, is->waiting_ms);
	put_flag(out, "callbacks_due", is->flags & ADMIN_CALLBACKS_DUE);
}

static void put_transport(struct output *out, const struct transport *transport)
{
	const struct admin_transport *is = &transport->is;

	output_open_record(out, NULL);
	output_number(out, "serial", is->serial);
	put_text(out, "state", state_name(is->state));
	put_text(out, "providers", providers_word(is->providers).text);
	put_text(out, "device", ESCAPED(is->device));
	put_text(out, "local", address_word(&is->local).text);
	output_number(out, "age_ms", is->age_ms);
	output_number(out, "worker", is->worker);
	if (is->role == ADMIN_LISTENER) {
		output_number(out, "backlog_used", is->backlog_used);
		output_number(out, "backlog_depth", is->backlog_depth);
	} else {
		put_text(out, "role", role_name(is->role));
		put_number_if(out, "listener", is->listener, is->listener);
		put_text(out, "peer", address_word(&is->peer).text);
		put_text(out, "path", path_name(is->path));
		put_queues(out, is);
	}
	put_account(out, &transport->account);
	output_close_record(out);
}

static void put_transports(struct output *out, const struct report *report, bool listeners)
{
	output_open_list(out, listeners ? "listeners" : "connections");
	for (size_t i = 0; i < report->transport_count; i++)
		if ((report->transports[i].is.role == ADMIN_LISTENER) == listeners)
			put_transport(out, &report->transports[i]);
	output_close_list(out);
}

static void put_end(struct output *out, const struct admin_end *end)
{
	output_open_record(out, NULL);
	output_number(out, "serial", end->serial);
	put_text(out, "role", role_name(end->role));
	put_text(out, "path", path_name(end->path));
	put_text(out, "local", address_word(&end->local).text);
	put_text(out, "peer", address_word(&end->peer).text);
	output_number(out, "ago_ms", end->ago_ms);
	output_number(out, "lasted_ms", end->lasted_ms);
	output_literal(out, "errno", word("%d", end->err).text);
	put_text(out, "reason", ESCAPED(end->sentence));
	output_close_record(out);
}

static void put_report(struct output *out, const struct process *process,
		       const struct options *options)
{
	const struct report *report = &process->report;

	put_text(out, "name", ESCAPED(report->process.name));
	output_number(out, "own_pid", report->process.pid);
	put_text(out, "version", version_word(report->process.version).text);
	output_number(out, "age_ms", report->process.age_ms);
	output_number(out, "recordings", report->process.recordings);
	if (options->interval)
		put_flag(out, "averaged", process->averaged);
	put_account(out, &report->account);
	put_transports(out, report, true);
	if (!options->summary)
		put_transports(out, report, false);
	output_open_list(out, "ends");
	for (size_t i = 0; i < report->end_count; i++)
		put_end(out, &report->ends[i]);
	output_close_list(out);
}

static void put_processes(struct output *out, const struct survey *survey,
			  const struct options *options, bool answered)
{
	output_open_list(out, answered ? "processes" : "unanswered");
	for (size_t i = 0; i < survey->count; i++) {
		const struct process *process = &survey->processes[i];

		if (!process->err != answered)
			continue;
		output_open_record(out, NULL);
		output_number(out, "pid", (uint32_t)process->socket.pid);
		put_text(out, "socket", process_socket_name(process));
		if (answered) {
			put_report(out, process, options);
		} else {
			output_number(out, "errno", (uint64_t)process->err);
			put_text(out, "reason", process_problem(process).text);
		}
		output_close_record(out);
	}
	output_close_list(out);
}

void show_json(const struct survey *survey, const struct options *options)
{
	struct output out = { .json = true, .empty = true };
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	output_open_record(&out, NULL);
	output_number(&out, "time_ms", (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000);
	put_processes(&out, survey, options, true);
	put_processes(&out, survey, options, false);
	output_close_record(&out);
	putchar('\n');
}
