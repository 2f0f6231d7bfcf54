/* SPDX-License-Identifier: MIT */
/* Making and freeing a transport, and what a caller can ask of one. */
#include <stdlib.h>
#include <string.h>

#include "conn.h"
#include "domain.h"
#include "engine.h"
#include "shared.h"
#include "stats.h"

#define DEFAULT_TIMEOUT_MS 30000
#define DEFAULT_DEPTH 50
#define MAX_DEPTH (1 << 24)
/* Over 24 days is as good as for ever, and keeps the arithmetic on times from overflowing. */
#define MAX_TIMEOUT_MS INT32_MAX

static char *store_string(char **space, const char *text)
{
	char *copy = *space;

	if (!text)
		return NULL;
	*space = stpcpy(copy, text) + 1;
	return copy;
}

static void set_attributes(struct conn *conn, const struct msk_trans_attr *attr)
{
	struct msk_trans *pub = &conn->pub;
	char *space = conn->strings;

	pub->disconnect_callback = attr->disconnect_callback;
	pub->debug = attr->debug;
	pub->destroy_on_disconnect = attr->destroy_on_disconnect;
	pub->server = attr->server;
	pub->timeout = attr->timeout ? min(attr->timeout, MAX_TIMEOUT_MS) : DEFAULT_TIMEOUT_MS;
	pub->sq_depth = attr->sq_depth ?: DEFAULT_DEPTH;
	pub->rq_depth = attr->rq_depth ?: DEFAULT_DEPTH;
	pub->max_send_sge = attr->max_send_sge ?: 1;
	pub->max_recv_sge = attr->max_recv_sge ?: 1;
	pub->conn_type = attr->conn_type ?: RDMA_PS_TCP;
	pub->node = store_string(&space, attr->node);
	pub->port = store_string(&space, attr->port);
	conn->stats_prefix = store_string(&space, attr->stats_prefix);
	conn->privport = attr->privport;
	conn->use_srq = attr->use_srq && attr->server;
	conn->max_read_sge = pub->max_send_sge;
}

struct conn *conn_new(struct engine *engine, const struct msk_trans_attr *model)
{
	size_t strings = strlen(model->node) + strlen(model->port) +
			 (model->stats_prefix ? strlen(model->stats_prefix) : 0) + 3;
	struct conn *conn = calloc(1, sizeof(*conn) + strings);

	if (!conn)
		return NULL;
	set_attributes(conn, model);
	conn->pub.pd = model->pd;
	conn->refs = 1;
	conn->setting_up = true;
	conn->engine = engine;
	engine_get(engine);
	engine->transports++;
	fifo_init(&conn->done);
	fifo_init(&conn->sq.pending);
	fifo_init(&conn->rq.pending);
	list_init(&conn->sender_node);
	list_init(&conn->requests);
	list_init(&conn->orphans);
	conn_init_timers(conn);
	return conn;
}

void conn_unlock_and_put(struct conn *conn)
{
	struct engine *engine = conn->engine;
	bool last = atomic_fetch_sub(&conn->refs, 1) == 1;

	unlock(&conn->lock);
	if (!last)
		return;
	if (conn->shared)
		shared_put(conn->shared);
	queue_free(&conn->sq);
	queue_free(&conn->rq);
	free(conn->peer_data);
	free(conn);
	engine->transports--;
	engine_put(engine);
}

void conn_put(struct conn *conn)
{
	lock(&conn->lock);
	conn_unlock_and_put(conn);
}

static bool within(long value, long limit)
{
	return value >= 0 && value <= limit;
}

static int check_attributes(const struct msk_trans_attr *attr, const char **why)
{
	*why = "node and port are required";
	if (!attr->node || !attr->port)
		return EDESTADDRREQ;
	*why = "conn_type is neither RDMA_PS_TCP nor RDMA_PS_IB";
	if (attr->conn_type && attr->conn_type != RDMA_PS_TCP && attr->conn_type != RDMA_PS_IB)
		return EPROTONOSUPPORT;
	*why = "stats_prefix is too long for a socket's path";
	if (attr->stats_prefix && !stats_prefix_fits(attr->stats_prefix))
		return ENAMETOOLONG;
	*why = "a depth or an SGE limit is out of range";
	if (!within(attr->sq_depth, MAX_DEPTH) || !within(attr->rq_depth, MAX_DEPTH) ||
	    !within(attr->max_send_sge, QUEUE_MAX_SGE) ||
	    !within(attr->max_recv_sge, QUEUE_MAX_SGE))
		return EINVAL;
	*why = "server, timeout or worker_count is out of range";
	if (attr->server < 0 || attr->timeout < 0 || attr->worker_count < -1 ||
	    attr->worker_count > ENGINE_MAX_WORKERS)
		return EINVAL;
	return 0;
}

static int transport_new(struct msk_trans_attr *attr, msk_trans_t **trans, const char **why)
{
	struct conn_options options;
	struct engine *engine;
	struct conn *conn;
	int err = conn_default_options(&options);

	*why = "VAHANA_KEEPALIVE_MS is neither 0 nor a number from 2000 to 86400000";
	if (err)
		return err;
	*why = "out of memory";
	if (attr->pd) {
		engine = domain_of(attr->pd)->engine;
		engine_get(engine);
	} else {
		err = engine_new(attr->worker_count, &engine);
		if (err == EINVAL)
			*why = "VAHANA_PROVIDER is none of auto, verbs and tcp";
		if (err)
			return err;
		attr->pd = &list_first(&engine->domains, struct domain, node)->pub;
	}
	conn = conn_new(engine, attr);
	engine_put(engine);
	if (!conn)
		return ENOMEM;
	conn->options = options;
	*trans = &conn->pub;
	return 0;
}

PUBLIC int msk_init(msk_trans_t **trans, msk_trans_attr_t *attr)
{
	struct msk_trans_attr model;
	const char *why;
	int err;

	if (!trans || !attr)
		return EINVAL;
	*trans = NULL;
	model = *attr;
	model.debug |= log_env_bits();
	err = check_attributes(&model, &why);
	if (!err)
		err = transport_new(&model, trans, &why);
	if (err && (model.debug & MSK_DEBUG_EVENT))
		log_line(MSK_DEBUG_EVENT, NULL, "msk_init: %s", why);
	return err;
}

PUBLIC struct msk_pd *msk_getpd(msk_trans_t *trans)
{
	return trans ? trans->pd : null_with_errno(EINVAL);
}

PUBLIC struct sockaddr *msk_get_src_addr(msk_trans_t *trans)
{
	return trans ? &conn_of(trans)->src.sa : null_with_errno(EINVAL);
}

PUBLIC struct sockaddr *msk_get_dst_addr(msk_trans_t *trans)
{
	return trans ? &conn_of(trans)->dst.sa : null_with_errno(EINVAL);
}

PUBLIC uint16_t msk_get_src_port(msk_trans_t *trans)
{
	return trans ? address_port(&conn_of(trans)->src) : 0;
}

PUBLIC uint16_t msk_get_dst_port(msk_trans_t *trans)
{
	return trans ? address_port(&conn_of(trans)->dst) : 0;
}

PUBLIC void msk_print_devinfo(msk_trans_t *trans)
{
	struct conn *conn = conn_of(trans);

	if (trans && conn->domain)
		conn->provider->describe(conn->domain, stdout);
	else
		puts("no device yet");
}

PUBLIC unsigned int msk_get_capabilities(msk_trans_t *trans)
{
	struct conn *conn = conn_of(trans);
	unsigned int capabilities;

	if (!trans)
		return 0;
	lock(&conn->lock);
	capabilities = conn->established ? conn->capabilities : 0;
	unlock(&conn->lock);
	return capabilities;
}

PUBLIC int msk_get_reason(msk_trans_t *trans, const char **sentence)
{
	struct conn *conn = conn_of(trans);
	const char *text = conn ? conn->sentence : NULL;
	int reason;

	if (sentence)
		*sentence = "";
	if (!trans)
		return EINVAL;
	lock(&conn->lock);
	reason = conn->phase == PHASE_HANDSHAKE ? 0 : conn->reason;
	if (reason == ECANCELED && conn->abandoned) {
		reason = ETIMEDOUT;
		text = "closed by this side, before the peer had taken all that was sent";
	}
	unlock(&conn->lock);
	if (reason && sentence)
		*sentence = text;
	return reason;
}
