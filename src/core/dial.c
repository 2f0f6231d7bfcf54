/* SPDX-License-Identifier: MIT */
/*
 * The addresses are tried one at a time, so that no server gets two requests. Each has an equal
 * share of the time that is left. An address is left when it fails, or when it has been silent for
 * its share. But a server's program may take all of the time to answer, and its answer is final.
 * The provider tells the two kinds of silence apart with a scout, halfway through the share.
 *
 * Providers are tried one at a time too, each with all the addresses. One that has a successor is
 * in a hurry: its addresses share MSK_OPT_FALLBACK_MS, for both steps together. But it keeps the
 * client, and gets all of the time, once the server's program may have seen a request.
 */
#include <stdlib.h>

#include "attempts.h"
#include "dial.h"
#include "handover.h"
#include "lineup.h"

/* However many addresses wait, one gets the time for a round trip, or half of what is left. */
#define LEAST_SHARE (LEAST_FALLBACK_MS * MSEC / 2)

static uint64_t time_left(const struct conn *conn)
{
	return time_until(conn->dial.deadline);
}

/* What "auto" adds for a loopback address must take no time from a name's other addresses. */
static bool in_a_hurry(struct conn *conn)
{
	const struct candidate *next = lineup_next(conn);

	return next && !conn->lineup.for_loopback && !conn->link.reached &&
	       !handover_obstacle(conn, next);
}

/*
 * Return the time that a provider in a hurry has left. Resolving leaves some for finalizing, and a
 * little is kept back, so that starting and leaving the provider fit into the limit too.
 */
static uint64_t patience_left(const struct conn *conn)
{
	const struct dial *dial = &conn->dial;
	uint64_t all = (uint64_t)conn->link.options.fallback_ms * MSEC * 31 / 32;
	uint64_t elsewhere = conn->phase == PHASE_RESOLVING ? LEAST_SHARE : dial->spent;
	uint64_t patience = all - min(elsewhere, all - LEAST_SHARE);

	return time_until(dial->began + min(patience, link_timeout_ns(&conn->link) / 2));
}

/* With less than a round trip, a scout could not show that a request has arrived. */
static bool has_time_for_address(struct conn *conn)
{
	return in_a_hurry(conn) ? patience_left(conn) >= LEAST_SHARE / 2 : time_left(conn) > 0;
}

/* Forget all that the provider has reported about the address that is being left. */
static void clear_failure(struct conn *conn)
{
	struct link *link = &conn->link;

	free(link->peer_data);
	link->peer_data = NULL;
	link->peer_data_size = 0;
	conn_lock(conn);
	/* A link that is between two providers stays broken; see handover.c. */
	link->broken = conn->phase == PHASE_HANDSHAKE && link->provider != link->domain->provider;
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
	bool hurry = in_a_hurry(conn);
	uint64_t left = hurry ? patience_left(conn) : time_left(conn);
	unsigned int due = (unsigned int)attempts_due(conn->attempts);
	struct dial *dial = &conn->dial;

	conn->link.failed_step = NULL;
	dial->share = max(left / due, min(LEAST_SHARE, hurry ? left : left / 2));
	timer_start(&conn->engine->cm, &dial->timer, dial->share / 2, half_share_expired);
}

/* Finalizing is too late to go on to a provider that cannot take the regions over. */
static bool needs_proof(struct conn *conn)
{
	const struct candidate *next = lineup_next(conn);

	return conn->phase == PHASE_RESOLVING && next && !next->provider->ops.reg_with_key;
}

static int resolve_current(struct conn *conn)
{
	struct link *link = &conn->link;
	int family = link->wanted_src.ss_family;

	link->dst = conn->attempts->current->addr;
	log_label_set_peer(&conn->label, &link->dst);
	link->wants_proof = needs_proof(conn);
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

static void begin_step(struct conn *conn)
{
	conn->dial.began = now_ns();
	conn->dial.deadline = conn->dial.began + link_timeout_ns(&conn->link);
}

int dial_resolve(struct conn *conn)
{
	conn->link.several_addresses = conn->attempts->count > 1;
	begin_step(conn);
	return resolve_current(conn);
}

int dial_resolved(struct conn *conn, int err)
{
	conn->dial.spent = now_ns() - conn->dial.began;
	conn->dial.address_fixed = err;
	if (!err)
		dial_stop(conn);
	return err;
}

int dial_connect(struct conn *conn)
{
	begin_step(conn);
	start_share(conn);
	return connect_current(conn);
}

/* The application has had the domain since resolving ended, and may have used it unseen. */
int dial_again(struct conn *conn)
{
	struct link *link = &conn->link;
	int err = link->provider == link->domain->provider ? 0 : handover_finish(conn);

	if (err)
		return err;
	if (link->device != link->domain->device)
		return link_blame(link, "skipped, as it needs another device than the domain's",
				  ENODEV);
	/* Resolving may have taken so long that the moment for the scout has passed. */
	if (in_a_hurry(conn)) {
		if (!has_time_for_address(conn))
			return ETIMEDOUT;
		start_share(conn);
	}
	return link->provider->ops.open(link) ?: connect_current(conn);
}

static void log_move(struct conn *conn, const struct attempt *from)
{
	char text[ADDRESS_TEXT_SIZE], cause[CAUSE_SIZE];

	attempt_cause(cause, from->err, from->step);
	link_log(&conn->link, MSK_DEBUG_EVENT, "going on to another address after %s: %s",
		 address_text(&from->addr, text), cause);
}

/* Returns 0 if there is another address to try, or else the error that sums the provider up. */
static int next_address(struct conn *conn, int err)
{
	struct attempts *attempts = conn->attempts;
	const struct attempt *failed = attempts->current;

	attempts_note(attempts, err, conn->link.failed_step);
	if (attempts->count == 1 || !conn->dial.deadline || conn->dial.address_fixed ||
	    !retreat(conn, false))
		return err;
	if (!has_time_for_address(conn) || !attempts_next(attempts)) {
		failed = attempts_conclude(attempts);
		return link_blame(&conn->link, failed->step, failed->err);
	}
	log_move(conn, failed);
	return 0;
}

/* Returns 0 if there is another provider to try, or else @err. */
static int next_provider(struct conn *conn, int err)
{
	struct candidate *next = lineup_next(conn);

	if (!next || !time_left(conn) || conn->link.reached)
		return err;
	next->obstacle = handover_obstacle(conn, next);
	if (next->obstacle || !retreat(conn, false))
		return err;
	lineup_note_failure(conn, err);
	lineup_count_fallback(conn, conn->lineup.current, next);
	handover_begin(conn, next);
	conn->dial.began = now_ns();
	conn->dial.address_fixed = false;
	return 0;
}

int dial_recover(struct conn *conn, int err)
{
	for (; err; err = resolve_current(conn)) {
		err = next_address(conn, err);
		if (err && next_provider(conn, err))
			return err;
	}
	return 0;
}

void dial_stop(struct conn *conn)
{
	timer_stop(&conn->dial.timer);
	conn->dial.deadline = 0;
}
