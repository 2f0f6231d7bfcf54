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

int verbs_create_id(struct link *link)
{
	struct verbs_cm *cm = link->provider->priv;
	struct verbs_link *vl = link->priv;
	struct rdma_cm_id *id;

	if (rdma_create_id(cm->channel, &id, vl, link->trans->conn_type))
		return link_blame(link, "rdma_create_id", last_error());
	vl = vl ?: verbs_wrap_id(id);
	if (!vl) {
		rdma_destroy_id(id);
		return ENOMEM;
	}
	vl->id = id;
	verbs_attach(vl, link);
	return 0;
}

void verbs_destroy_id(struct verbs_link *vl)
{
	verbs_scout_stop(vl);
	verbs_qp_destroy(vl);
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
