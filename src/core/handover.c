/* SPDX-License-Identifier: MIT */
/*
 * While a client is finalizing, any thread may post receives. So between two providers its link
 * counts as broken, which leaves such posts in the queue and keeps them from either provider.
 */
#include "handover.h"
#include "lineup.h"
#include "twin.h"

const char *handover_obstacle(struct conn *conn, const struct candidate *next)
{
	bool finalizing = conn->phase == PHASE_HANDSHAKE;
	struct pd *pd = finalizing ? conn->pd : conn->given_pd;

	if (twin_suits(pd, next->provider))
		return twin_obstacle(pd, &conn->link);
	return finalizing ? "not tried, as the program's regions cannot move to a device" : NULL;
}

void handover_begin(struct conn *conn, struct candidate *next)
{
	struct link *link = &conn->link;

	conn_lock(conn);
	link->broken = conn->phase == PHASE_HANDSHAKE;
	conn_unlock(conn);
	if (link->priv)
		link->provider->ops.release(link);
	link->priv = NULL;
	link->device = NULL;
	lineup_select(conn, next);

	conn_lock(conn);
	link_reset_limits(link);
	link->rq.active = 0;
	conn_unlock(conn);
}

/* The provider hears of each receive as if it had just been posted. */
static void repost_receives(struct link *link)
{
	assert_held(&link->lock);
	link->rq.withdrawn = 0;
	link->rq.unsent = link->rq.pending.head;
	for (struct request *req = link->rq.pending.head; req; req = req->next) {
		req->stage = 0;
		link->provider->ops.recv(link);
	}
}

int handover_finish(struct conn *conn)
{
	struct link *link = &conn->link;
	struct domain *twin;
	int err = twin_open(conn->pd, link, &twin);

	if (err)
		return err;
	conn_lock(conn);
	link->domain = twin;
	link->broken = false;
	repost_receives(link);
	conn_unlock(conn);
	return 0;
}
