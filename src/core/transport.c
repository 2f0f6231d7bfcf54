/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <string.h>

#include "close.h"
#include "hooks.h"
#include "setup.h"
#include "transport.h"

#define DEFAULT_TIMEOUT_MS 30000
#define DEFAULT_DEPTH 50
#define DEFAULT_LINGER_MS 2000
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
	pub->pd = attr->pd;
	pub->node = store_string(&space, attr->node);
	pub->port = store_string(&space, attr->port);
	conn->stats_prefix = store_string(&space, attr->stats_prefix);
	conn->use_srq = attr->use_srq && attr->server;
	conn->link.options.linger_ms = DEFAULT_LINGER_MS;
}

struct conn *transport_new(struct engine *engine, const struct msk_trans_attr *attr,
			   const struct link_events *events, const struct conn_hooks *hooks,
			   const struct conn *listener)
{
	size_t strings = strlen(attr->node) + strlen(attr->port) +
			 (attr->stats_prefix ? strlen(attr->stats_prefix) : 0) + 3;
	size_t size = whole_cache_lines(sizeof(struct conn) + strings);
	struct conn *conn = aligned_alloc(CACHE_LINE, size);

	if (!conn)
		return NULL;
	memset(conn, 0, size);
	set_attributes(conn, attr);
	log_label_init(&conn->label);
	link_init(&conn->link, &conn->pub, events);
	conn->fast_worker = NO_FAST_POSTS;
	conn->uses.latest = NO_KEY;
	list_init(&conn->closed_srqs);
	conn->refs = 1;
	conn->holds = 1;
	conn->hooks = hooks;
	conn->engine = engine;
	engine_get(engine);
	engine->transports++;
	if (!setup_init(conn, attr) && !close_init(conn) && !hooks->made(conn, listener))
		return conn;
	conn_put(conn);
	return NULL;
}

struct conn *transport_new_like(const struct conn *model, int server, struct msk_pd *pd)
{
	const struct msk_trans *pub = &model->pub;
	const struct msk_trans_attr attr = {
		.debug = READ_ONCE(pub->debug),
		.server = server,
		.timeout = pub->timeout,
		.sq_depth = pub->sq_depth,
		.max_send_sge = pub->max_send_sge,
		.use_srq = model->use_srq,
		.rq_depth = pub->rq_depth,
		.max_recv_sge = pub->max_recv_sge,
		.conn_type = pub->conn_type,
		.node = pub->node,
		.port = pub->port,
		.pd = pd,
		.stats_prefix = model->stats_prefix,
	};

	return transport_new(model->engine, &attr, model->link.events, model->hooks,
			     server == MSK_SERVER_CHILD ? model : NULL);
}

void transport_inherit(struct conn *heir, const struct conn *model)
{
	assert_held(&model->engine->cm.lock);
	heir->pub.private_data = model->pub.private_data;
	heir->pub.disconnect_callback = model->pub.disconnect_callback;
	heir->pub.destroy_on_disconnect = model->pub.destroy_on_disconnect;
	heir->pub.debug = model->pub.debug;
	heir->link.options = model->link.options;
	heir->nonblock = model->nonblock;
	heir->recv_timeout_ms = model->recv_timeout_ms;
	heir->send_timeout_ms = model->send_timeout_ms;
}
