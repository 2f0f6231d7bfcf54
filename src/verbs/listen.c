/* SPDX-License-Identifier: MIT */
/* A listener's ids. All of this runs under the CM lock. */
#include "verbs.h"

/* This is the kernel's queue of connection requests. The core keeps the listen backlog. */
#define KERNEL_BACKLOG 1024

/* On iWARP, the kernel turns away the IPv4 clients of a listener on "::". */
static bool needs_ipv4_id(const sockaddr_union_t *addr)
{
	return addr->sa.sa_family == AF_INET6 &&
	       IN6_IS_ADDR_UNSPECIFIED(&addr->sa_int6.sin6_addr) && verbs_iwarp_present();
}

static int listen_on_ipv4(struct verbs_link *vl)
{
	sockaddr_union_t any = { .sa_stor.ss_family = AF_INET };
	struct rdma_cm_id *id;

	if (rdma_create_id(vl->id->channel, &id, vl, vl->id->ps))
		return -1;
	vl->ipv4_id = id;
	address_set_port(&any, rdma_get_src_port(vl->id));
	return verbs_bind_id(id, any) ?: rdma_listen(id, KERNEL_BACKLOG);
}

/* Undo verbs_create_id() after a call has failed with errno. */
static int blame_and_release(struct link *link)
{
	int err = last_error();

	verbs_release(link);
	return verbs_blame(link, NULL, err);
}

int verbs_listen(struct link *link)
{
	int err = verbs_create_id(link), split = needs_ipv4_id(&link->src);
	struct verbs_link *vl = link->priv;

	if (err)
		return err;
	/* If the option cannot be set, the system's default decides, and one id has to do. */
	if (rdma_set_option(vl->id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &split, sizeof(split)))
		split = false;
	if (verbs_bind_id(vl->id, link->src) || rdma_listen(vl->id, KERNEL_BACKLOG) ||
	    (split && listen_on_ipv4(vl)))
		return blame_and_release(link);
	verbs_learn_source(vl);
	return 0;
}
