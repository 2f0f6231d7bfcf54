/* SPDX-License-Identifier: MIT */
/* How long, and how often, a device tries before it gives a peer up. */
#include "verbs.h"

#define ACK_TIMEOUT_UNIT 4096 /* ns; the ACK timeout is this times a power of two */

/* All the tries together get half of keepalive's time. */
static uint8_t ack_timeout(const struct link *link)
{
	uint64_t each = (uint64_t)link->options.keepalive_ms * MSEC / 2 / (RETRY_COUNT + 1);

	return (uint8_t)(63 - __builtin_clzll(each / ACK_TIMEOUT_UNIT));
}

int verbs_set_ack_timeout(struct verbs_link *vl)
{
	struct link *link = vl->link;
	uint8_t timeout = ack_timeout(link);

	if (rdma_set_option(vl->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
			    sizeof(timeout)))
		return link_blame(link, "setting the ACK timeout for keepalive", last_error());
	return 0;
}

static int advance_qp(struct verbs_link *vl, enum ibv_qp_state state,
		      const struct rdma_conn_param *param)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	if (rdma_init_qp_attr(vl->id, &attr, &mask))
		return last_error();
	attr.max_dest_rd_atomic = param->responder_resources;
	attr.max_rd_atomic = param->initiator_depth;
	if (vl->link->options.keepalive_ms)
		attr.timeout = ack_timeout(vl->link);
	attr.retry_cnt = RETRY_COUNT;
	return ibv_modify_qp(vl->qp, &attr, mask);
}

/*
 * rdma_accept() would use the client's retry count, which is 0 from Linux's 9P, and from most
 * programs 7, which to Soft-RoCE means for ever. So the queue pair is brought up here, and hidden
 * from rdma_accept() by clearing the id's pointer to it.
 */
int verbs_accept_with_retries(struct verbs_link *vl, struct rdma_conn_param *param)
{
	int err = advance_qp(vl, IBV_QPS_INIT, param) ?: advance_qp(vl, IBV_QPS_RTR, param) ?:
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
