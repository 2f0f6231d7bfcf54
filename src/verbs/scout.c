/* SPDX-License-Identifier: MIT */
/*
 * On InfiniBand and RoCE, a client hears nothing while a server's program is making up its mind,
 * just as if the request were lost. Yet only a lost request may be repeated at another address. So
 * a scout asks the same host for a datagram service on port 0, where nothing can listen. The host's
 * kernel refuses that at once, and no program sees it. Any answer shows that requests arrive there.
 */
#include "verbs.h"

/* iWARP has no datagram service, and the kernel cannot break off its handshake anyway. */
void verbs_scout_start(struct link *link)
{
	struct verbs_link *vl = link->priv;
	sockaddr_union_t dst = link->dst;
	struct sockaddr *src =
		link->wanted_src.ss_family ? (struct sockaddr *)&link->wanted_src : NULL;

	if (vl->step != STEP_HANDSHAKE || is_iwarp(vl->id->verbs) ||
	    verbs_new_id(link, RDMA_PS_UDP, &vl->scout))
		return;
	address_set_port(&dst, 0);
	if (rdma_resolve_addr(vl->scout, src, &dst.sa, (int)link->trans->timeout))
		verbs_scout_stop(vl);
	else
		vl->scout_unanswered = true;
}

void verbs_scout_event(struct verbs_link *vl, const struct rdma_cm_event *event)
{
	struct rdma_conn_param param = { 0 };

	/*
	 * A scout that this host fails to send shows nothing, so it does not count as unanswered.
	 */
	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED) {
		if (!rdma_resolve_route(vl->scout, (int)vl->link->trans->timeout))
			return;
		vl->scout_unanswered = false;
	} else if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED) {
		if (!rdma_connect(vl->scout, &param))
			return;
		vl->scout_unanswered = false;
	} else if (event->event == RDMA_CM_EVENT_UNREACHABLE && event->status > 0) {
		/* A positive status is the peer's own code. */
		link_log(vl->link, MSK_DEBUG_SETUP, "the server's host answers");
		vl->link->reached = true;
		vl->scout_unanswered = false;
	}
	verbs_scout_stop(vl);
}
