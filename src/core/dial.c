/* SPDX-License-Identifier: MIT */
/*
 * The addresses are tried one at a time, so that no server gets two requests. Each has an equal
 * share of the time that is left. An address is left when it fails, or when it has been silent for
 * its share. But a server's program may take all of the time to answer, and its answer is final.
 * The provider tells the two kinds of silence apart with a scout, halfway through the share.
 */
#include <stdlib.h>

#include "attempts.h"
#include "dial.h"

/* However many addresses wait, one gets the time for a round trip, or half of what is left. */
#define LEAST_SHARE (100 * MSEC)

static uint64_t time_left(const struct conn *conn)
{
	uint64_t now = now_ns();

	return conn->dial.deadline > now ? conn->dial.deadline - now : 0;
}

/* Forget all that the provider has reported about the address that is being left. */
static void clear_failure(struct conn *conn)
{
	struct link *link = &conn->link;

	free(link->peer_data);
	link->peer_data = NULL;
	link->peer_data_size = 0;
	conn_lock(conn);
	link->broken = false;
	conn->reason = 0;
	conn_unlock(conn);
}

/* Returns false if the client has to stay with its current address. */
static bool retreat(struct conn *conn, bool silent)
{
	struct link *link = &conn->link;

	if (!link->priv)
		return true;
	if (!link->provider->ops.retreat(link, silent))
		return false;
	clear_failure(conn);
	return true;
}

static void share_expired_may_release(struct timer *timer)
{
	struct conn *conn = container_of(timer, struct conn, dial.timer);
	uint64_t left = time_left(conn);

	if (left && !retreat(conn, true)) {
		timer_start(&conn->engine->cm, timer, left, share_expired_may_release);
		return;
	}
	conn->attempts->current->silent = true;
	link_abort_and_release(&conn->link, ETIMEDOUT);
}

/* The scout has its half of the share even if this timer runs late. */
static void half_share_expired(struct timer *timer)
{
	struct conn *conn = container_of(timer, struct conn, dial.timer);

	conn->link.provider->ops.scout(&conn->link);
	timer_start(&conn->engine->cm, timer, min(conn->dial.share / 2, time_left(conn)),
		    share_expired_may_release);
}

static void start_share(struct conn *conn)
{
	uint64_t left = time_left(conn);
	unsigned int due = (unsigned int)attempts_due(conn->attempts);
	struct dial *dial = &conn->dial;

	conn->link.failed_step = NULL;
	dial->share = max(left / due, min(LEAST_SHARE, left / 2));
	if (due > 1)
		timer_start(&conn->engine->cm, &dial->timer, dial->share / 2, half_share_expired);
	else
		timer_start(&conn->engine->cm, &dial->timer, left, share_expired_may_release);
}

static int resolve_current(struct conn *conn)
{
	struct link *link = &conn->link;
	int family = link->wanted_src.ss_family;

	link->dst = conn->attempts->current->addr;
	start_share(conn);
	if (family != AF_UNSPEC && family != link->dst.sa.sa_family)
		return link_blame(link, "the source address is of another IP version",
				  EAFNOSUPPORT);
	return link->provider->ops.resolve(link);
}

static int connect_current(struct conn *conn)
{
	conn->attempts->current->called = true;
	return conn->link.provider->ops.connect(&conn->link);
}

int dial_resolve(struct conn *conn)
{
	conn->link.several_addresses = conn->attempts->count > 1;
	conn->dial.deadline = now_ns() + link_timeout_ns(&conn->link);
	return resolve_current(conn);
}

int dial_connect(struct conn *conn)
{
	conn->dial.deadline = now_ns() + link_timeout_ns(&conn->link);
	start_share(conn);
	return connect_current(conn);
}

/* The application has had the domain since resolving ended, and may have used it unseen. */
int dial_again(struct conn *conn)
{
	struct link *link = &conn->link;

	if (link->device != link->domain->device)
		return link_blame(link, "skipped, as it needs another device than the domain's",
				  ENODEV);
	return link->provider->ops.open(link) ?: connect_current(conn);
}

static void log_move(struct conn *conn, const struct attempt *from)
{
	char text[ADDRESS_TEXT_SIZE], cause[CAUSE_SIZE];

	attempt_cause(cause, from->err, from->step);
	link_log(&conn->link, MSK_DEBUG_EVENT, "going on to another address after %s: %s",
		 address_text(&from->addr, text), cause);
}

int dial_recover(struct conn *conn, int err)
{
	struct attempts *attempts = conn->attempts;

	for (; err; err = resolve_current(conn)) {
		const struct attempt *failed = attempts->current;

		attempts_note(attempts, err, conn->link.failed_step);
		if (attempts->count == 1 || !conn->dial.deadline || !retreat(conn, false))
			return err;
		if (!time_left(conn) || !attempts_next(attempts)) {
			failed = attempts_conclude(attempts);
			return link_blame(&conn->link, failed->step, failed->err);
		}
		log_move(conn, failed);
	}
	return 0;
}

void dial_stop(struct conn *conn)
{
	timer_stop(&conn->dial.timer);
	conn->dial.deadline = 0;
}
