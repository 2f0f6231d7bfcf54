/* SPDX-License-Identifier: MIT */
/*
 * Connection management. Events are fetched, acknowledged and handled under the cm lock, which
 * also covers every other use of an id: so rdma_destroy_id() never waits for an event, and
 * rdma_get_cm_event() never modifies a queue pair that is being destroyed.
 */
#include <fcntl.h>
#include <string.h>

#include "verbs.h"

#define EVENT_BATCH 64
/* The kernel's queue of requests. The core keeps the application's backlog. */
#define KERNEL_BACKLOG 1024
#define RNR_RETRY_FOR_EVER 7
/* 0.64 ms. The default, code 0, stalls a sender 655 ms each time it finds no receive. */
#define MIN_RNR_TIMER 12

/*
 * The kernel misses a neighbour that answers very fast, and looks again only when its time is up.
 * So it gets the timeout in slices.
 */
#define RESOLVE_SLICE_MS 500

struct verbs_cm {
	struct rdma_event_channel *channel;
	struct watch watch;
};

static struct verbs_link *link_new(struct rdma_cm_id *id)
{
	struct verbs_link *link = calloc(1, sizeof(*link));

	if (!link)
		return NULL;
	link->id = id;
	id->context = link;
	timer_init(&link->flush_timer, NULL);
	return link;
}

void verbs_release(struct conn *conn)
{
	struct verbs_link *link = conn->link;

	if (link->unanswered)
		rdma_reject(link->id, conn->own_data, (uint8_t)conn->own_data_size);
	verbs_qp_destroy(link);
	if (link->ipv4_id)
		rdma_destroy_id(link->ipv4_id);
	rdma_destroy_id(link->id);
	conn->pub.cm_id = NULL;
	conn->link = NULL;
	free(link);
}

static void link_bind(struct verbs_link *link, struct conn *conn)
{
	link->conn = conn;
	conn->link = link;
	conn->pub.cm_id = link->id;
}

static int link_create(struct conn *conn)
{
	struct verbs_cm *cm = conn->engine->priv;
	struct verbs_link *link;
	struct rdma_cm_id *id;

	if (rdma_create_id(cm->channel, &id, NULL, conn->pub.conn_type))
		return conn_blame(conn, "rdma_create_id", last_error());
	link = link_new(id);
	if (!link) {
		rdma_destroy_id(id);
		return ENOMEM;
	}
	link_bind(link, conn);
	return 0;
}

static int blame(struct conn *conn, const char *step, int err)
{
	/* That includes loopback, on RoCE and iWARP. */
	return conn_blame(conn, err == ENODEV ? "no RDMA device serves that address" : step, err);
}

/* Undo link_create() after a call that has failed. */
static int link_undo(struct conn *conn, const char *step)
{
	int err = last_error();

	verbs_release(conn);
	return blame(conn, step, err);
}

static void learn_source(struct conn *conn)
{
	address_copy(&conn->src, rdma_get_local_addr(conn->pub.cm_id));
	conn->device = conn->pub.cm_id->verbs;
}

/* Where a wildcard is involved, the kernel reports a busy port as a bad address. */
static int bind_id(struct rdma_cm_id *id, sockaddr_union_t addr)
{
	if (!rdma_bind_addr(id, &addr.sa))
		return 0;
	if (errno == EADDRNOTAVAIL) {
		address_set_port(&addr, 0);
		errno = rdma_bind_addr(id, &addr.sa) ? EADDRNOTAVAIL : EADDRINUSE;
	}
	return -1;
}

/* On iWARP, the kernel turns away the IPv4 clients of a listener on "::". */
static bool needs_ipv4_id(const sockaddr_union_t *addr)
{
	return addr->sa.sa_family == AF_INET6 &&
	       IN6_IS_ADDR_UNSPECIFIED(&addr->sa_int6.sin6_addr) && verbs_iwarp_present();
}

static int listen_on_ipv4(struct verbs_link *link)
{
	sockaddr_union_t any = { .sa_stor.ss_family = AF_INET };
	struct rdma_cm_id *id;

	if (rdma_create_id(link->id->channel, &id, link, link->id->ps))
		return -1;
	link->ipv4_id = id;
	address_set_port(&any, rdma_get_src_port(link->id));
	return bind_id(id, any) ?: rdma_listen(id, KERNEL_BACKLOG);
}

int verbs_listen(struct conn *conn)
{
	int err = link_create(conn), split = needs_ipv4_id(&conn->src);
	struct rdma_cm_id *id = conn->pub.cm_id;

	if (err)
		return err;
	/* Should this fail, the system's default is as good a guess as any. */
	if (rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &split, sizeof(split)))
		split = false;
	if (bind_id(id, conn->src) || rdma_listen(id, KERNEL_BACKLOG) ||
	    (split && listen_on_ipv4(conn->link)))
		return link_undo(conn, NULL);
	learn_source(conn);
	return 0;
}

static int resolve_address(struct conn *conn)
{
	return rdma_resolve_addr(conn->pub.cm_id, NULL, &conn->dst.sa, RESOLVE_SLICE_MS);
}

int verbs_resolve(struct conn *conn, uint16_t src_port)
{
	sockaddr_union_t any = { .sa_stor.ss_family = conn->dst.sa.sa_family };
	int err = link_create(conn);

	if (err)
		return err;
	address_set_port(&any, src_port);
	if (src_port && bind_id(conn->pub.cm_id, any))
		return link_undo(conn, "rdma_bind_addr");
	if (resolve_address(conn))
		return link_undo(conn, "rdma_resolve_addr");
	return 0;
}

static struct rdma_conn_param conn_param(struct conn *conn)
{
	const struct ibv_device_attr *attr = &((struct verbs_domain *)conn->domain->priv)->attr;

	return (struct rdma_conn_param){
		.private_data = conn->own_data_size ? conn->own_data : NULL,
		.private_data_len = (uint8_t)conn->own_data_size,
		.responder_resources = (uint8_t)min(attr->max_qp_rd_atom, RDMA_MAX_RESP_RES),
		.initiator_depth = (uint8_t)min(attr->max_qp_init_rd_atom, RDMA_MAX_INIT_DEPTH),
		.retry_count = RETRY_COUNT,
		.rnr_retry_count = RNR_RETRY_FOR_EVER,
	};
}

/* No CM option sets it. Where this fails, stalls are longer and nothing else is amiss. */
static void shorten_rnr_timer(struct verbs_link *link)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .min_rnr_timer = MIN_RNR_TIMER };

	if (!is_iwarp(link->id->verbs))
		ibv_modify_qp(link->qp, &attr, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER);
}

/* iWARP has no acknowledgements of its own to time. */
static bool times_acks(const struct conn *conn)
{
	return conn->options.keepalive_ms && !is_iwarp(conn->pub.cm_id->verbs);
}

int verbs_connect(struct conn *conn)
{
	struct rdma_conn_param param = conn_param(conn);
	int err = times_acks(conn) ? verbs_set_ack_timeout(conn) : 0;

	if (err)
		return err;
	return rdma_connect(conn->pub.cm_id, &param) ? last_error() : 0;
}

int verbs_accept(struct conn *conn)
{
	struct rdma_conn_param param = conn_param(conn);
	struct verbs_link *link = conn->link;
	int err;

	param.responder_resources =
		min(param.responder_resources, link->offered_responder_resources);
	param.initiator_depth = min(param.initiator_depth, link->offered_initiator_depth);
	if (!param.initiator_depth)
		conn_peer_serves_no_reads(conn);
	if (times_acks(conn) || (!link->offered_retry_count && !is_iwarp(link->id->verbs)))
		err = verbs_accept_with_retries(link, &param);
	else
		err = rdma_accept(link->id, &param) ? last_error() : 0;
	/* No event tells of a client that gives up this early: the answer is just invalid. */
	if (err)
		return conn_blame(conn, "rdma_accept", err == EINVAL ? ECONNRESET : err);
	link->unanswered = false;
	shorten_rnr_timer(link);
	return 0;
}

static void on_request(const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct verbs_link *listener = event->listen_id->context, *link = link_new(event->id);
	struct conn *child = NULL;

	if (link)
		child = listener_request(listener->conn, link, param->private_data,
					 param->private_data_len);
	if (!child) {
		rdma_reject(event->id, NULL, 0);
		rdma_destroy_id(event->id);
		free(link);
		return;
	}
	link_bind(link, child);
	link->unanswered = true;
	link->offered_responder_resources = param->responder_resources;
	link->offered_initiator_depth = param->initiator_depth;
	link->offered_retry_count = param->retry_count;
	learn_source(child);
	address_copy(&child->dst, rdma_get_peer_addr(link->id));
}

static int take_reply_data(struct conn *conn, const struct rdma_cm_event *event)
{
	if (conn->pub.server != MSK_CLIENT)
		return 0;
	return conn_set_peer_data(conn, event->param.conn.private_data,
				  event->param.conn.private_data_len);
}

/* A read that the peer has no resources for would never complete. */
static void check_read_depth(struct conn *conn)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	if (!is_iwarp(conn->pub.cm_id->verbs) &&
	    !ibv_query_qp(conn->pub.qp, &attr, IBV_QP_MAX_QP_RD_ATOMIC, &init) &&
	    !attr.max_rd_atomic)
		conn_peer_serves_no_reads(conn);
}

static void on_established(struct conn *conn, const struct rdma_cm_event *event)
{
	int err = take_reply_data(conn, event);

	if (err) {
		conn_setup_failed(conn, err);
		return;
	}
	if (conn->pub.server == MSK_CLIENT) {
		shorten_rnr_timer(conn->link);
		check_read_depth(conn);
		if (is_iwarp(event->id->verbs))
			verbs_speak_first(conn);
	}
	conn_established(conn);
}

static int event_error(const struct conn *conn, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_REJECTED:
		return conn->pub.server == MSK_CLIENT ? ECONNREFUSED : ECONNRESET;
	case RDMA_CM_EVENT_DISCONNECTED:
		return ECONNRESET;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return ENODEV;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return event->status < 0 ? -event->status : ECONNABORTED;
	default:
		return event->status < 0 ? -event->status : EHOSTUNREACH;
	}
}

/* A failed completion may be what made the peer leave, and then it is the better reason. */
static void take_completions(struct conn *conn)
{
	loop_lock(&conn->worker->loop);
	verbs_advance(conn);
	loop_unlock(&conn->worker->loop);
}

static void on_failure(struct conn *conn, const struct rdma_cm_event *event)
{
	int err = event_error(conn, event);
	const char *what = rdma_event_str(event->event);

	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		what = "the RDMA device was removed";
	else if (err == ENODEV)
		what = "no RDMA device serves that address";
	else if (event->event == RDMA_CM_EVENT_DISCONNECTED)
		what = "the peer closed the connection";

	if (conn->phase >= PHASE_RUNNING) {
		if (event->event == RDMA_CM_EVENT_DISCONNECTED)
			take_completions(conn);
		lock(&conn->lock);
		conn_fail(conn, err, "%s", what);
		unlock(&conn->lock);
		return;
	}
	if (event->event == RDMA_CM_EVENT_REJECTED) {
		take_reply_data(conn, event);
		what = NULL;
	}
	conn_setup_failed(conn, conn_blame(conn, what, err));
}

static void on_event(struct conn *conn, const struct rdma_cm_event *event)
{
	conn_log(conn, MSK_DEBUG_SETUP, "%s, status %d", rdma_event_str(event->event),
		 event->status);
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (conn->phase == PHASE_RESOLVING &&
		    rdma_resolve_route(event->id, (int)conn->pub.timeout))
			conn_setup_failed(conn, blame(conn, "rdma_resolve_route", last_error()));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (conn->phase == PHASE_RESOLVING) {
			learn_source(conn);
			conn_resolved(conn);
		}
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (conn->phase == PHASE_HANDSHAKE)
			on_established(conn, event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (conn->phase != PHASE_RESOLVING || event->status != -ETIMEDOUT ||
		    resolve_address(conn))
			on_failure(conn, event);
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		on_failure(conn, event);
		break;
	default:
		break;
	}
}

static void channel_ready(struct watch *watch, uint32_t events)
{
	struct verbs_cm *cm = container_of(watch, struct verbs_cm, watch);
	struct rdma_cm_event *fetched;

	for (int i = 0; i < EVENT_BATCH && !rdma_get_cm_event(cm->channel, &fetched); i++) {
		/* Its handler may destroy the id, so it works on a copy. */
		struct rdma_cm_event event = *fetched;
		struct rdma_conn_param *param = &event.param.conn;
		uint8_t data[UINT8_MAX];

		if (param->private_data)
			param->private_data =
				memcpy(data, param->private_data, param->private_data_len);
		rdma_ack_cm_event(fetched);
		if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
			on_request(&event);
		else
			on_event(((struct verbs_link *)event.id->context)->conn, &event);
	}
}

int verbs_cm_start(struct engine *engine)
{
	struct verbs_cm *cm = calloc(1, sizeof(*cm));
	int err;

	if (!cm)
		return ENOMEM;
	cm->channel = rdma_create_event_channel();
	if (!cm->channel) {
		err = last_error();
		free(cm);
		return err;
	}
	engine->priv = cm;
	cm->watch = (struct watch){ .fd = cm->channel->fd, .ready = channel_ready };
	if (fcntl(cm->watch.fd, F_SETFL, O_NONBLOCK))
		err = last_error();
	else
		err = loop_add(&engine->cm, &cm->watch, EPOLLIN);
	if (err)
		verbs_cm_stop(engine);
	return err;
}

void verbs_cm_stop(struct engine *engine)
{
	struct verbs_cm *cm = engine->priv;

	rdma_destroy_event_channel(cm->channel);
	free(cm);
}
