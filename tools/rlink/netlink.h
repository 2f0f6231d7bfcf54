/* SPDX-License-Identifier: MIT */
/* The kernel's RDMA netlink interface. Nothing is printed here. */
#ifndef RLINK_NETLINK_H
#define RLINK_NETLINK_H

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

/* What a request gives on a kernel without RDMA. */
#define NO_KERNEL_SUPPORT EPROTONOSUPPORT
#define NO_KERNEL_SUPPORT_TEXT "this kernel has no RDMA support, or its modules are not loaded"

struct request {
	struct nlmsghdr header;
	char attributes[512];
};

/* One message of an answer, by RDMA_NLDEV_ATTR_ number. */
struct reply {
	const struct nlattr *attributes[RDMA_NLDEV_ATTR_MAX];
};

/* Returns the header, for mnl_attr_put(). @flags is 0 or NLM_F_DUMP. */
struct nlmsghdr *request_init(struct request *request, int command, int flags);
/* Call @take, if it is not NULL, for each message of the answer. 0, or the first errno value. */
int request_send(struct request *request, int (*take)(const struct reply *reply, void *arg),
		 void *arg);

/* One that is absent reads as 0, or as "". */
uint64_t reply_number(const struct reply *reply, int type);
void reply_string(const struct reply *reply, int type, char *out, size_t size);

#endif /* RLINK_NETLINK_H */
