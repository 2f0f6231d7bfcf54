/* SPDX-License-Identifier: MIT */
/* The work of msk_init(): checking the attributes, and making a client or a listener. */
#include <limits.h>
#include <stdlib.h>

#include "base/cancel.h"
#include "base/error.h"
#include "defaults.h"
#include "events.h"
#include "hooks.h"
#include "listener.h"
#include "setup.h"
#include "transport.h"

#define MAX_DEPTH (1 << 24)

/* There is no transport yet, so init_with_hooks() logs the sentence by the attributes' bits. */
#define refuse(err, ...) (error_format("msk_init: " __VA_ARGS__), (err))

static void on_expose(struct link *link, struct rdma_cm_id *cm_id, struct ibv_qp *qp)
{
	struct msk_trans *pub = &conn_of_link(link)->pub;

	/* The application may be reading the id while the queue pair is made. */
	if (pub->cm_id != cm_id)
		pub->cm_id = cm_id;
	pub->qp = qp;
}

static void on_agreed(struct link *link)
{
	struct conn *conn = conn_of_link(link);

	conn->hooks->established(conn);
}

static const struct link_events events = {
	.connect_request = listener_on_connect_request,
	.expose = on_expose,
	.resolved = setup_on_resolved,
	.agreed = on_agreed,
	.established = setup_on_established,
	.abort_and_release = setup_fail_and_release,
	.fail = conn_on_fail,
	.explain = conn_on_explain,
	.device_event = events_on_device_event,
};

static int check_ranges(const struct msk_trans_attr *attr)
{
	const struct {
		const char *name;
		long value, least, most;
	} ranges[] = {
		{ "sq_depth", attr->sq_depth, 0, MAX_DEPTH },
		{ "rq_depth", attr->rq_depth, 0, MAX_DEPTH },
		{ "max_send_sge", attr->max_send_sge, 0, QUEUE_MAX_SGE },
		{ "max_recv_sge", attr->max_recv_sge, 0, QUEUE_MAX_SGE },
		{ "server", attr->server, 0, INT_MAX },
		{ "timeout", attr->timeout, 0, LONG_MAX },
		{ "worker_count", attr->worker_count, -1, ENGINE_MAX_WORKERS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		bool low = ranges[i].value < ranges[i].least;

		if (low || ranges[i].value > ranges[i].most)
			return refuse(EINVAL, "%s is %ld, and must be at %s %ld", ranges[i].name,
				      ranges[i].value, low ? "least" : "most",
				      low ? ranges[i].least : ranges[i].most);
	}
	return 0;
}

static int check_attributes(const struct msk_trans_attr *attr, const struct conn_hooks *hooks)
{
	const char *why;
	int err;

	if (!attr->node || !attr->port)
		return refuse(EDESTADDRREQ, "node and port are required");
	if (attr->conn_type && attr->conn_type != RDMA_PS_TCP && attr->conn_type != RDMA_PS_IB)
		return refuse(EPROTONOSUPPORT,
			      "conn_type is %#x, which is neither RDMA_PS_TCP nor RDMA_PS_IB",
			      attr->conn_type);
	err = hooks->check(attr, &why);
	if (err)
		return refuse(err, "%s", why);
	if (attr->pd && engine_inherited(pd_of(attr->pd)->engine))
		return refuse(EINVAL, "pd cannot be shared: " INHERITED);
	return check_ranges(attr);
}

/* Take a reference to the engine of attr.pd. If that is NULL, set it from a new engine. */
static int get_engine(struct msk_trans_attr *attr, struct engine **engine)
{
	const char *text = secure_getenv("VAHANA_PROVIDER") ?: "";
	char why[PROVIDERS_WHY_SIZE];
	struct provider_list choice;

	if (attr->pd) {
		*engine = pd_of(attr->pd)->engine;
		engine_get(*engine);
		return 0;
	}
	if (!providers_parse(text, &choice, why))
		return refuse(EINVAL, "VAHANA_PROVIDER cannot be \"%.40s\": %s", text, why);
	if (engine_new(attr->worker_count, &choice, engine))
		return refuse(ENOMEM, "out of memory");
	attr->pd = &list_first(&(*engine)->pds, struct pd, node)->domain.pub;
	return 0;
}

static int create(struct msk_trans_attr *attr, const struct conn_hooks *hooks, msk_trans_t **trans)
{
	struct pd *given_pd = attr->pd && !attr->server ? pd_of(attr->pd) : NULL;
	struct engine *engine;
	struct conn *conn;
	int err = get_engine(attr, &engine);

	if (err)
		return err;
	conn = transport_new(engine, attr, &events, hooks, NULL);
	engine_put(engine);
	if (!conn)
		return refuse(ENOMEM, "out of memory");
	conn->given_pd = given_pd;
	err = defaults_apply(&conn->link);
	if (!err && attr->server && listener_init(conn))
		err = refuse(ENOMEM, "out of memory");
	if (err)
		conn_put(conn);
	else
		*trans = &conn->pub;
	return err;
}

int init_with_hooks(msk_trans_t **trans, const struct msk_trans_attr *attr,
		    const struct conn_hooks *hooks)
{
	struct msk_trans_attr copy;
	CANCEL_GUARD(guard);
	int err;

	if (!trans || !attr)
		return error_set(NULL, EINVAL, "msk_init: %s is NULL", trans ? "attr" : "trans");
	*trans = NULL;
	copy = *attr;
	copy.debug |= log_env_bits();
	err = check_attributes(&copy, hooks) ?: create(&copy, hooks, trans);
	if (err && (copy.debug & MSK_DEBUG_EVENT))
		log_line(MSK_DEBUG_EVENT, NULL, "%s", msk_last_error());
	return err;
}
