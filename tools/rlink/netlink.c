/* SPDX-License-Identifier: MIT */
/* Sending a request to the kernel's RDMA netlink interface, and parsing the replies. */
#include "netlink.h"

#include <errno.h>
#include <stdio.h>

/* The most bytes that the kernel puts in one part of a dump. */
#define ANSWER_SIZE 32768

struct handler {
	int (*handle)(const struct reply *reply, void *arg);
	void *arg;
};

struct nlmsghdr *request_init(struct request *request, int command, int flags)
{
	*request = (struct request){ .header = {
					     .nlmsg_len = MNL_NLMSG_HDRLEN,
					     .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command),
					     .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags,
				     } };
	return &request->header;
}

static int parse_reply(const struct nlmsghdr *header, void *arg)
{
	const struct handler *handler = arg;
	struct reply reply = { 0 };
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, header, 0)
		if (mnl_attr_get_type(attribute) < RDMA_NLDEV_ATTR_MAX)
			reply.attributes[mnl_attr_get_type(attribute)] = attribute;
	errno = handler->handle ? handler->handle(&reply, handler->arg) : 0;
	return errno ? MNL_CB_ERROR : MNL_CB_OK;
}

static int transact(struct mnl_socket *socket, const struct nlmsghdr *header,
		    struct handler *handler)
{
	_Alignas(struct nlmsghdr) char answer[ANSWER_SIZE];
	int status = MNL_CB_OK;

	if (mnl_socket_sendto(socket, header, header->nlmsg_len) < 0)
		return errno;
	while (status == MNL_CB_OK) {
		ssize_t size = mnl_socket_recvfrom(socket, answer, sizeof(answer));

		status = size < 0 ? MNL_CB_ERROR
				  : mnl_cb_run(answer, size, 0, 0, parse_reply, handler);
	}
	return status == MNL_CB_ERROR ? errno : 0;
}

int request_send(struct request *request, int (*handle)(const struct reply *reply, void *arg),
		 void *arg)
{
	struct mnl_socket *socket = mnl_socket_open(NETLINK_RDMA);
	int err;

	if (!socket)
		return errno;
	err = transact(socket, &request->header, &(struct handler){ handle, arg });
	mnl_socket_close(socket);
	return err;
}

uint64_t reply_number(const struct reply *reply, int type)
{
	const struct nlattr *attribute = reply->attributes[type];

	switch (attribute ? mnl_attr_get_payload_len(attribute) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attribute);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attribute);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attribute);
	default:
		return 0;
	}
}

void reply_string(const struct reply *reply, int type, char *out, size_t size)
{
	const struct nlattr *attribute = reply->attributes[type];

	snprintf(out, size, "%.*s", attribute ? mnl_attr_get_payload_len(attribute) : 0,
		 attribute ? mnl_attr_get_str(attribute) : "");
}
