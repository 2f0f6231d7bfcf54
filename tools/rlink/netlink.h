/* SPDX-License-Identifier: MIT */
/* A small client for the kernel's RDMA netlink interface. It prints nothing. */
#ifndef RLINK_NETLINK_H
#define RLINK_NETLINK_H

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

/* The error that request_send() returns on a kernel without RDMA support. */
#define NO_KERNEL_SUPPORT EPROTONOSUPPORT
#define NO_KERNEL_SUPPORT_TEXT "this kernel has no RDMA support, or its modules are not loaded"

/* A netlink request, with room for its attributes. */
struct request {
	struct nlmsghdr header;
	char attributes[512];
};

/* The attributes of one reply message, indexed by their RDMA_NLDEV_ATTR_ numbers. */
struct reply {
	const struct nlattr *attributes[RDMA_NLDEV_ATTR_MAX];
};

/* Start a request. @flags is 0 or NLM_F_DUMP. Returns the header, for mnl_attr_put(). */
struct nlmsghdr *request_init(struct request *request, int command, int flags);
/*
 * Send @request, and call @handle, unless it is NULL, for each reply message. Returns 0, or the
 * first errno value from the kernel or from @handle.
 */
int request_send(struct request *request, int (*handle)(const struct reply *reply, void *arg),
		 void *arg);

/* Get an attribute of @reply. An absent attribute reads as 0, or as "". */
uint64_t reply_number(const struct reply *reply, int type);
void reply_string(const struct reply *reply, int type, char *out, size_t size);

#endif /* RLINK_NETLINK_H */
