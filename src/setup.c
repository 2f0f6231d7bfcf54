/* SPDX-License-Identifier: MIT */
/*
 * From a new transport to an established connection. Each step is started under the cm lock and
 * finished by the CM thread, so no worker, and no callback that blocks one, is in the way.
 */
#include <string.h>

#include "conn.h"
#include "domain.h"
#include "engine.h"
#include "shared.h"
#include "stats.h"

#define PRIVPORT_FIRST 1023
#define PRIVPORT_LAST 513

void conn_set_phase(struct conn *conn, enum phase phase, enum msk_state state)
{
	lock(&conn->lock);
	conn->phase = phase;
	conn_set_state(conn, state);
	if (phase == PHASE_READY)
		notice_succeeded(conn);
	unlock(&conn->lock);
	cond_broadcast(&conn->setup);
}

static void describe_failure(struct conn *conn, int err, const char *cause)
{
	const char *provider = msk_provider_name(engine_provider(conn->engine)->id);
	const struct msk_trans *pub = &conn->pub;
	char peer[ADDRESS_TEXT_SIZE];

	lock(&conn->lock);
	/* The worker may have seen the receives flushed first, which is only the effect. */
	conn->reason = 0;
	if (pub->server == MSK_SERVER_CHILD)
		conn_set_reason(conn, err, "cannot accept %s: %s", address_text(&conn->dst, peer),
				cause);
	else
		conn_set_reason(conn, err, "cannot %s %.64s port %.16s: %s (provider %s; see %s)",
				pub->server ? "listen on" : "connect to", pub->node, pub->port,
				cause, provider, "VAHANA_PROVIDER");
	unlock(&conn->lock);
}

void conn_setup_failed(struct conn *conn, int err)
{
	char cause[160];

	snprintf(cause, sizeof(cause), "%s%s%s", conn->culprit ?: "", conn->culprit ? ": " : "",
		 strerror(err));
	describe_failure(conn, err, cause);
	conn_abort(conn);
}

static void setup_expired(struct timer *timer)
{
	conn_setup_failed(container_of(timer, struct conn, setup_timer), ETIMEDOUT);
}

static void start_deadline(struct conn *conn)
{
	conn->setup_timer.expired = setup_expired;
	timer_start(&conn->engine->cm, &conn->setup_timer, (uint64_t)conn->pub.timeout * MSEC);
}

int conn_attach_domain(struct conn *conn)
{
	struct domain *domain;
	int err = domain_for_device(conn->engine, conn->device, &domain);

	if (err)
		return conn_blame(conn,
				  err == ENOMEM || err == EPERM
					  ? "opening the device (see ulimit -l)"
					  : "opening the device",
				  err);
	conn->domain = domain;
	conn->owner = domain->owner;
	conn->pub.pd = &domain->pub;
	return 0;
}

static int make_queues(struct conn *conn)
{
	int err = queue_alloc(&conn->sq, conn->pub.sq_depth, conn->pub.max_send_sge);

	if (err)
		return err;
	if (conn->use_srq)
		return shared_join(conn);
	return queue_alloc(&conn->rq, conn->pub.rq_depth, conn->pub.max_recv_sge);
}

int conn_open(struct conn *conn, enum msk_state state)
{
	char src[ADDRESS_TEXT_SIZE], dst[ADDRESS_TEXT_SIZE];
	struct engine *engine = conn->engine;
	int err = conn_attach_domain(conn);

	if (err)
		return err;
	conn->worker = workers_least_loaded(engine);
	conn->worker->load++;
	conn->loads_worker = true;
	err = make_queues(conn);
	if (err)
		return err;

	loop_lock(&conn->worker->loop);
	err = conn->provider->open ? conn->provider->open(conn) : 0;
	loop_unlock(&conn->worker->loop);
	if (!err && conn->stats_prefix)
		err = stats_open(conn);
	if (err)
		return err;
	conn_log(conn, MSK_DEBUG_SETUP, "ready from %s to %s, on worker %d",
		 address_text(&conn->src, src), address_text(&conn->dst, dst),
		 (int)(conn->worker - engine->workers));
	conn_set_phase(conn, PHASE_READY, state);
	return 0;
}

void conn_resolved(struct conn *conn)
{
	int err;

	timer_stop(&conn->setup_timer);
	err = conn_open(conn, MSK_ROUTE_RESOLVED);
	if (err)
		conn_setup_failed(conn, err);
}

void conn_established(struct conn *conn)
{
	char peer[ADDRESS_TEXT_SIZE];

	timer_stop(&conn->setup_timer);
	conn_log(conn, MSK_DEBUG_EVENT, "connected with %s", address_text(&conn->dst, peer));
	keepalive_start(conn);
	lock(&conn->lock);
	conn->established = true;
	conn_update_plain(conn);
	conn->phase = PHASE_RUNNING;
	conn_set_state(conn, MSK_CONNECTED);
	/* Messages, and even the end, may have come already. */
	if (conn->done.head || conn->reason)
		conn_schedule(conn);
	notice_succeeded(conn);
	unlock(&conn->lock);
	cond_broadcast(&conn->setup);
}

static int start_engine(struct conn *conn)
{
	struct engine *engine = conn->engine;
	int err = engine_start(engine);

	if (err == ENODEV)
		return conn_blame(conn, "this host has no RDMA device", err);
	if (err == ENOTSUP)
		return conn_blame(conn, "verbs were used before this process forked", err);
	if (err)
		return conn_blame(conn, "starting the provider", err);
	conn->provider = engine->provider;
	conn_log(conn, MSK_DEBUG_EVENT, "using the %s provider",
		 msk_provider_name(conn->provider->id));
	return 0;
}

static int try_addresses(struct conn *conn, const struct address_list *list,
			 int (*try_address)(struct conn *, const sockaddr_union_t *))
{
	int err = 0;

	for (int i = 0; i < list->count; i++) {
		conn->culprit = NULL;
		err = try_address(conn, &list->at[i]);
		if (conn->link || !address_unusable(err))
			break;
	}
	return err;
}

/* cm. Wait for the end of @phase. */
static void await(struct conn *conn, enum phase phase)
{
	while (conn->phase == phase)
		cond_wait(&conn->setup, &conn->engine->cm.lock, NULL);
}

/* cm. Let go of a transport, with the outcome of a step that has @succeeded or not. */
static int conclude(struct conn *conn, bool succeeded)
{
	int err;

	loop_unlock(&conn->engine->cm);
	lock(&conn->lock);
	err = succeeded ? 0 : conn->reason;
	conn_unlock_and_put(conn);
	return err;
}

/* cm. Let go of a transport that was in no state for the call. */
static int wrong_state(struct conn *conn)
{
	conclude(conn, true);
	return EINVAL;
}

int conn_begin(struct conn *conn, int (*try_address)(struct conn *, const sockaddr_union_t *),
	       struct notice notice)
{
	struct address_list list;
	const char *why;
	int err;

	conn_get(conn);
	if (!notice.callback)
		worker_before_blocking();
	err = address_lookup(conn->pub.node, conn->pub.port, &list, &why);
	loop_lock(&conn->engine->cm);
	if (conn->phase != PHASE_NEW)
		return wrong_state(conn);
	if (err) {
		describe_failure(conn, err, why);
		conn_abort(conn);
		return conclude(conn, false);
	}
	conn_set_phase(conn, PHASE_RESOLVING, MSK_INIT);
	err = start_engine(conn);
	if (err) {
		conn_setup_failed(conn, err);
		return conclude(conn, false);
	}
	notice_expect(conn, notice);
	err = try_addresses(conn, &list, try_address);
	if (err)
		conn_setup_failed(conn, err);
	if (!notice.callback)
		await(conn, PHASE_RESOLVING);
	return conclude(conn, notice.callback || conn->phase == PHASE_READY);
}

static int try_resolve(struct conn *conn, const sockaddr_union_t *addr)
{
	int err = EADDRINUSE;

	conn->dst = *addr;
	start_deadline(conn);
	if (!conn->privport)
		return conn->provider->resolve(conn, 0);
	for (uint16_t port = PRIVPORT_FIRST; port >= PRIVPORT_LAST && err == EADDRINUSE; port--)
		err = conn->provider->resolve(conn, htons(port));
	if (err == EADDRINUSE || err == EACCES)
		conn_blame(conn, "binding a privileged port", err);
	return err;
}

PUBLIC int msk_connect(msk_trans_t *trans)
{
	if (!trans || trans->server != MSK_CLIENT)
		return EINVAL;
	if (conn_of(trans)->engine->threadless)
		return ENOTSUP;
	return conn_begin(conn_of(trans), try_resolve, (struct notice){ 0 });
}

PUBLIC int msk_start_connect(msk_trans_t *trans, msk_setup_callback_t callback, void *arg)
{
	if (!trans || trans->server != MSK_CLIENT || !callback)
		return EINVAL;
	return conn_begin(conn_of(trans), try_resolve, (struct notice){ callback, arg, false });
}

/* cm. The step before is not over until its callback has begun. */
static bool ready_to_finalize(struct conn *conn)
{
	bool ready;

	lock(&conn->lock);
	ready = conn->phase == PHASE_READY && !conn->notice.callback;
	unlock(&conn->lock);
	return ready;
}

/*
 * cm. Its receives may still be owed their callbacks, so the failure has to come as one too, after
 * them. That takes it back a phase if they are through.
 */
static bool fail_late(struct conn *conn, struct notice notice)
{
	if (conn->finalized)
		return false;
	conn->finalized = true;
	lock(&conn->lock);
	conn->notice = notice;
	conn->phase = PHASE_FLUSHING;
	conn_schedule(conn);
	unlock(&conn->lock);
	return true;
}

static int finalize(struct conn *conn, struct notice notice)
{
	int err;

	if (!notice.callback && conn->engine->threadless)
		return ENOTSUP;
	conn_get(conn);
	if (!notice.callback)
		worker_before_blocking();
	loop_lock(&conn->engine->cm);
	/* A client that has left while its request waited is the peer's doing, not the caller's. */
	if (conn->pub.server == MSK_SERVER_CHILD && conn_state(conn) == MSK_ERROR)
		return conclude(conn, notice.callback && fail_late(conn, notice));
	if (!ready_to_finalize(conn))
		return wrong_state(conn);

	conn_set_phase(conn, PHASE_HANDSHAKE, conn_state(conn));
	conn->finalized = true;
	notice_expect(conn, notice);
	conn->culprit = NULL;
	start_deadline(conn);
	if (conn->pub.server == MSK_CLIENT)
		err = conn->provider->connect(conn);
	else
		err = conn->provider->accept(conn);
	if (err)
		conn_setup_failed(conn, err);
	if (!notice.callback)
		await(conn, PHASE_HANDSHAKE);
	return conclude(conn, notice.callback || conn->established);
}

PUBLIC int msk_finalize_connect(msk_trans_t *trans)
{
	if (!trans || trans->server != MSK_CLIENT)
		return EINVAL;
	return finalize(conn_of(trans), (struct notice){ 0 });
}

PUBLIC int msk_finalize_accept(msk_trans_t *trans)
{
	if (!trans || trans->server != MSK_SERVER_CHILD)
		return EINVAL;
	return finalize(conn_of(trans), (struct notice){ 0 });
}

PUBLIC int msk_start_finalize(msk_trans_t *trans, msk_setup_callback_t callback, void *arg)
{
	if (!trans || trans->server > 0 || !callback)
		return EINVAL;
	return finalize(conn_of(trans), (struct notice){ callback, arg, false });
}
