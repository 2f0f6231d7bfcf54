/* SPDX-License-Identifier: MIT */
/* Registered memory. */
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "conn.h"
#include "domain.h"
#include "engine.h"
#include "shared.h"

static int compare_regions(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void *registration_failed(struct conn *conn, size_t size, int err)
{
	struct rlimit limit;

	/* The kernel answers a limit of 0 with EPERM. */
	if ((err == ENOMEM || err == EPERM) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		conn_log(conn, MSK_DEBUG_EVENT,
			 "cannot register %zu bytes: the memlock limit (ulimit -l) is %ju KiB",
			 size, (uintmax_t)limit.rlim_cur / 1024);
	else
		conn_log(conn, MSK_DEBUG_EVENT, "cannot register %zu bytes: %s", size,
			 strerror(err));
	return null_with_errno(err);
}

static bool valid_region(const void *addr, size_t size, int access)
{
	if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return false;
	return (addr || (access & IBV_ACCESS_ON_DEMAND)) && size &&
	       size <= UINTPTR_MAX - (uintptr_t)addr;
}

PUBLIC struct ibv_mr *msk_reg_mr(msk_trans_t *trans, void *memaddr, size_t size, int access)
{
	struct conn *conn = conn_of(trans);
	struct domain *domain = trans ? conn->domain : NULL;
	struct ibv_mr *mr;
	bool listed;

	if (!domain || !valid_region(memaddr, size, access))
		return null_with_errno(EINVAL);
	mr = conn->provider->reg(domain, memaddr, size, access);
	if (!mr)
		return registration_failed(conn, size, last_error());

	loop_lock(&conn->engine->cm);
	listed = tsearch(mr, &domain->regions, compare_regions);
	loop_unlock(&conn->engine->cm);
	if (!listed) {
		conn->provider->dereg(domain, mr);
		return null_with_errno(ENOMEM);
	}
	engine_get(conn->engine);
	return mr;
}

void conn_join_senders(struct conn *conn)
{
	conn->is_sender = true;
	lock(&conn->domain->senders_lock);
	list_append(&conn->domain->senders, &conn->sender_node);
	unlock(&conn->domain->senders_lock);
}

void conn_leave_senders(struct conn *conn)
{
	lock(&conn->domain->senders_lock);
	list_remove(&conn->sender_node);
	unlock(&conn->domain->senders_lock);
}

/* cm. Take the next of @senders, and list it again unless it is idle. */
static struct conn *review_sender(struct list *senders)
{
	struct conn *conn = list_pop(senders, struct conn, sender_node);

	lock(&conn->lock);
	conn->is_sender = false;
	if (conn->sends_out)
		conn_join_senders(conn);
	unlock(&conn->lock);
	return conn;
}

/*
 * cm. Push along every connection with a send from @mr, and end those that have been kept waiting
 * too long. This thread does the polling itself, since their workers may be in a callback that
 * waits for it.
 */
static bool advance_senders(struct domain *domain, const struct ibv_mr *mr,
			    struct progress *progress)
{
	uint64_t odometer = 0, stalled_for = progress->stalled_for;
	struct list senders;
	bool waiting = false;

	lock(&domain->senders_lock);
	list_take(&senders, &domain->senders);
	unlock(&domain->senders_lock);
	while (!list_empty(&senders)) {
		struct conn *conn = review_sender(&senders);

		if (!conn_sends_ahead(conn, mr))
			continue;
		loop_lock(&conn->worker->loop);
		if (stalled_for >= conn_linger(conn))
			conn_give_up(conn);
		else
			odometer += conn_advance(conn, mr);
		loop_unlock(&conn->worker->loop);
		waiting |= conn_sends_ahead(conn, mr) > 0;
	}
	progress_note(progress, odometer);
	return waiting;
}

/* cm, dropped while it sleeps. No completion wakes this thread, so it looks every so often. */
static void drain_region(struct domain *domain, const struct ibv_mr *mr)
{
	struct progress progress = { 0 };
	uint64_t pause = 50 * USEC;

	while (advance_senders(domain, mr, &progress)) {
		struct timespec nap = to_timespec(pause);

		loop_unlock(&domain->engine->cm);
		nanosleep(&nap, NULL);
		pause = min(2 * pause, MSEC);
		loop_lock(&domain->engine->cm);
	}
}

PUBLIC int msk_dereg_mr(struct ibv_mr *mr)
{
	struct domain *domain;
	struct engine *engine;
	bool ours;
	int err;

	if (!mr)
		return EINVAL;
	domain = domain_get_by_region(mr);
	/* One from ibv_reg_mr() holds no reference, and may outlive its domain. */
	if (!domain)
		return verbs_provider.dereg(NULL, mr);
	engine = domain->engine;

	worker_before_blocking();
	loop_lock(&engine->cm);
	drain_region(domain, mr);
	if (domain->shared)
		shared_revoke(domain->shared, mr);
	ours = tdelete(mr, &domain->regions, compare_regions);
	loop_unlock(&engine->cm);

	err = engine->provider->dereg(domain, mr);
	if (ours)
		engine_put(engine);
	engine_put(engine);
	return err;
}
