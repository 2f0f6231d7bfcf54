/* SPDX-License-Identifier: MIT */
/* Making, binding and freeing a link's id. All of it runs under the CM lock. */
#include "verbs.h"

struct verbs_link *verbs_wrap_id(struct rdma_cm_id *id)
{
	struct verbs_link *vl = calloc(1, sizeof(*vl));

	if (!vl)
		return NULL;
	vl->id = id;
	id->context = vl;
	return vl;
}

void verbs_attach(struct verbs_link *vl, struct link *link)
{
	vl->link = link;
	link->priv = vl;
	link_expose(link, vl->id, NULL);
}

/* RoCE uses the type of service when it resolves the route, so that cannot be set later. */
int verbs_new_id(struct link *link, enum rdma_port_space space, struct rdma_cm_id **out)
{
	struct verbs_cm *cm = link->provider->priv;
	uint8_t tos = (uint8_t)link->options.tos;
	struct rdma_cm_id *id;
	int err;

	if (rdma_create_id(cm->channel, &id, link->priv, space))
		return last_error();
	if (link->options.tos >= 0 &&
	    rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos))) {
		err = last_error();
		rdma_destroy_id(id);
		return err;
	}
	*out = id;
	return 0;
}

int verbs_create_id(struct link *link)
{
	struct verbs_link *vl = link->priv;
	struct rdma_cm_id *id = NULL;
	int err = verbs_new_id(link, link->trans->conn_type, &id);

	if (err)
		return link_blame(link, "rdma_create_id", err);
	vl = vl ?: verbs_wrap_id(id);
	if (!vl) {
		rdma_destroy_id(id);
		return ENOMEM;
	}
	vl->id = id;
	verbs_attach(vl, link);
	return 0;
}

void verbs_scout_stop(struct verbs_link *vl)
{
	if (vl->scout)
		rdma_destroy_id(vl->scout);
	vl->scout = NULL;
}

void verbs_destroy_id(struct verbs_link *vl)
{
	verbs_scout_stop(vl);
	if (vl->pair && vl->pair->live && !vl->pair->closing)
		reclaim_request(vl->pair);
	verbs_qp_retire(vl);
	if (vl->id)
		rdma_destroy_id(vl->id);
	vl->id = NULL;
	link_expose(vl->link, NULL, NULL);
}

void verbs_release(struct link *link)
{
	struct verbs_link *vl = link->priv;

	assert_cm_held(link);
	if (vl->unanswered)
		verbs_refuse(vl->id, vl->wants_mark, link->local_data, link->local_data_size);
	netwatch_free(vl->netwatch);
	if (vl->ipv4_id)
		rdma_destroy_id(vl->ipv4_id);
	verbs_destroy_id(vl);
	link->priv = NULL;
	free(vl);
}

int verbs_blame(struct link *link, const char *step, int err)
{
	return link_blame(link, err == ENODEV ? verbs_explain_no_device() : step, err);
}

void verbs_learn_source(struct verbs_link *vl)
{
	address_copy(&vl->link->src, rdma_get_local_addr(vl->id));
	vl->link->device = vl->id->verbs;
}

/* Where a wildcard is involved, the kernel reports a busy port as a bad address. */
int verbs_bind_id(struct rdma_cm_id *id, sockaddr_union_t addr)
{
	if (!rdma_bind_addr(id, &addr.sa))
		return 0;
	if (errno == EADDRNOTAVAIL) {
		address_set_port(&addr, 0);
		errno = rdma_bind_addr(id, &addr.sa) ? EADDRNOTAVAIL : EADDRINUSE;
	}
	return -1;
}
