/* SPDX-License-Identifier: MIT */
/* A client's way to one address of its server, and back if that fails. It needs the CM lock. */
#include "verbs.h"

/*
 * The kernel can miss a neighbour that answers very fast, and then looks again only when its
 * timeout expires. So address resolution is given the timeout in short slices.
 */
#define RESOLVE_SLICE_MS 500

int verbs_resolve_address(struct verbs_link *vl)
{
	vl->step = STEP_RESOLVE;
	return rdma_resolve_addr(vl->id, NULL, &vl->link->dst.sa, RESOLVE_SLICE_MS);
}

static void allow_sharing(struct rdma_cm_id *id)
{
	int on = 1;

	rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &on, sizeof(on));
}

/*
 * The kernel does not keep two ids on a shared port from calling the same server. So a port is
 * shared only within the process that has bound it first, which knows its own destinations.
 */
static int try_port(struct link *link, uint16_t port)
{
	sockaddr_union_t src = { .sa_stor.ss_family = link->dst.sa.sa_family };
	struct verbs_link *vl = link->priv;
	int err = vl && vl->id ? 0 : verbs_create_id(link);

	if (err || (!port && !link->wanted_src.ss_family))
		return err;
	vl = link->priv;
	if (link->wanted_src.ss_family)
		src.sa_stor = link->wanted_src;
	address_set_port(&src, port);
	if (privport_shared(link))
		allow_sharing(vl->id);
	if (verbs_bind_id(vl->id, src)) {
		err = last_error();
		verbs_destroy_id(vl);
		return verbs_blame(link,
				   err == EADDRNOTAVAIL ? "binding to the source address"
							: "rdma_bind_addr",
				   err);
	}
	if (link->wants_privport)
		allow_sharing(vl->id);
	return 0;
}

/* The port from an earlier address stays if it can, as the application may ask for it any time. */
static int choose_port(struct link *link)
{
	uint16_t earlier = address_port(&link->src);

	if (earlier) {
		int err = privport_keep(link) ? try_port(link, earlier) : EADDRINUSE;

		if (!err)
			return 0;
		if (link->port_promised)
			return link_blame_promise(link, err);
	}
	return link->wants_privport ? privport_find(link, try_port) : try_port(link, 0);
}

int verbs_resolve(struct link *link)
{
	int err = choose_port(link);

	if (err)
		return err;
	link->failed_step = NULL;
	if (verbs_resolve_address(link->priv))
		return verbs_blame(link, "rdma_resolve_addr", last_error());
	return 0;
}

/* On InfiniBand, the other errors come once the server has accepted, and may have sent data. */
void verbs_request_failed(struct verbs_link *vl, const struct rdma_cm_event *event)
{
	if (vl->step != STEP_HANDSHAKE)
		return;
	if (event->event == RDMA_CM_EVENT_REJECTED) {
		vl->answer_final = verbs_program_refused(vl, event);
		vl->maybe_refused |= verbs_program_may_have_refused(vl, event);
		vl->link->reached = vl->maybe_refused;
	} else if (event->event != RDMA_CM_EVENT_UNREACHABLE) {
		vl->answer_final = !is_iwarp(vl->id->verbs);
		vl->link->reached |= vl->answer_final;
	}
}

bool verbs_retreat(struct link *link, bool silent)
{
	struct verbs_link *vl = link->priv;

	if (vl->answer_final || (silent && vl->step == STEP_HANDSHAKE && !vl->scout_unanswered))
		return false;
	if (vl->qp)
		verbs_qp_withdraw(vl);
	verbs_destroy_id(vl);
	vl->step = STEP_NONE;
	vl->scout_unanswered = false;
	return true;
}
