/* SPDX-License-Identifier: MIT */
/* Finding the network interfaces that go with an RDMA port, or with an address. */
#ifndef VAHANA_VERBS_INTERFACE_H
#define VAHANA_VERBS_INTERFACE_H

#include <infiniband/verbs.h>
#include <net/if.h>

#include "base/address.h"

/* What a port has in this thread's network namespace. */
struct port_interface {
	char name[IF_NAMESIZE]; /* "" if it has no interface here */
	bool addressed; /* it, or one on top of it, has an address that is not link-local */
	bool has_gid;
};

/* Returns an errno value if the answer cannot be had. */
int interface_of_port(struct ibv_context *context, int number, const struct ibv_port_attr *attr,
		      struct port_interface *found);
/* Return whether @addr is on an interface that is up and has a carrier. */
bool interface_carries(const sockaddr_union_t *addr);

#endif
