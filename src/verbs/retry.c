/* SPDX-License-Identifier: MIT */
/* How long, and how often, a device tries before it gives a peer up. iWARP leaves that to TCP. */
#include "verbs.h"

/* This is what the kernel takes for RoCE, where a route has no path record. It makes 0.54 s. */
#define ROCE_ACK_TIMEOUT 17

/*
 * All the tries together get half of keepalive's time. But the timeout is also the delay of each
 * retransmission, so keepalive never raises it above the @usual one. A timeout of 0 means for ever.
 */
static uint8_t ack_timeout(const struct link *link, uint8_t usual)
{
	const struct link_options *options = &link->options;
	uint64_t each = (uint64_t)options->keepalive_ms * MSEC / 2 / (options->retry_count + 1U);
	uint8_t fitting;

	if (options->ack_timeout >= 0)
		return (uint8_t)options->ack_timeout;
	if (!options->keepalive_ms)
		return usual;
	fitting = (uint8_t)(63 - __builtin_clzll(each / ack_timeout_ns(0)));
	return min(fitting, usual ?: fitting);
}

int verbs_set_ack_timeout(struct verbs_link *vl)
{
	const struct rdma_route *route = &vl->id->route;
	uint8_t usual = route->num_paths ? route->path_rec->packet_life_time + 1 : ROCE_ACK_TIMEOUT;
	uint8_t timeout = ack_timeout(vl->link, usual);

	if (is_iwarp(vl->id->verbs) || (timeout == usual && vl->link->options.ack_timeout < 0))
		return 0;
	if (rdma_set_option(vl->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
			    sizeof(timeout)))
		return link_blame(vl->link, "setting the ACK timeout", last_error());
	return 0;
}

static int advance_qp(struct verbs_link *vl, enum ibv_qp_state state,
		      const struct rdma_conn_param *param)
{
	const struct link_options *options = &vl->link->options;
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	if (rdma_init_qp_attr(vl->id, &attr, &mask))
		return last_error();
	attr.max_dest_rd_atomic = param->responder_resources;
	attr.max_rd_atomic = param->initiator_depth;
	if (mask & IBV_QP_TIMEOUT)
		WRITE_ONCE(vl->pair->peer_ack_timeout, attr.timeout ?: MAX_ACK_TIMEOUT);
	attr.timeout = ack_timeout(vl->link, attr.timeout);
	attr.retry_cnt = (uint8_t)options->retry_count;
	if (options->tos >= 0)
		attr.ah_attr.grh.traffic_class = (uint8_t)options->tos;
	return ibv_modify_qp(vl->qp, &attr, mask);
}

static bool overrides_client(const struct verbs_link *vl)
{
	const struct link_options *options = &vl->link->options;

	return options->keepalive_ms || options->ack_timeout >= 0 || options->tos >= 0 ||
	       options->retry_count != RETRY_COUNT || !vl->offered_retry_count;
}

/*
 * rdma_accept() would use the client's timeout, type of service and retry count. That count is 0
 * from Linux's 9P, and from most programs 7, which to Soft-RoCE means for ever. So the queue pair
 * is brought up here, and hidden from rdma_accept() by clearing the id's pointer to it.
 */
int verbs_accept_as_tuned(struct verbs_link *vl, struct rdma_conn_param *param)
{
	int err;

	if (is_iwarp(vl->id->verbs) || !overrides_client(vl))
		return rdma_accept(vl->id, param) ? last_error() : 0;
	err = advance_qp(vl, IBV_QPS_INIT, param) ?: advance_qp(vl, IBV_QPS_RTR, param) ?:
						      advance_qp(vl, IBV_QPS_RTS, param);
	if (err)
		return err;
	param->qp_num = vl->qp->qp_num;
	param->srq = vl->qp->srq != NULL;
	vl->id->qp = NULL;
	err = rdma_accept(vl->id, param) ? last_error() : 0;
	vl->id->qp = vl->qp;
	return err;
}
