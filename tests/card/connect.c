/* SPDX-License-Identifier: MIT */
/* The handshake and the close, as librdmacm and the kernel's two connection managers do them. */
#include "card.h"

#define REQUEST_DATA 56
#define REPLY_DATA 196
#define REJECT_DATA 148
#define REJECT_TIMEOUT 4
#define REJECT_NO_LISTENER 8
#define REJECT_BY_CONSUMER 28
#define CLOSE_PATIENCE (60000 * MSEC)

struct message {
	struct sockaddr_storage src, dst;
	struct rdma_conn_param param;
	int reason;
	uint8_t tos;
	uint8_t data[MAX_PRIVATE_DATA];
};

static void tell(struct id *id, enum packet_type type, const struct rdma_conn_param *param,
		 int reason)
{
	struct message message = {
		.src = id->pub.route.addr.src_storage,
		.dst = id->pub.route.addr.dst_storage,
		.reason = reason,
		.tos = id->route_tos,
	};

	if (param)
		message.param = *param;
	if (param && param->private_data_len)
		memcpy(message.data, param->private_data, param->private_data_len);
	card_publish();
	wire_send(id->wires[0], &(struct packet){ .type = type, .size = sizeof(message) },
		  &message);
}

static int init_attr(const struct id *id, struct ibv_qp_attr *attr, int *mask)
{
	enum ibv_qp_state state = attr->qp_state;

	if (id->state == ID_CLOSED || (state != IBV_QPS_INIT && id->state < ID_REP_RECEIVED))
		return EINVAL;
	*attr = (struct ibv_qp_attr){
		.qp_state = state,
		.port_num = 1,
		.qp_access_flags =
			IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
		.ah_attr = { .is_global = 1, .port_num = 1, .grh.traffic_class = id->route_tos },
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = id->peer.qp_num,
		.max_dest_rd_atomic = id->peer.responder_resources,
		.max_rd_atomic = id->peer.initiator_depth,
		.timeout = (uint8_t)id->ack_timeout,
		.retry_cnt = id->peer.retry_count,
		.rnr_retry = id->peer.rnr_retry_count,
	};
	*mask = IBV_QP_STATE | (state == IBV_QPS_INIT  ? TO_INIT
				: state == IBV_QPS_RTR ? TO_RTR
						       : TO_RTS);
	return 0;
}

EXPORT int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr, int *qp_attr_mask)
{
	LOCKED;
	int err = init_attr(checked(id), qp_attr, qp_attr_mask);

	return err ? fail(err) : 0;
}

static int advance(struct id *id, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask = IBV_QP_STATE;

	if (!qp)
		return 0;
	return (state > IBV_QPS_RTS ? 0 : init_attr(id, &attr, &mask))
		       ?: qp_modify(checked(qp), &attr, mask);
}

/* On iWARP it is the driver that does this, so it is no command of the program's. */
static int bring_up(struct id *id, struct qp *qp)
{
	int mask;

	if (!has(IWARP))
		return advance(id, id->pub.qp, IBV_QPS_RTR) ?: advance(id, id->pub.qp, IBV_QPS_RTS);
	if (!qp || qp->attr.qp_state != IBV_QPS_INIT)
		return EINVAL;
	qp->attr.qp_state = IBV_QPS_RTS;
	return init_attr(id, &qp->attr, &mask);
}

EXPORT int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
			  struct ibv_qp_init_attr *qp_init_attr)
{
	LOCKED;
	struct id *own = checked(id);
	struct ibv_qp *qp;
	int err;

	require(id->verbs && !id->qp, "rdma_create_qp needs an id with a device and no queue pair");
	qp = qp_create(pd, qp_init_attr, true);
	if (!qp)
		return -1;
	err = advance(own, qp, IBV_QPS_INIT);
	if (err) {
		qp_destroy((struct qp *)qp);
		return fail(err);
	}
	id->qp = qp;
	return 0;
}

EXPORT void rdma_destroy_qp(struct rdma_cm_id *id)
{
	LOCKED;

	checked(id);
	qp_destroy((struct qp *)id->qp);
	id->qp = NULL;
}

static bool is_valid(const struct rdma_conn_param *param, size_t room)
{
	return param->responder_resources <= card.profile->max_rd_atom &&
	       param->initiator_depth <= card.profile->max_rd_atom &&
	       (has(IWARP) || param->private_data_len <= room);
}

static void rejected(struct id *id, int reason, const struct message *message)
{
	int status = reason == REJECT_NO_LISTENER ? -ECONNREFUSED : -ECONNRESET;
	struct rdma_cm_event *event;

	id->state = ID_CLOSED;
	event = id_event(id, RDMA_CM_EVENT_REJECTED, has(IWARP) ? status : reason);
	event_set_data(event, message ? message->data : NULL,
		       message ? message->param.private_data_len : 0, REJECT_DATA);
}

EXPORT int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	LOCKED;
	struct id *own = checked(id);
	struct rdma_conn_param param = *conn_param;
	int fd;

	if (own->state != ID_ROUTE_RESOLVED || !is_valid(&param, REQUEST_DATA))
		return fail(EINVAL);
	if (card.losses & CARD_LOSE_REQUESTS) {
		card.lost++;
		return 0;
	}
	/* The model has no datagram service, and says so as the kernel does of an unused port. */
	if (id->ps == RDMA_PS_UDP)
		return !id_event(own, RDMA_CM_EVENT_UNREACHABLE, 1);
	fd = id_dial(own);
	if (fd < 0) {
		rejected(own, REJECT_NO_LISTENER, NULL);
		return 0;
	}
	param.qp_num = id->qp ? id->qp->qp_num : param.qp_num;
	own->wires[0] = wire_new(fd, false);
	own->wires[0]->id = own;
	qp_plug(qp_find(param.qp_num), own->wires[0]);
	own->peer.retry_count = MIN(param.retry_count, 7);
	own->state = ID_REQ_SENT;
	tell(own, PACKET_REQ, &param, 0);
	return 0;
}

EXPORT int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	LOCKED;
	struct id *own = checked(id);
	struct rdma_conn_param param = *conn_param;
	struct qp *qp = qp_find(id->qp ? id->qp->qp_num : param.qp_num);
	int err = own->state == ID_REQ_RECEIVED && is_valid(&param, REPLY_DATA) ? 0 : EINVAL;

	require(param.initiator_depth <= own->peer.initiator_depth,
		"rdma_accept asks for more reads than the client serves");
	own->peer.responder_resources = param.responder_resources;
	own->peer.initiator_depth = param.initiator_depth;
	err = err ?: bring_up(own, qp);
	if (err || own->state != ID_REQ_RECEIVED)
		return fail(err ?: EINVAL);
	param.qp_num = qp->pub.qp_num;
	qp_plug(qp, own->wires[0]);
	tell(own, PACKET_REP, &param, 0);
	own->state = has(IWARP) ? ID_CONNECTED : ID_REP_SENT;
	if (has(IWARP))
		id_event(own, RDMA_CM_EVENT_ESTABLISHED, 0);
	return 0;
}

EXPORT int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	struct rdma_conn_param param = { .private_data = private_data,
					 .private_data_len = private_data_len };
	LOCKED;
	struct id *own = checked(id);

	if (own->state != ID_REQ_RECEIVED || !is_valid(&param, REJECT_DATA))
		return fail(EINVAL);
	tell(own, PACKET_REJ, &param, REJECT_BY_CONSUMER);
	own->state = ID_CLOSED;
	return 0;
}

EXPORT int rdma_disconnect(struct rdma_cm_id *id)
{
	LOCKED;
	struct id *own = checked(id);
	int err = advance(own, id->qp, has(IWARP) ? IBV_QPS_SQD : IBV_QPS_ERR);
	struct qp *qp = own->wires[0] ? own->wires[0]->qp : NULL;

	if (!err && has(IWARP) && own->state == ID_CONNECTED && qp)
		err = advance(own, &qp->pub, IBV_QPS_SQD);
	if (err || has(IWARP))
		return err ? fail(err) : 0;
	if (own->state == ID_CONNECTED) {
		own->state = ID_DREQ_SENT;
		tell(own, PACKET_DREQ, NULL, 0);
	} else if (own->state == ID_DREQ_RECEIVED) {
		own->state = ID_CLOSED;
		tell(own, PACKET_DREP, NULL, 0);
	}
	return 0;
}

void connect_begin_close(struct qp *qp)
{
	struct id *id = qp->requests ? qp->requests->id : NULL;

	if (!id || id->state != ID_CONNECTED)
		return;
	id->state = ID_DREQ_SENT;
	qp->closing_until = card_now() + CLOSE_PATIENCE;
	tell(id, PACKET_DREQ, NULL, 0);
}

void connect_abort(struct qp *qp)
{
	struct id *id = qp->requests ? qp->requests->id : NULL;

	qp->closing_until = 0;
	card_changed();
	if (!id || (id->state != ID_CONNECTED && id->state != ID_DREQ_SENT))
		return;
	tell(id, PACKET_DREQ, NULL, 0);
	id->state = ID_CLOSED;
	id_event(id, RDMA_CM_EVENT_DISCONNECTED, 0);
}

/* A queue pair that the program keeps apart from its id may outlive that. */
static void orphan(struct qp *qp)
{
	bool awaits_dead_peer = qp->closing_until && qp->requests->cut;

	qp_unplug(qp);
	if (has(IWARP) && !awaits_dead_peer && qp->attr.qp_state != IBV_QPS_INIT)
		qp_fail(qp);
}

void connect_abandon(struct id *id)
{
	struct wire *wire;

	TAILQ_FOREACH(wire, &all_wires, node) {
		if (wire->id != id && wire->listener != id)
			continue;
		if (wire->qp)
			orphan(wire->qp);
		wire_close(wire);
	}
}

/* The two depths are turned round, so that each side reads them as its own. */
static void take_param(struct id *id, struct rdma_cm_event *event, const struct message *message,
		       size_t room)
{
	id->peer.responder_resources = message->param.initiator_depth;
	id->peer.initiator_depth = message->param.responder_resources;
	id->peer.rnr_retry_count = MIN(message->param.rnr_retry_count, 7);
	id->peer.flow_control = message->param.flow_control;
	id->peer.qp_num = message->param.qp_num;
	event->param.conn = id->peer;
	if (has(IWARP))
		event->param.conn.flow_control = event->param.conn.retry_count = 0;
	event_set_data(event, message->data, message->param.private_data_len, room);
}

static void on_request(struct wire *wire, const struct message *message)
{
	struct id *listener = wire->listener, *id;
	struct rdma_cm_event *event;

	if (!id_covers(listener, &message->dst)) {
		wire_close(wire);
		return;
	}
	id = id_new(listener->pub.channel, listener->pub.context, listener->pub.ps);
	id->pub.verbs = &card.context;
	id->pub.port_num = 1;
	id->pub.route.addr.src_storage = message->dst;
	id->pub.route.addr.dst_storage = message->src;
	/* RoCE answers along the client's path, and iWARP has the listener's socket to go by. */
	id->route_tos = has(IWARP) ? listener->tos : message->tos;
	id->peer.retry_count = MIN(message->param.retry_count, 7);
	id->state = ID_REQ_RECEIVED;
	id->wires[0] = wire;
	wire->id = id;
	wire->listener = NULL;
	event = id_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	event->listen_id = &listener->pub;
	event->id = &id->pub;
	take_param(id, event, message, REQUEST_DATA);
}

static void on_reply(struct id *id, const struct message *message)
{
	struct rdma_cm_event *event = id_event(id, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);

	id->state = ID_REP_RECEIVED;
	take_param(id, event, message, REPLY_DATA);
	if (!has(IWARP))
		return;
	event->status = -bring_up(id, id->wires[0]->qp);
	event->event = event->status ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
	id->state = event->status ? ID_CLOSED : ID_CONNECTED;
	if (event->status)
		tell(id, PACKET_DREQ, NULL, 0);
}

void connect_fetched(struct rdma_cm_event *event)
{
	struct id *id = (struct id *)event->id;
	struct ibv_qp *qp = id->pub.qp;

	if (event->event == RDMA_CM_EVENT_REJECTED)
		advance(id, qp, IBV_QPS_ERR);
	if (event->event != RDMA_CM_EVENT_CONNECT_RESPONSE || !qp)
		return;
	if (bring_up(id, checked(qp)) || id->state != ID_REP_RECEIVED) {
		advance(id, qp, IBV_QPS_ERR);
		event->event = RDMA_CM_EVENT_CONNECT_ERROR;
		event->status = -EINVAL;
		id->muted = true;
		return;
	}
	event->event = RDMA_CM_EVENT_ESTABLISHED;
	id->state = ID_CONNECTED;
	tell(id, PACKET_RTU, NULL, 0);
}

/* The peer has rejected, disconnected or gone. On InfiniBand that leaves the queue pair alone. */
static void on_end(struct id *id, enum packet_type type, const struct message *message)
{
	enum id_state state = id->state;
	struct qp *qp = id->wires[0]->qp;

	if (state == ID_REQ_SENT || state == ID_REP_RECEIVED || state == ID_REP_SENT) {
		rejected(id,
			 state == ID_REQ_SENT || type == PACKET_REJ ? REJECT_BY_CONSUMER
								    : REJECT_TIMEOUT,
			 type == PACKET_REJ ? message : NULL);
	} else if (state != ID_CONNECTED && state != ID_DREQ_SENT) {
		id->state = ID_CLOSED;
	} else if (has(IWARP) && qp) {
		qp_fail(qp);
	} else {
		id->state = state == ID_CONNECTED ? ID_DREQ_RECEIVED : ID_CLOSED;
		id_event(id, RDMA_CM_EVENT_DISCONNECTED, 0);
	}
}

void connect_hear(struct wire *wire, const struct packet *packet, const void *payload)
{
	struct id *id = wire->id;

	if (!id && packet->type == PACKET_REQ) {
		on_request(wire, payload);
	} else if (!id) {
		if (wire->listener)
			wire_close(wire);
	} else if (packet->type == PACKET_REP) {
		on_reply(id, payload);
	} else if (packet->type == PACKET_RTU) {
		id->state = ID_CONNECTED;
		id_event(id, RDMA_CM_EVENT_ESTABLISHED, 0);
	} else {
		on_end(id, packet->type, payload);
	}
}
