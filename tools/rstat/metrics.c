/* SPDX-License-Identifier: MIT */
/*
 * A survey as metrics for Prometheus. No label comes from a connection or a peer, so a process has
 * a bounded number of series. rstat(1) states the bound.
 */
#include "views.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MAX_LISTENERS 16

/* What a series is about: a process, or one of its listeners. */
struct subject {
	const struct process *process;
	const struct transport *listener;
	const struct account *account;
};

struct family {
	const char *name, *help;
	void (*put)(struct family *family, const struct subject *subject);
	const struct counter *kind;
	bool of_listeners, begun;
};

static void put_label(const char *key, const char *value)
{
	printf(",%s=\"", key);
	for (; *value; value++)
		printf(*value == '"' || *value == '\\' ? "\\%c" : "%c", *value);
	putchar('"');
}

/* The socket's name tells apart processes that have the same ID in different namespaces. */
static void begin_series(struct family *family, const struct subject *subject)
{
	struct word name =
		word("vahana_%s%s", family->of_listeners ? "listener_" : "", family->name);

	if (!family->begun)
		printf("# HELP %s %s%s.\n# TYPE %s %s\n", name.text, family->help,
		       family->of_listeners ? ", by listener" : "", name.text,
		       strstr(name.text, "_total") ? "counter" : "gauge");
	family->begun = true;
	printf("%s{pid=\"%d\"", name.text, subject->process->socket.pid);
	put_label("socket", process_socket_name(subject->process));
	if (subject->account)
		put_label("name", ESCAPED(subject->process->report.process.name));
	if (subject->listener) {
		put_label("listener", word("%" PRIu64, subject->listener->is.serial).text);
		put_label("address", address_word(&subject->listener->is.local).text);
	}
}

static void end_series(uint64_t value)
{
	printf("} %" PRIu64 "\n", value);
}

static void put_number(struct family *family, const struct subject *subject, uint64_t value)
{
	begin_series(family, subject);
	end_series(value);
}

static void put_seconds(struct family *family, const struct subject *subject, uint64_t ms)
{
	begin_series(family, subject);
	printf("} %" PRIu64 ".%03" PRIu64 "\n", ms / 1000, ms % 1000);
}

static void put_traffic(struct family *family, const struct subject *subject, bool bytes)
{
	for (const struct counter *kind = traffic_kinds; kind->name; kind++) {
		struct msk_traffic traffic = traffic_of(&subject->account->totals, kind);

		if (!account_knows(subject->account, kind))
			continue;
		begin_series(family, subject);
		put_label("kind", kind->name);
		end_series(bytes ? traffic.bytes : traffic.operations);
	}
}

static void put_operations(struct family *family, const struct subject *subject)
{
	put_traffic(family, subject, false);
}

static void put_bytes(struct family *family, const struct subject *subject)
{
	put_traffic(family, subject, true);
}

static void put_events(struct family *family, const struct subject *subject)
{
	if (account_knows(subject->account, family->kind))
		put_number(family, subject, events_of(&subject->account->totals, family->kind));
}

static void put_info(struct family *family, const struct subject *subject)
{
	begin_series(family, subject);
	put_label("version", version_word(subject->process->report.process.version).text);
	end_series(1);
}

static void put_age(struct family *family, const struct subject *subject)
{
	put_seconds(family, subject, subject->process->report.process.age_ms);
}

static void put_recordings(struct family *family, const struct subject *subject)
{
	put_number(family, subject, subject->process->report.process.recordings);
}

static void put_registered(struct family *family, const struct subject *subject)
{
	put_number(family, subject, subject->account->totals.registered_bytes);
}

static void put_backlog(struct family *family, const struct subject *subject)
{
	put_number(family, subject, subject->listener->is.backlog_used);
}

#define STATES (ADMIN_CLOSED + 1)
#define PATHS (MSK_PATH_SHM + 2)

/* What a process's transports are doing now. */
struct census {
	uint64_t listeners, pending_ms, waiting, waiting_ms, due;
	/* Unknown states are counted at 0, and unknown paths at the end. */
	uint64_t connections[STATES][PATHS];
};

static struct census census_of(const struct subject *subject)
{
	const struct report *report = &subject->process->report;
	struct census census = { 0 };

	for (size_t i = 0; i < report->transport_count; i++) {
		const struct admin_transport *is = &report->transports[i].is;
		uint32_t state = is->state > ADMIN_LISTENING && is->state < STATES ? is->state : 0;

		if (is->role == ADMIN_LISTENER) {
			census.listeners++;
			continue;
		}
		census.connections[state][MIN(is->path, PATHS - 1)]++;
		census.due += !!(is->flags & ADMIN_CALLBACKS_DUE);
		if (is->flags & ADMIN_PENDING)
			census.pending_ms = MAX(census.pending_ms, is->pending_ms);
		if (is->flags & ADMIN_WAITING) {
			census.waiting++;
			census.waiting_ms = MAX(census.waiting_ms, is->waiting_ms);
		}
	}
	return census;
}

static void put_listeners(struct family *family, const struct subject *subject)
{
	put_number(family, subject, census_of(subject).listeners);
}

/* A known pair is there even at 0, so that a graph falls to 0 and does not break off. */
static void put_connections(struct family *family, const struct subject *subject)
{
	struct census census = census_of(subject);

	for (uint32_t state = 0; state < STATES; state++)
		for (uint32_t path = 0; path < PATHS; path++) {
			bool known = state > ADMIN_LISTENING && path < PATHS - 1;

			if (!known && !census.connections[state][path])
				continue;
			begin_series(family, subject);
			put_label("state", state_name(state));
			put_label("path", path_name(path));
			end_series(census.connections[state][path]);
		}
}

static void put_pending(struct family *family, const struct subject *subject)
{
	put_seconds(family, subject, census_of(subject).pending_ms);
}

static void put_due(struct family *family, const struct subject *subject)
{
	put_number(family, subject, census_of(subject).due);
}

static void put_waiting(struct family *family, const struct subject *subject)
{
	if (account_knows_waits(subject->account))
		put_number(family, subject, census_of(subject).waiting);
}

static void put_longest_wait(struct family *family, const struct subject *subject)
{
	if (account_knows_waits(subject->account))
		put_seconds(family, subject, census_of(subject).waiting_ms);
}

static void visit_listeners(struct family *family, const struct process *process)
{
	size_t count = 0;

	for (size_t i = 0; i < process->report.transport_count && count < MAX_LISTENERS; i++) {
		const struct transport *listener = &process->report.transports[i];

		if (listener->is.role != ADMIN_LISTENER)
			continue;
		family->put(family, &(struct subject){ process, listener, &listener->account });
		count++;
	}
}

static void show_family(const struct survey *survey, struct family family, bool of_listeners)
{
	family.of_listeners = of_listeners;
	for (size_t i = 0; i < survey->count; i++) {
		const struct process *process = &survey->processes[i];

		if (of_listeners)
			visit_listeners(&family, process);
		else if (!process->err)
			family.put(&family,
				   &(struct subject){ process, NULL, &process->report.account });
	}
}

#define FAMILY(name_, put_, help_) \
	((struct family){ .name = (name_), .put = (put_), .help = (help_) })

static void show_counters(const struct survey *survey, bool of_listeners)
{
	show_family(survey,
		    FAMILY("operations_total", put_operations, "Operations that have succeeded"),
		    of_listeners);
	show_family(
		survey,
		FAMILY("transferred_bytes_total", put_bytes, "Bytes that operations have moved"),
		of_listeners);
	for (const struct counter *kind = event_kinds; kind->name; kind++) {
		struct family family = FAMILY(kind->metric, put_events, kind->help);

		family.kind = kind;
		show_family(survey, family, of_listeners);
	}
}

static void show_gauges(const struct survey *survey, bool with_connections)
{
	const struct family of_process[] = {
		FAMILY("library_info", put_info, "The version of the process's library"),
		FAMILY("age_seconds", put_age, "Time since the process first listened or connected"),
		FAMILY("recordings", put_recordings, "Recordings that are under way"),
		FAMILY("registered_bytes", put_registered, "Memory that the library has registered"),
		FAMILY("listeners", put_listeners, "Listeners, with or without series of their own"),
		{ 0 },
	}, of_connections[] = {
		FAMILY("connections", put_connections, "Connections by state and path"),
		FAMILY("oldest_pending_seconds", put_pending, "Age of the oldest pending operation"),
		FAMILY("waiting_messages", put_waiting, "Connections where a message waits for a receive"),
		FAMILY("longest_wait_seconds", put_longest_wait, "Age of the oldest waiting message"),
		FAMILY("callbacks_due", put_due, "Connections whose callbacks run or are due"),
		{ 0 },
	};

	for (const struct family *family = of_process; family->name; family++)
		show_family(survey, *family, false);
	for (const struct family *family = of_connections; with_connections && family->name;
	     family++)
		show_family(survey, *family, false);
}

void show_metrics(const struct survey *survey, const struct options *options)
{
	struct family up = FAMILY("up", NULL, "Whether the process has answered");

	/* This has no name among its labels, because only an answer tells the name. */
	for (size_t i = 0; i < survey->count; i++)
		put_number(&up, &(struct subject){ .process = &survey->processes[i] },
			   !survey->processes[i].err);
	show_gauges(survey, !options->summary);
	show_counters(survey, false);
	show_counters(survey, true);
	show_family(survey, FAMILY("backlog", put_backlog, "Requests that await accepting"), true);
	puts("# EOF");
}
