/* SPDX-License-Identifier: MIT */
/* How long, and how often, a device tries before it gives a peer up. */
#include "verbs.h"

#define ACK_TIMEOUT_UNIT 4096 /* ns, times a power of two */

/* All the tries together get half of keepalive's time. */
static uint8_t ack_timeout(const struct conn *conn)
{
	uint64_t each = (uint64_t)conn->options.keepalive_ms * MSEC / 2 / (RETRY_COUNT + 1);

	return (uint8_t)(63 - __builtin_clzll(each / ACK_TIMEOUT_UNIT));
}

int verbs_set_ack_timeout(struct conn *conn)
{
	uint8_t timeout = ack_timeout(conn);

	if (rdma_set_option(conn->pub.cm_id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
			    sizeof(timeout)))
		return conn_blame(conn, "setting the ACK timeout for keepalive", last_error());
	return 0;
}

static int advance_qp(struct verbs_link *link, enum ibv_qp_state state,
		      const struct rdma_conn_param *param)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	if (rdma_init_qp_attr(link->id, &attr, &mask))
		return last_error();
	attr.max_dest_rd_atomic = param->responder_resources;
	attr.max_rd_atomic = param->initiator_depth;
	if (link->conn->options.keepalive_ms)
		attr.timeout = ack_timeout(link->conn);
	attr.retry_cnt = RETRY_COUNT;
	return ibv_modify_qp(link->qp, &attr, mask);
}

/*
 * rdma_accept() would take the client's retry count: none from Linux's 9P, and from most programs
 * 7, which to Soft-RoCE is for ever. It leaves a queue pair alone that the id does not name.
 */
int verbs_accept_with_retries(struct verbs_link *link, struct rdma_conn_param *param)
{
	int err = advance_qp(link, IBV_QPS_INIT, param) ?: advance_qp(link, IBV_QPS_RTR, param) ?:
							  advance_qp(link, IBV_QPS_RTS, param);

	if (err)
		return err;
	param->qp_num = link->qp->qp_num;
	param->srq = link->qp->srq != NULL;
	link->id->qp = NULL;
	err = rdma_accept(link->id, param) ? last_error() : 0;
	link->id->qp = link->qp;
	return err;
}
