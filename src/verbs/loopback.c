/* SPDX-License-Identifier: MIT */
/*
 * No call tells which receives a device's SRQ still holds. So a queue pair that is connected to
 * itself takes them out one by one, with empty messages that touch no buffer. Nothing leaves the
 * host. iWARP has no such connections, but its drivers lose no receives either.
 */
#include <sched.h>

#include "verbs.h"

#define ANSWER_LIMIT (2000 * MSEC)
#define ACK_TIMEOUT 17

void loopback_learn_path(struct verbs_link *vl, struct loopback_path *path)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT }, ready = { .qp_state = IBV_QPS_RTR };
	int mask;

	if (rdma_init_qp_attr(vl->id, &init, &mask) || rdma_init_qp_attr(vl->id, &ready, &mask))
		return;
	path->address = ready.ah_attr;
	path->pkey_index = init.pkey_index;
}

/* The path is that of a client, with this port's own addresses in place of the client's. */
static int turn_round(struct ibv_context *context, struct ibv_ah_attr *address)
{
	struct ibv_port_attr port;
	int err = ibv_query_port(context, address->port_num, &port);

	if (err)
		return err;
	address->dlid = port.lid;
	if (address->is_global &&
	    ibv_query_gid(context, address->port_num, address->grh.sgid_index, &address->grh.dgid))
		return last_error();
	return 0;
}

/* With no RNR retries, a message fails at once if the SRQ is empty. */
static int connect_to_itself(struct ibv_qp *qp, const struct loopback_path *path)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.pkey_index = path->pkey_index,
		.port_num = path->address.port_num,
		.ah_attr = path->address,
		.path_mtu = IBV_MTU_256,
		.dest_qp_num = qp->qp_num,
		.min_rnr_timer = 1,
		.timeout = ACK_TIMEOUT,
		.retry_cnt = 1,
	};
	int err = turn_round(qp->context, &attr.ah_attr);

	for (attr.qp_state = IBV_QPS_INIT; !err && attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		err = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
	return err;
}

void loopback_close(struct loopback *loopback)
{
	if (loopback->qp)
		ibv_destroy_qp(loopback->qp);
	if (loopback->cq)
		ibv_destroy_cq(loopback->cq);
}

int loopback_open(struct loopback *loopback, struct ibv_srq *srq, const struct loopback_path *path)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.srq = srq,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
	};

	*loopback = (struct loopback){ .cq = ibv_create_cq(srq->context, 2, NULL, NULL, 0) };
	init.send_cq = init.recv_cq = loopback->cq;
	if (loopback->cq)
		loopback->qp = ibv_create_qp(srq->pd, &init);
	return loopback->qp ? connect_to_itself(loopback->qp, path) : last_error();
}

int loopback_take(struct loopback *loopback, uint64_t *taken)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = WR_MARKER,
		.sg_list = &(struct ibv_sge){ 0 },
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	};
	int result = ibv_post_send(loopback->qp, &wr, &bad), due = 2;
	uint64_t limit = now_ns() + ANSWER_LIMIT;
	struct ibv_wc wc;

	if (result)
		return post_error(result);
	while (due) {
		bool late = now_ns() > limit;

		if (ibv_poll_cq(loopback->cq, 1, &wc) <= 0) {
			if (late)
				return ETIMEDOUT;
			sched_yield();
			continue;
		}
		if (wc.status)
			return wc.status == IBV_WC_RNR_RETRY_EXC_ERR ? ENOENT : EIO;
		if (wc.wr_id != WR_MARKER)
			*taken = wc.wr_id;
		due--;
	}
	return 0;
}
