/* SPDX-License-Identifier: MIT */
/* The work of msk_init(): checking the attributes, and making a client or a listener. */
#include <stdlib.h>

#include "hooks.h"
#include "keepalive.h"
#include "listener.h"
#include "setup.h"
#include "transport.h"

#define MAX_DEPTH (1 << 24)

static void on_expose(struct link *link, struct rdma_cm_id *cm_id, struct ibv_qp *qp)
{
	struct msk_trans *pub = &conn_of_link(link)->pub;

	/* The application may be reading the id while the queue pair is made. */
	if (pub->cm_id != cm_id)
		pub->cm_id = cm_id;
	pub->qp = qp;
}

static const struct link_events events = {
	.connect_request = listener_on_connect_request,
	.expose = on_expose,
	.resolved = setup_on_resolved,
	.established = setup_on_established,
	.abort_and_release = setup_fail_and_release,
	.fail = conn_on_fail,
};

static bool within(long value, long limit)
{
	return value >= 0 && value <= limit;
}

static int check_attributes(const struct msk_trans_attr *attr, const struct conn_hooks *hooks,
			    const char **why)
{
	int err;

	*why = "node and port are required";
	if (!attr->node || !attr->port)
		return EDESTADDRREQ;
	*why = "conn_type is neither RDMA_PS_TCP nor RDMA_PS_IB";
	if (attr->conn_type && attr->conn_type != RDMA_PS_TCP && attr->conn_type != RDMA_PS_IB)
		return EPROTONOSUPPORT;
	err = hooks->check(attr, why);
	if (err)
		return err;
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

/* Take a reference to the engine of attr.pd. If that is NULL, set it from a new engine. */
static int get_engine(struct msk_trans_attr *attr, struct engine **engine)
{
	int err;

	if (attr->pd) {
		*engine = pd_of(attr->pd)->engine;
		engine_get(*engine);
		return 0;
	}
	err = engine_new(attr->worker_count, engine);
	if (!err)
		attr->pd = &list_first(&(*engine)->pds, struct pd, node)->domain.pub;
	return err;
}

static int create(struct msk_trans_attr *attr, msk_trans_t **trans, const char **why)
{
	char *end;
	long keepalive_ms = strtol(secure_getenv("VAHANA_KEEPALIVE_MS") ?: "", &end, 10);
	struct engine *engine;
	struct conn *conn;
	int err;

	*why = "VAHANA_KEEPALIVE_MS is neither 0 nor a number from 2000 to 86400000";
	if (*end || !keepalive_valid(keepalive_ms))
		return EINVAL;
	err = get_engine(attr, &engine);
	*why = err == EINVAL ? "VAHANA_PROVIDER is none of auto, verbs and tcp" : "out of memory";
	if (err)
		return err;
	conn = transport_new(engine, attr, &events);
	engine_put(engine);
	if (!conn)
		return ENOMEM;
	if (attr->server && listener_init(conn)) {
		conn_put(conn);
		return ENOMEM;
	}
	conn->link.options.keepalive_ms = (int)keepalive_ms;
	*trans = &conn->pub;
	return 0;
}

int init_with_hooks(msk_trans_t **trans, const struct msk_trans_attr *attr,
		    const struct conn_hooks *hooks)
{
	struct msk_trans_attr copy;
	const char *why;
	int err;

	if (!trans || !attr)
		return EINVAL;
	*trans = NULL;
	copy = *attr;
	copy.debug |= log_env_bits();
	err = check_attributes(&copy, hooks, &why) ?: create(&copy, trans, &why);
	if (!err)
		conn_of(*trans)->hooks = hooks;
	else if (copy.debug & MSK_DEBUG_EVENT)
		log_line(MSK_DEBUG_EVENT, NULL, "msk_init: %s", why);
	return err;
}
