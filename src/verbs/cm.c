/* SPDX-License-Identifier: MIT */
/*
 * Connection management. Events are fetched, acknowledged and handled under the CM lock, which
 * also covers every other use of an id. So rdma_destroy_id() never waits for an event, and
 * rdma_get_cm_event() never modifies a queue pair that is being destroyed.
 */
#include <fcntl.h>
#include <string.h>

#include "verbs.h"

#define EVENT_BATCH 64
#define RNR_RETRY_FOR_EVER 7
/* This is 0.64 ms. The default, code 0, stalls a sender 655 ms each time it finds no receive. */
#define MIN_RNR_TIMER 12

static uint8_t read_depth(const struct link *link, int device_limit)
{
	int wanted = link->options.read_depth < 0 ? UINT8_MAX : link->options.read_depth;

	return (uint8_t)min(wanted, device_limit);
}

static struct rdma_conn_param conn_param(struct link *link)
{
	const struct ibv_device_attr *attr = &verbs_domain_of(link)->attr;

	return (struct rdma_conn_param){
		.private_data = link->local_data_size ? link->local_data : NULL,
		.private_data_len = (uint8_t)link->local_data_size,
		.responder_resources = read_depth(link, attr->max_qp_rd_atom),
		.initiator_depth = read_depth(link, attr->max_qp_init_rd_atom),
		.retry_count = (uint8_t)link->options.retry_count,
		.rnr_retry_count = RNR_RETRY_FOR_EVER,
	};
}

/* No CM option sets the RNR timer. If this fails, a send waits longer for a receive, no more. */
static void shorten_rnr_timer(struct verbs_link *vl)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .min_rnr_timer = MIN_RNR_TIMER };

	if (!is_iwarp(vl->id->verbs))
		ibv_modify_qp(vl->qp, &attr, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER);
}

int verbs_connect(struct link *link)
{
	struct rdma_conn_param param = conn_param(link);
	struct verbs_link *vl = link->priv;
	int err = verbs_set_ack_timeout(vl) ?: bounce_start(vl->pair);

	if (err)
		return err;
	if (!param.initiator_depth)
		link_disable_reads(link);
	vl->pair->live = true;
	param.flow_control = link->several_addresses; /* see refusal.c */
	vl->step = STEP_HANDSHAKE;
	return rdma_connect(vl->id, &param) ? last_error() : 0;
}

int verbs_accept(struct link *link)
{
	struct rdma_conn_param param = conn_param(link);
	struct verbs_link *vl = link->priv;
	int err = bounce_start(vl->pair);

	if (err)
		return err;
	param.responder_resources = min(param.responder_resources, vl->offered_responder_resources);
	param.initiator_depth = min(param.initiator_depth, vl->offered_initiator_depth);
	if (!param.initiator_depth)
		link_disable_reads(link);
	vl->pair->live = true;
	err = verbs_accept_as_tuned(vl, &param);
	/* No event tells of a client that gives up this early. Accepting just fails with EINVAL. */
	if (err)
		return link_blame(link, "rdma_accept", err == EINVAL ? ECONNRESET : err);
	vl->step = STEP_HANDSHAKE;
	vl->unanswered = false;
	shorten_rnr_timer(vl);
	return 0;
}

static void on_connect_request(const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct verbs_link *listener = event->listen_id->context, *vl = verbs_wrap_id(event->id);
	struct link *child = NULL;

	if (vl)
		child = link_connect_request(listener->link, param->private_data,
					     param->private_data_len);
	if (!child) {
		verbs_refuse(event->id, verbs_asks_for_mark(param), NULL, 0);
		rdma_destroy_id(event->id);
		free(vl);
		return;
	}
	verbs_attach(vl, child);
	vl->unanswered = true;
	vl->wants_mark = verbs_asks_for_mark(param);
	vl->offered_responder_resources = param->responder_resources;
	vl->offered_initiator_depth = param->initiator_depth;
	vl->offered_retry_count = param->retry_count;
	verbs_learn_source(vl);
	address_copy(&child->dst, rdma_get_peer_addr(vl->id));
}

static int take_reply_data(struct link *link, const struct rdma_cm_event *event)
{
	if (!link_is_client(link))
		return 0;
	return link_set_peer_data(link, event->param.conn.private_data,
				  event->param.conn.private_data_len);
}

/*
 * A read that the peer has no resources for would never complete. A query of the queue pair would
 * not tell, as several cards round the depth up to 1. iWARP drivers disagree on which of the
 * event's two depths is which, so there only a peer with neither is known for one.
 */
static void check_read_depth(struct link *link, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *reply = &event->param.conn;

	if (!reply->initiator_depth && !(is_iwarp(event->id->verbs) && reply->responder_resources))
		link_disable_reads(link);
}

static int on_established(struct verbs_link *vl, const struct rdma_cm_event *event)
{
	struct link *link = vl->link;
	int err = take_reply_data(link, event);

	verbs_scout_stop(vl);
	vl->answer_final = true;
	link->reached = true;
	if (err)
		return err;
	vl->step = STEP_NONE;
	if (link_is_client(link)) {
		shorten_rnr_timer(vl);
		check_read_depth(link, event);
		if (is_iwarp(event->id->verbs))
			verbs_speak_first(link);
	}
	if (vl->qp->srq && !is_iwarp(event->id->verbs))
		loopback_learn_path(vl, &vl->pair->shared->reclaim.path);
	link_established(link);
	return 0;
}

static int event_error(const struct link *link, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_REJECTED:
		return link_is_client(link) ? ECONNREFUSED : ECONNRESET;
	case RDMA_CM_EVENT_DISCONNECTED:
		return ECONNRESET;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return ENODEV;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return event->status < 0 ? -event->status : ECONNABORTED;
	case RDMA_CM_EVENT_ADDR_ERROR:
		/* librdmacm gives -1, which is no errno value, if it cannot open the device. */
		if (event->status == -1)
			return ENODEV;
		/* fall through */
	default:
		return event->status < 0 ? -event->status : EHOSTUNREACH;
	}
}

/* A failed completion may be what made the peer leave, and then it is the better reason. */
static void take_completions(struct link *link)
{
	struct verbs_qp *pair = verbs_qp_of(link);

	loop_lock(&link->worker->loop);
	verbs_advance(link);
	loop_unlock(&link->worker->loop);
	lock(&link->lock);
	verbs_apply_events_locked(pair);
	/* An iWARP card reports a connection that it has given up itself in the same way. */
	pair->stopped_unasked |= !link->broken && is_iwarp(pair->qp->context);
	unlock(&link->lock);
}

/* End an established link. For any other, return the error that is to end setting it up. */
static int on_failure(struct link *link, const struct rdma_cm_event *event)
{
	int err = event_error(link, event);
	const char *what = rdma_event_str(event->event);

	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		what = "the RDMA device was removed";
	else if (err == ENODEV)
		what = verbs_explain_no_device();
	else if (event->event == RDMA_CM_EVENT_DISCONNECTED)
		what = "the peer closed the connection";

	if (link->established) {
		if (event->event == RDMA_CM_EVENT_DISCONNECTED)
			take_completions(link);
		link_fail(link, err, what);
		return 0;
	}
	verbs_request_failed(link->priv, event);
	if (event->event == RDMA_CM_EVENT_REJECTED) {
		take_reply_data(link, event);
		verbs_erase_mark(link);
		what = NULL;
	}
	return link_blame(link, what, err);
}

/* Returns an error if setting up has failed. */
static int on_event(struct verbs_link *vl, const struct rdma_cm_event *event)
{
	struct link *link = vl->link;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (vl->step == STEP_RESOLVE &&
		    rdma_resolve_route(vl->id, (int)link->trans->timeout))
			return verbs_blame(link, "rdma_resolve_route", last_error());
		return 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		if (vl->step != STEP_RESOLVE)
			return 0;
		vl->step = STEP_NONE;
		verbs_learn_source(vl);
		return link_resolved(link);
	case RDMA_CM_EVENT_ESTABLISHED:
		return vl->step == STEP_HANDSHAKE ? on_established(vl, event) : 0;
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (vl->step == STEP_RESOLVE && event->status == -ETIMEDOUT &&
		    !verbs_resolve_address(vl))
			return 0;
		return on_failure(link, event);
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return on_failure(link, event);
	case RDMA_CM_EVENT_ADDR_CHANGE:
		verbs_address_changed(vl);
		return 0;
	default:
		return 0;
	}
}

static void on_event_may_release(struct verbs_link *vl, const struct rdma_cm_event *event)
{
	int err;

	if (event->id == vl->scout) {
		verbs_scout_event(vl, event);
		return;
	}
	link_log(vl->link, MSK_DEBUG_SETUP, "%s, status %d", rdma_event_str(event->event),
		 event->status);
	err = on_event(vl, event);
	if (err)
		link_abort_and_release(vl->link, err);
}

static void channel_ready(struct watch *watch, uint32_t events)
{
	struct verbs_cm *cm = container_of(watch, struct verbs_cm, watch);
	struct rdma_cm_event *fetched;

	for (int i = 0; i < EVENT_BATCH && !rdma_get_cm_event(cm->channel, &fetched); i++) {
		/* The handler may destroy the id, which needs the event acknowledged first. */
		struct rdma_cm_event event = *fetched;
		struct rdma_conn_param *param = &event.param.conn;
		uint8_t data[UINT8_MAX];

		if (param->private_data)
			param->private_data =
				memcpy(data, param->private_data, param->private_data_len);
		rdma_ack_cm_event(fetched);
		if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST)
			on_connect_request(&event);
		else
			on_event_may_release(event.id->context, &event);
	}
}

int verbs_cm_start(struct provider *provider)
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
	provider->priv = cm;
	cm->watch = (struct watch){ .fd = cm->channel->fd, .ready = channel_ready };
	if (fcntl(cm->watch.fd, F_SETFL, O_NONBLOCK))
		err = last_error();
	else
		err = loop_add(provider->cm, &cm->watch, EPOLLIN);
	if (err)
		verbs_cm_stop(provider);
	return err;
}

void verbs_cm_stop(struct provider *provider)
{
	struct verbs_cm *cm = provider->priv;

	rdma_destroy_event_channel(cm->channel);
	free(cm);
}
