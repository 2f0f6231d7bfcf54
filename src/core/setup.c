/* SPDX-License-Identifier: MIT */
/*
 * Each step of setting up is started under the CM lock and finished by the CM thread. So a worker,
 * or a callback that blocks one, is never in the way. The CM thread runs no user code: where a step
 * ends in a callback, it marks the step as succeeded and schedules the transport's task.
 */
#include <stdlib.h>
#include <string.h>

#include "alarm.h"
#include "attempts.h"
#include "base/cancel.h"
#include "base/error.h"
#include "close.h"
#include "deliver.h"
#include "dial.h"
#include "hooks.h"
#include "keepalive.h"
#include "lineup.h"
#include "placement.h"
#include "probes.h"
#include "setup.h"
#include "shared.h"
#include "source.h"
#include "twin.h"

/* The CM lock guards it. */
struct setup {
	struct conn *conn;
	struct timer timer; /* the deadline of a child's handshake */
	struct cond step_ended;
	void (*on_abort)(struct conn *conn);
	bool finalize_called;
};

/* Until setting up has ended, the task runs its callbacks and holds back any messages. */
static void setup_turn_may_free(struct task *task)
{
	struct conn *conn = conn_of_task(task);

	conn_lock(conn);
	alarm_deliver_drops_lock(conn);
	while (conn->step.succeeded)
		conn_end_step_drops_lock(conn, 0);
	if (conn->phase < PHASE_RUNNING) {
		conn_end_turn_and_unlock(conn, conn->due);
		return;
	}
	task->run = deliver_turn_may_free;
	conn_unlock(conn);
	deliver_turn_may_free(task);
}

int setup_init(struct conn *conn, const struct msk_trans_attr *attr)
{
	conn->setup = calloc(1, sizeof(*conn->setup));
	if (!conn->setup)
		return ENOMEM;
	conn->setup->conn = conn;
	conn->link.wants_privport = attr->privport;
	conn->link.task.run = setup_turn_may_free;
	conn->link.task.run_nested = deliver_nested;
	return 0;
}

void setup_on_abort(struct conn *conn, void (*hook)(struct conn *conn))
{
	conn->setup->on_abort = hook;
}

void setup_expect(struct conn *conn, struct step step)
{
	conn_lock(conn);
	conn->step = step;
	conn_unlock(conn);
}

static void begin_step(struct conn *conn, enum phase phase)
{
	conn_lock(conn);
	conn_set_phase(conn, phase);
	conn_unlock(conn);
}

static void step_succeeded_locked(struct conn *conn, enum phase phase, enum msk_state state)
{
	conn_set_phase(conn, phase);
	conn_set_state(conn, state);
	conn->step.succeeded = conn->step.callback;
	if (conn->step.succeeded)
		link_schedule(&conn->link);
}

void setup_ready(struct conn *conn, enum msk_state state)
{
	conn_lock(conn);
	step_succeeded_locked(conn, PHASE_READY, state);
	conn_unlock(conn);
	cond_broadcast(&conn->setup->step_ended);
}

void setup_abort_and_release(struct conn *conn, bool with_data)
{
	struct setup *setup = conn->setup;

	assert_held(&conn->engine->cm.lock);
	timer_stop(&setup->timer);
	dial_stop(conn);
	if (setup->on_abort)
		setup->on_abort(conn);
	if (!with_data)
		conn->link.local_data_size = 0;
	close_abort_and_release(conn);
	privport_forget(&conn->link);
	cond_broadcast(&setup->step_ended);
}

void setup_end_from_this_side(struct conn *conn, bool destroy)
{
	close_request(conn, destroy);
	if (conn->phase < PHASE_RUNNING)
		setup_abort_and_release(conn, false);
}

/* A list of addresses can make the sentence too long for reason_text, so all of it is kept too. */
static void set_name_reason(struct conn *conn, int err, const char *cause, const char *after)
{
	const struct msk_trans *pub = &conn->pub;
	char from[SOURCE_PHRASE_SIZE], raw[112 + sizeof(from)];
	char before[sizeof(conn->reason_text)];
	size_t length;

	snprintf(raw, sizeof(raw),
		 "cannot %s %.64s port %.16s%s: ", pub->server ? "listen on" : "connect to",
		 pub->node, pub->port, source_phrase(&conn->link, from));
	conn_set_reason(conn, err, "%s%s%s", raw, cause, after);

	log_escape(before, sizeof(before), raw);
	length = strlen(before) + strlen(cause) + strlen(after);
	if (length <= strlen(conn->reason_text))
		return;
	conn->long_reason = malloc(length + 1);
	if (conn->long_reason)
		snprintf(conn->long_reason, length + 1, "%s%s%s", before, cause, after);
}

static void explain_and_release(struct conn *conn, int err, const char *cause)
{
	char peer[ADDRESS_TEXT_SIZE], advice[LINEUP_ADVICE_SIZE];

	lineup_advise(conn, err, advice);
	if (conn->pub.server == MSK_SERVER_CHILD)
		log_label_set_peer(&conn->label, &conn->link.dst);
	conn_lock(conn);
	/* The worker may have given flushed receives as the reason, but those are an effect. */
	conn->reason = 0;
	if (conn->pub.server == MSK_SERVER_CHILD)
		conn_set_reason(conn, err, "cannot accept %s: %s",
				address_text(&conn->link.dst, peer), cause);
	else
		set_name_reason(conn, err, cause, advice);
	conn_unlock(conn);
	setup_abort_and_release(conn, false);
}

static void give_up_and_release(struct conn *conn, int err)
{
	char cause[CAUSE_SIZE], *list = lineup_conclude(conn, &err);

	if (!list && conn->attempts)
		list = attempts_describe(conn->attempts);
	attempt_cause(cause, err, conn->link.failed_step);
	explain_and_release(conn, err, list ?: cause);
	free(list);
}

void setup_fail_and_release(struct link *link, int err)
{
	struct conn *conn = conn_of_link(link);

	if (link->priv && (err == ETIMEDOUT || err == EHOSTUNREACH || err == ENETUNREACH))
		link->provider->ops.diagnose(link);
	if (link_is_client(link))
		err = dial_recover(conn, err);
	if (err)
		give_up_and_release(conn, err);
}

static void step_expired_and_release(struct timer *timer)
{
	setup_fail_and_release(&container_of(timer, struct setup, timer)->conn->link, ETIMEDOUT);
}

static int open_own_pd(struct conn *conn, struct pd **pd)
{
	struct link *link = &conn->link;
	int err = engine_pd(conn->engine, link->provider, link->device, pd);

	if (err == ENOMEM || err == EPERM)
		return link_blame(link, "opening the device (see ulimit -l)", err);
	if (err)
		return link_blame(link, "opening the device", err);
	link->domain = &(*pd)->domain;
	return 0;
}

/* A client on tcp that was given a device's domain keeps it, since it may have regions there. */
int setup_attach_pd(struct conn *conn)
{
	struct link *link = &conn->link;
	struct pd *pd = conn->given_pd;
	int err = twin_suits(pd, link->provider) ? twin_open(pd, link, &link->domain)
						 : open_own_pd(conn, &pd);

	if (err)
		return err;
	conn->pd = pd;
	conn->ibv_pd = pd->domain.pd;
	conn->pub.pd = &pd->domain.pub;
	return 0;
}

/* A client comes here again if its first provider has failed to open the link. */
static int take_worker_and_queues(struct conn *conn)
{
	struct link *link = &conn->link;
	int err = 0;

	placement_take(conn);
	if (!link->sq.slots)
		err = queue_alloc(&link->sq, conn->pub.sq_depth, conn->pub.max_send_sge);
	if (err || link->rq.slots)
		return err;
	if (conn->use_srq)
		return shared_join(conn);
	return queue_alloc(&link->rq, conn->pub.rq_depth, conn->pub.max_recv_sge);
}

int setup_open(struct conn *conn, enum msk_state state)
{
	char src[ADDRESS_TEXT_SIZE], dst[ADDRESS_TEXT_SIZE];
	struct link *link = &conn->link;
	int err = setup_attach_pd(conn) ?: take_worker_and_queues(conn);

	if (err)
		return err;
	err = link->provider->ops.open(link) ?: conn->hooks->opened(conn);
	if (err)
		return err;
	link_log(link, MSK_DEBUG_SETUP, "ready from %s to %s, on worker %d",
		 address_text(&link->src, src), address_text(&link->dst, dst), link->worker->index);
	setup_ready(conn, state);
	return 0;
}

int setup_on_resolved(struct link *link)
{
	struct conn *conn = conn_of_link(link);

	if (conn->phase == PHASE_HANDSHAKE)
		return dial_again(conn);
	return dial_resolved(conn, setup_open(conn, MSK_ROUTE_RESOLVED));
}

void setup_on_established(struct link *link)
{
	struct conn *conn = conn_of_link(link);
	char peer[ADDRESS_TEXT_SIZE];

	timer_stop(&conn->setup->timer);
	dial_stop(conn);
	address_text(&link->dst, peer);
	link_log(link, MSK_DEBUG_EVENT, "connected with %s", peer);
	probe_connect(conn, peer);
	conn->hooks->established(conn);
	keepalive_start(conn);
	conn_lock(conn);
	link->established = true;
	conn_update_fast_posts(conn);
	step_succeeded_locked(conn, PHASE_RUNNING, MSK_CONNECTED);
	/* Messages, and even a reason to end, may have come during the handshake. */
	if (link->done.head || conn->reason)
		link_schedule(link);
	conn_unlock(conn);
	cond_broadcast(&conn->setup->step_ended);
}

/* End a call that holds a reference and the CM lock. Unless it @succeeded, return the reason. */
static int put_and_unlock(struct conn *conn, bool succeeded)
{
	int err;

	loop_unlock(&conn->engine->cm);
	conn_lock(conn);
	err = succeeded ? 0 : error_quiet(conn->reason, conn->long_reason ?: conn->reason_text);
	conn_put_and_unlock(conn);
	return err;
}

/* End a call like that, which the transport is in no state for. */
static int refuse_put_and_unlock(struct conn *conn, const char *action, const char *why)
{
	error_record(&conn->pub, "cannot %s: %s", action,
		     conn->phase > PHASE_RUNNING ? "the transport has failed or been closed" : why);
	put_and_unlock(conn, true);
	return EINVAL;
}

static void cancelled_put_and_unlock(void *arg)
{
	struct conn *conn = arg;

	setup_end_from_this_side(conn, false);
	put_and_unlock(conn, true);
}

static void await_end_of_phase_drops_lock(struct conn *conn, enum phase phase,
					  struct cancel_guard guard)
{
	while (conn->phase == phase)
		cond_wait_cancellable(&conn->setup->step_ended, &conn->engine->cm.lock, NULL, guard,
				      cancelled_put_and_unlock, conn);
}

/* Look up the name and start the engine. On success the caller has a reference and the CM lock. */
static int begin_and_lock(struct conn *conn, struct step step)
{
	struct attempts *attempts = NULL;
	const char *why;
	int err;

	conn_get(conn);
	if (!step.callback)
		worker_before_blocking();
	conn->hooks->starting();
	err = attempts_new(conn->pub.node, conn->pub.port, &attempts, &why);
	loop_lock(&conn->engine->cm);
	if (conn->phase != PHASE_NEW) {
		free(attempts);
		return refuse_put_and_unlock(conn, conn->pub.server ? "listen" : "connect",
					     "that has been done already");
	}
	if (err) {
		explain_and_release(conn, err, why);
	} else {
		conn->attempts = attempts;
		begin_step(conn, PHASE_RESOLVING);
		err = lineup_start(conn);
		if (err)
			give_up_and_release(conn, err);
	}
	if (err)
		put_and_unlock(conn, false);
	else
		setup_expect(conn, step);
	return err;
}

int setup_begin(struct conn *conn, int (*listen)(struct conn *conn), struct step step)
{
	CANCEL_GUARD(guard);
	int err = begin_and_lock(conn, step);

	if (err)
		return err;
	err = listen(conn);
	if (err)
		give_up_and_release(conn, err);
	return put_and_unlock(conn, step.callback || !err);
}

int setup_resolve(struct conn *conn, struct step step)
{
	CANCEL_GUARD(guard);
	int err = begin_and_lock(conn, step);

	if (err)
		return err;
	err = dial_resolve(conn);
	if (err)
		setup_fail_and_release(&conn->link, err);
	if (!step.callback)
		await_end_of_phase_drops_lock(conn, PHASE_RESOLVING, guard);
	return put_and_unlock(conn, step.callback || conn->phase == PHASE_READY);
}

/* Resolving is not over until its callback, if it has one, has begun. */
static bool ready_to_finalize(struct conn *conn)
{
	bool ready;

	conn_lock(conn);
	ready = conn->phase == PHASE_READY && !conn->step.callback;
	conn_unlock(conn);
	return ready;
}

/*
 * The child's receives may still be owed their callbacks, and the failure must come after those. So
 * it is reported by callback too. Returns false if an earlier call has had that report.
 */
static bool report_failure_later(struct conn *conn, struct step step)
{
	if (conn->setup->finalize_called)
		return false;
	conn->setup->finalize_called = true;
	conn_lock(conn);
	conn->step = step;
	link_schedule(&conn->link);
	conn_unlock(conn);
	return true;
}

static int start_handshake(struct conn *conn)
{
	struct link *link = &conn->link;

	if (link_is_client(link))
		return dial_connect(conn);
	link->failed_step = NULL;
	timer_start(&conn->engine->cm, &conn->setup->timer, link_timeout_ns(link),
		    step_expired_and_release);
	return link->provider->ops.accept(link);
}

int setup_finalize(struct conn *conn, struct step step)
{
	CANCEL_GUARD(guard);
	int err;

	conn_get(conn);
	if (!step.callback)
		worker_before_blocking();
	loop_lock(&conn->engine->cm);
	/* If the client left while its request waited, that is no mistake of the caller's. */
	if (conn->pub.server == MSK_SERVER_CHILD && conn_state(conn) == MSK_ERROR)
		return put_and_unlock(conn, step.callback && report_failure_later(conn, step));
	if (!ready_to_finalize(conn))
		return refuse_put_and_unlock(conn, "finalize",
					     conn->phase > PHASE_READY
						     ? "that has been done already"
						     : "the server's address is not resolved yet");

	begin_step(conn, PHASE_HANDSHAKE);
	conn->setup->finalize_called = true;
	setup_expect(conn, step);
	err = start_handshake(conn);
	if (err)
		setup_fail_and_release(&conn->link, err);
	if (!step.callback)
		await_end_of_phase_drops_lock(conn, PHASE_HANDSHAKE, guard);
	return put_and_unlock(conn, step.callback || conn->link.established);
}
