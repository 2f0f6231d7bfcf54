/* SPDX-License-Identifier: MIT */
#include "provider/srq.h"
#include "shared.h"

/* A user of shared receives has this as its pub.srq, and so has a domain without an ibv_srq. */
static struct ibv_srq srq_marker;

void shared_count_user(struct conn *conn)
{
	assert_held(&conn->engine->cm.lock);
	conn->engine->srq_users++;
	conn->pub.srq = &srq_marker;
}

int shared_join(struct conn *conn)
{
	struct pd *pd = conn->pd;

	if (!pd->srq) {
		int err =
			srq_open(&pd->domain, conn->pub.rq_depth, conn->pub.max_recv_sge, &pd->srq);

		if (err)
			return link_blame(&conn->link, "making the shared receive queue", err);
		pd->domain.pub.srq = pd->domain.pub.srq ?: &srq_marker;
	}
	pd->srq->refs++;
	conn->link.srq = pd->srq;
	shared_count_user(conn);
	return 0;
}

/* The receives are slots of @srq, so @conn takes over the domain's reference to it. */
static void inherit_receives(struct conn *conn, struct srq *srq)
{
	conn_lock(conn);
	list_append(&conn->closed_srqs, &srq->node);
	while (!list_empty(&srq->posted))
		request_cancel(list_pop(&srq->posted, struct request, recv.node), &conn->link.done);
	conn_unlock(conn);
}

void shared_leave(struct conn *conn)
{
	struct engine *engine = conn->engine;
	struct pd *pd;

	assert_held(&engine->cm.lock);
	if (!conn->pub.srq || --engine->srq_users)
		return;
	list_for_each(pd, &engine->pds, node) {
		if (!pd->srq)
			continue;
		srq_close(pd->srq);
		inherit_receives(conn, pd->srq);
		pd->srq = NULL;
		pd->domain.pub.srq = NULL;
	}
}
