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
	struct msk_totals totals; /* at first only what the roster has counted */
	struct msk_totals traffic; /* a connection's own */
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

static enum admin_state state_of(const struct conn *conn)
{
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

/* Take a row, and fill in what the roster knows. */
static struct row *add_row(struct walk *walk, const struct entry *entry)
{
	struct survey *survey = container_of(walk, struct survey, walk);
	struct row *row = &survey->rows[survey->count++];
	struct admin_transport *out = &row->transport;
	const struct link *link = &entry->conn->link;
	uint64_t waiting_since = entry->ended ? 0 : link->counts.waiting_since;

	*out = (struct admin_transport){
		.serial = entry->serial,
		.listener = entry->listener ? entry->listener->serial : 0,
		.age_ms = ms_since(survey, entry->joined_at),
		.waiting_ms = ms_since(survey, waiting_since),
		.local = entry->local,
		.peer = entry->peer,
		.role = entry_role(entry),
		.state = entry->ended ? ADMIN_CLOSED : 0,
		.flags = (entry->sees_waits ? ADMIN_SEES_WAITS : 0) |
			 (waiting_since ? ADMIN_WAITING : 0),
		.path = entry->established ? link->path : MSK_PATH_NONE,
		.providers = entry->providers,
		.worker = entry->worker,
	};
	snprintf(out->device, sizeof(out->device), "%s", entry->device);
	row->totals = entry->past;
	row->totals.registered_bytes = entry->pd ? entry->pd->registered_bytes : 0;
	return row;
}

static void visit_drops_lock(struct walk *walk, struct entry *entry)
{
	struct row *row = add_row(walk, entry);
	struct admin_transport *out = &row->transport;
	struct conn *conn = entry->conn;

	if (entry_is_listener(entry)) {
		out->state = out->state ?: ADMIN_LISTENING;
		out->backlog_used = (uint32_t)listener_backlog(conn);
		out->backlog_depth = (uint32_t)conn->pub.server;
		return;
	}
	roster_unlock();
	conn_lock(conn);
	out->state = out->state ?: state_of(conn);
	describe_queues(out, conn);
	entry_add_traffic_locked(entry, &row->traffic);
	conn_unlock(conn);
	roster_lock();
}

static void missed(struct walk *walk, struct entry *entry, const struct msk_totals *traffic)
{
	add_row(walk, entry)->traffic = *traffic;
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

		totals_add(&survey->roster.past, &row->traffic);
		if (listener)
			totals_add(&listener->totals, &row->traffic);
		totals_add(&row->totals, &row->traffic);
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
		.providers = survey->roster.providers,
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
	struct survey survey = { .walk = { .visit = visit_drops_lock, .missed = missed } };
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
