/* SPDX-License-Identifier: MIT */
/* Making a queue pair. That is a firmware command, so the poll lock is not held for it. */
#include <sys/resource.h>

#include "verbs.h"

static int learn_limits(struct verbs_link *vl)
{
	struct link *link = vl->link;
	struct verbs_domain *domain = verbs_domain_of(link);
	struct ibv_port_attr port;

	if (!domain->max_message) {
		int err = ibv_query_port(vl->id->verbs, vl->id->port_num, &port);

		if (err)
			return link_blame(link, "ibv_query_port", err);
		/* Some drivers, siw among them, leave it unset or at -1. */
		domain->max_message = min(port.max_msg_sz ?: UINT32_MAX, LINK_MAX_MESSAGE);
	}
	link->path = MSK_PATH_VERBS;
	link->max_message = domain->max_message;
	link->capabilities = verbs_capabilities(link->domain->pub.context, &domain->attr);
	link->sends_immediates = link->capabilities & MSK_CAP_IMMEDIATE;
	if (domain->attr.max_sge_rd > 0)
		link->max_read_sge = min(link->max_read_sge, domain->attr.max_sge_rd);
	return 0;
}

static struct ibv_qp_cap wanted_capacity(const struct link *link)
{
	struct ibv_qp_cap cap = {
		.max_send_wr = link->sq.depth + OWN_SENDS,
		.max_send_sge = link->sq.max_sge,
		.max_recv_wr = link->rq.depth,
		.max_recv_sge = link->rq.max_sge,
		.max_inline_data = (uint32_t)link->options.inline_size,
	};

	if (link->srq && !verbs_srq_of(link->srq)->srq) {
		cap.max_recv_wr = link->srq->queue.depth;
		cap.max_recv_sge = 1;
	}
	return cap;
}

static bool memlock_is_limited(void)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

static int blame_sge(struct link *link)
{
	return link_blame(link, "an SGE limit is higher than the device allows", EINVAL);
}

/*
 * The attributes cannot tell beforehand what will fit. max_sge is the smaller of the limits for
 * sends and for receives, and on mlx5 max_qp_wr counts blocks, of which a request may take several.
 */
static int blame_creation(struct link *link, const struct ibv_qp_cap *cap, int err)
{
	const struct ibv_device_attr *attr = &verbs_domain_of(link)->attr;

	if ((int)max(cap->max_send_sge, cap->max_recv_sge) > attr->max_sge)
		return blame_sge(link);
	if (err == EINVAL)
		return link_blame(link, "the device takes no such depth with this many SGEs", err);
	if ((err == ENOMEM || err == EPERM) && memlock_is_limited())
		return link_blame(link, "rdma_create_qp (see ulimit -l)", err);
	return link_blame(link, "rdma_create_qp", err);
}

static int try_create(struct verbs_link *vl, struct ibv_qp_init_attr *attr)
{
	struct domain *domain = vl->link->domain;
	void *mlx5 = verbs_domain_of(vl->link)->mlx5;

	if (mlx5)
		return verbs_mlx5_create_qp(mlx5, vl->id, domain->pd, attr);
	return rdma_create_qp(vl->id, domain->pd, attr) ? last_error() : 0;
}

/* No attribute tells how much a device takes inline, so ask for less until it agrees. */
static int create_qp(struct verbs_link *vl, struct verbs_qp *pair, struct ibv_qp_cap cap)
{
	struct link *link = vl->link;
	struct ibv_qp_init_attr attr;
	int err;

	for (;; cap.max_inline_data = cap.max_inline_data > 32 ? cap.max_inline_data / 2 : 0) {
		attr = (struct ibv_qp_init_attr){
			.qp_type = IBV_QPT_RC,
			.send_cq = pair->cq->cq,
			.recv_cq = pair->cq->cq,
			.srq = link->srq ? verbs_srq_of(link->srq)->srq : NULL,
			.cap = cap,
		};
		err = try_create(vl, &attr);
		if (!err)
			break;
		if (!cap.max_inline_data)
			return blame_creation(link, &cap, err);
	}
	/* Some drivers grant less than was asked for, and do not fail. */
	if (attr.cap.max_send_sge < cap.max_send_sge ||
	    (!attr.srq && attr.cap.max_recv_sge < cap.max_recv_sge)) {
		ibv_destroy_qp(vl->id->qp);
		vl->id->qp = NULL;
		return blame_sge(link);
	}
	pair->qp = vl->id->qp;
	vl->max_inline = min(attr.cap.max_inline_data, cap.max_inline_data);
	return 0;
}

static int check_wishes(struct link *link, const struct ibv_qp_cap *cap)
{
	if ((int)max(cap->max_send_wr, cap->max_recv_wr) > verbs_domain_of(link)->attr.max_qp_wr)
		return link_blame(link, "a queue is deeper than the device allows", EINVAL);
	if (link->srq && !verbs_srq_of(link->srq)->srq && !link->options.inline_size)
		return link_blame(
			link,
			"the device has no shared receive queues, and an inline size of 0 "
			"forbids copying",
			ENOTSUP);
	return 0;
}

/* Post the receives that verbs_qp_withdraw() has kept, and those that have come since. */
static void post_kept_receives(struct link *link)
{
	lock(&link->lock);
	link->rq.active = 0;
	if (link->rq.unsent)
		verbs_recv_all(link);
	unlock(&link->lock);
}

static void put_into_service(struct verbs_link *vl, struct verbs_qp *pair)
{
	struct link *link = vl->link;

	pair->link = link;
	pair->errands = link->provider->errands;
	pair->cm = link->provider->cm;
	pair->refs = 1;
	if (link->srq)
		verbs_srq_attach(verbs_srq_of(link->srq), pair);
	loop_lock(&link->worker->loop);
	vl->pair = pair;
	vl->qp = pair->qp;
	poller_add_user(link->worker, &pair->cq->poller);
	if (link->srq)
		verbs_track_qp(pair);
	else
		post_kept_receives(link);
	loop_unlock(&link->worker->loop);
	link_expose(link, vl->id, vl->qp);
}

int verbs_open(struct link *link)
{
	struct ibv_qp_cap cap = wanted_capacity(link);
	struct verbs_link *vl = link->priv;
	int err = learn_limits(vl) ?: check_wishes(link, &cap);
	struct verbs_qp *pair;

	if (err)
		return err;
	pair = calloc(1, sizeof(*pair));
	if (!pair)
		return ENOMEM;
	err = verbs_cq_reserve(link, pair, cap.max_send_wr + cap.max_recv_wr);
	if (!err)
		err = create_qp(vl, pair, cap);
	if (!err) {
		put_into_service(vl, pair);
		return verbs_monitor_start(vl);
	}
	if (pair->cq)
		verbs_cq_unreserve(pair);
	free(pair);
	return err;
}
