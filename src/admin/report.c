/* SPDX-License-Identifier: MIT */
/* A report is first taken from the roster, as rows, and is then laid out with no lock held. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ages.h"
#include "core/listener.h"
#include "core/twin.h"
#include "report.h"
#include "roster.h"

/* The search for the oldest operation passes over this many completed receives at most. */
#define MAX_PASSED_OVER 64

struct row {
	struct admin_transport transport;
	struct msk_totals totals; /* a connection's lack its counts until all has been summed */
	struct msk_totals counts;
};

struct survey {
	struct walk walk;
	uint64_t now;
	struct roster roster; /* as it was at the start, for its totals and its ends */
	struct row *rows;
	size_t count;
};

static uint64_t ms_since(const struct survey *survey, uint64_t then)
{
	return then && survey->now > then ? (survey->now - then) / MSEC : 0;
}

static enum admin_state state_of(const struct entry *entry)
{
	const struct conn *conn = entry->conn;

	if (entry->ended)
		return ADMIN_CLOSED;
	if (entry_is_listener(entry))
		return ADMIN_LISTENING;
	if (conn->phase < PHASE_RUNNING)
		return ADMIN_CONNECTING;
	return conn->reason ? ADMIN_CLOSING : ADMIN_CONNECTED;
}

static const struct request *oldest_operation(const struct link *link)
{
	const struct request *req = link->done.head;

	for (int i = 0; req && i < MAX_PASSED_OVER; i++, req = req->next)
		if (req->op != OP_RECV)
			return req;
	return link->sq.pending.head;
}

static void describe_receives(struct admin_transport *out, const struct queue *rq)
{
	out->rq_used = rq->depth - rq->spare + rq->backlog;
	out->rq_depth = rq->depth;
}

static void describe_queues(struct admin_transport *out, struct conn *conn)
{
	struct link *link = &conn->link;
	const struct request *oldest = oldest_operation(link);

	out->sq_used = conn->sends_out;
	out->sq_depth = link->sq.depth;
	if (link->srq) {
		out->flags |= ADMIN_SHARED_RQ;
		lock(&link->srq->lock);
		describe_receives(out, &link->srq->queue);
		unlock(&link->srq->lock);
	} else {
		describe_receives(out, &link->rq);
	}
	if (oldest) {
		out->flags |= ADMIN_PENDING;
		out->pending_ms = age_ms(oldest);
	}
	if (link->done.head || conn->calling)
		out->flags |= ADMIN_CALLBACKS_DUE;
}

static void describe_connection(struct survey *survey, struct row *row, const struct entry *entry)
{
	struct admin_transport *out = &row->transport;
	const struct link *link = &entry->conn->link;
	uint64_t waiting_since = entry->ended ? 0 : link->counts.waiting_since;

	out->listener = entry->listener ? entry->listener->serial : 0;
	out->path = entry->established ? link->path : MSK_PATH_NONE;
	out->flags =
		(entry->sees_waits ? ADMIN_SEES_WAITS : 0) | (waiting_since ? ADMIN_WAITING : 0);
	out->waiting_ms = ms_since(survey, waiting_since);
	conn_lock(entry->conn);
	out->state = state_of(entry);
	describe_queues(out, entry->conn);
	entry_add_traffic_locked(entry, &row->totals);
	conn_unlock(entry->conn);
	row->counts = entry->past;
}

static void describe_listener(struct row *row, const struct entry *entry)
{
	row->transport.state = state_of(entry);
	row->transport.backlog_used = (uint32_t)listener_backlog(entry->conn);
	row->transport.backlog_depth = (uint32_t)entry->conn->pub.server;
	row->totals = entry->past;
}

static void add_row(struct walk *walk, struct entry *entry)
{
	struct survey *survey = container_of(walk, struct survey, walk);
	struct row *row = &survey->rows[survey->count++];
	struct admin_transport *out = &row->transport;

	out->serial = entry->serial;
	out->age_ms = ms_since(survey, entry->joined_at);
	out->local = entry->local;
	out->peer = entry->peer;
	out->role = entry_role(entry);
	out->providers = entry->providers;
	out->worker = entry->worker;
	snprintf(out->device, sizeof(out->device), "%s", entry->device);
	if (entry_is_listener(entry))
		describe_listener(row, entry);
	else
		describe_connection(survey, row, entry);
	row->totals.registered_bytes = entry->pd ? entry->pd->registered_bytes : 0;
}

static void take_rows(struct survey *survey)
{
	survey->roster = *roster_lock();
	survey->now = now_ns();
	survey->rows = calloc(survey->roster.count + 1, sizeof(*survey->rows));
	if (survey->rows)
		roster_walk_drops_lock(&survey->walk);
	roster_unlock();
}

static int compare_serials(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

_Static_assert(offsetof(struct row, transport.serial) == 0, "a row is compared as its serial");

/* Sort the rows, and add the connections' traffic to their listeners' and to the process's. */
static void sum_up(struct survey *survey)
{
	struct row *rows = survey->rows;

	qsort(rows, survey->count, sizeof(*rows), compare_serials);
	for (struct row *row = rows; row < rows + survey->count; row++) {
		struct row *listener = bsearch(&row->transport.listener, rows, survey->count,
					       sizeof(*rows), compare_serials);

		if (row->transport.role == ADMIN_LISTENER)
			continue;
		totals_add(&survey->roster.past, &row->totals);
		if (listener)
			totals_add(&listener->totals, &row->totals);
		totals_add(&row->totals, &row->counts);
	}
	survey->roster.past.registered_bytes = registration_bytes();
}

#define ITEM_SIZE(body) (sizeof(struct admin_item) + sizeof(struct body))

static char *put_item(char *at, enum admin_item_type type, const void *body, size_t size)
{
	const struct admin_item item = { type, (uint32_t)size };

	return mempcpy(mempcpy(at, &item, sizeof(item)), body, size);
}

static char *put_process(char *at, const struct survey *survey, unsigned int recordings)
{
	struct admin_process process = {
		.time_ns = survey->now,
		.age_ms = ms_since(survey, survey->roster.began_at),
		.pid = (uint32_t)getpid(),
		.version = VAHANA_VERSION,
		.recordings = recordings,
	};

	snprintf(process.name, sizeof(process.name), "%s", program_invocation_short_name);
	at = put_item(at, ADMIN_PROCESS, &process, sizeof(process));
	return put_item(at, ADMIN_TOTALS, &survey->roster.past, sizeof(survey->roster.past));
}

static char *put_rows(char *at, const struct survey *survey, bool listeners_only)
{
	for (const struct row *row = survey->rows; row < survey->rows + survey->count; row++) {
		if (listeners_only && row->transport.role != ADMIN_LISTENER)
			continue;
		at = put_item(at, ADMIN_TRANSPORT, &row->transport, sizeof(row->transport));
		at = put_item(at, ADMIN_TOTALS, &row->totals, sizeof(row->totals));
	}
	return at;
}

static char *put_ends(char *at, struct survey *survey)
{
	uint64_t count = survey->roster.end_count;

	for (uint64_t n = count - min(count, ROSTER_ENDS); n < count; n++) {
		struct roster_end *end = &survey->roster.ends[n % ROSTER_ENDS];

		end->wire.ago_ms = ms_since(survey, end->at);
		at = put_item(at, ADMIN_END, &end->wire, sizeof(end->wire));
	}
	return put_item(at, ADMIN_LAST, "", 0);
}

static size_t largest_size(size_t rows)
{
	return sizeof(struct admin_answer) + ITEM_SIZE(admin_process) + ITEM_SIZE(msk_totals) +
	       rows * (ITEM_SIZE(admin_transport) + ITEM_SIZE(msk_totals)) +
	       ROSTER_ENDS * ITEM_SIZE(admin_end) + sizeof(struct admin_item);
}

void *report_make(const struct admin_request *request, unsigned int recordings, size_t *size)
{
	const struct admin_answer answer = { .magic = ADMIN_MAGIC };
	struct survey survey = { .walk.visit = add_row };
	char *report, *at;

	take_rows(&survey);
	report = survey.rows ? malloc(largest_size(survey.count)) : NULL;
	if (report) {
		sum_up(&survey);
		at = put_process(mempcpy(report, &answer, sizeof(answer)), &survey, recordings);
		at = put_rows(at, &survey, request->flags & ADMIN_TOTALS_ONLY);
		*size = (size_t)(put_ends(at, &survey) - report);
	}
	free(survey.rows);
	return report;
}
