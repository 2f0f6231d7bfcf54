/* SPDX-License-Identifier: MIT */
/* The commands that change devices, and explanations for the errno values that they get. */
#include "commands.h"
#include "common/message.h"
#include "netlink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The directory in which ip-netns(8) keeps the named network namespaces. */
#define NETNS_DIRECTORY "/run/netns/"

/*
 * Send a netlink @request, and on failure print "cannot @doing" with a cause. The kernel gives only
 * an errno value, so the caller supplies the @meaning that the value @known has for its command.
 */
static int send_change(struct request *request, const char *doing, int known, const char *meaning)
{
	int err = request_send(request, NULL, NULL);

	if (err == EPERM && geteuid())
		return tool_error(err, "cannot %s: that takes root (CAP_NET_ADMIN)", doing);
	if (err == EEXIST && RDMA_NL_GET_OP(request->header.nlmsg_type) == RDMA_NLDEV_CMD_NEWLINK)
		return tool_error(err, "cannot %s: that interface has one already", doing);
	if (err && err == known)
		return tool_error(err, "cannot %s: %s", doing, meaning);
	return err ? tool_perror(err, "cannot %s", doing) : 0;
}

/* Start a netlink request about @device. Returns its header, for adding more attributes. */
static struct nlmsghdr *init_device_request(struct request *request, int command,
					    const struct device *device)
{
	struct nlmsghdr *header = request_init(request, command, 0);

	mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_DEV_INDEX, device->index);
	return header;
}

/* Check a device name here, since the kernel would truncate a long one and treat % as a pattern. */
static int check_new_name(const struct invocation *in, const char *name)
{
	if (!*name || strlen(name) >= DEVICE_NAME_SIZE || strpbrk(name, "%/"))
		return tool_error(EINVAL, "a device's name has 1 to %d characters, and no %% or /",
				  DEVICE_NAME_SIZE - 1);
	if (inventory_find(&in->inventory, name))
		return tool_error(EEXIST, "there is a device '%s' already", name);
	return 0;
}

int command_add(const struct invocation *in)
{
	struct request request;
	struct nlmsghdr *header = request_init(&request, RDMA_NLDEV_CMD_NEWLINK, 0);
	int err = check_new_name(in, in->args[0]);

	if (err)
		return err;
	if (strcmp(in->type, "rxe") != 0 && strcmp(in->type, "siw") != 0)
		return tool_error(EINVAL, "the type is rxe or siw, not '%s'", in->type);
	if (strlen(in->netdev) >= IF_NAMESIZE || !if_nametoindex(in->netdev))
		return tool_error(ENODEV, "there is no network interface '%s'", in->netdev);
	mnl_attr_put_strz(header, RDMA_NLDEV_ATTR_DEV_NAME, in->args[0]);
	mnl_attr_put_strz(header, RDMA_NLDEV_ATTR_LINK_TYPE, in->type);
	mnl_attr_put_strz(header, RDMA_NLDEV_ATTR_NDEV_NAME, in->netdev);
	return send_change(
		&request, "add the device", EINVAL,
		"the kernel has no driver of that type, or that interface does not suit it");
}

int command_del(const struct invocation *in)
{
	struct request request;

	init_device_request(&request, RDMA_NLDEV_CMD_DELLINK, in->device);
	return send_change(&request, "remove the device", EINVAL,
			   "only software devices can be removed");
}

int command_rename(const struct invocation *in)
{
	struct request request;
	int err = check_new_name(in, in->args[1]);

	if (err)
		return err;
	mnl_attr_put_strz(init_device_request(&request, RDMA_NLDEV_CMD_SET, in->device),
			  RDMA_NLDEV_ATTR_DEV_NAME, in->args[1]);
	return send_change(&request, "rename the device", EEXIST,
			   "another namespace has one of that name");
}

int command_netns(const struct invocation *in)
{
	const char *name = in->args[1];
	struct request request;
	char path[PATH_MAX];
	int fd, err;

	snprintf(path, sizeof(path), "%s%s", strchr(name, '/') ? "" : NETNS_DIRECTORY, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return tool_perror(errno, "cannot open the namespace %s", path);
	mnl_attr_put_u32(init_device_request(&request, RDMA_NLDEV_CMD_SET, in->device),
			 RDMA_NLDEV_NET_NS_FD, fd);
	err = send_change(&request, "move the device", EOPNOTSUPP,
			  "that takes 'rlink netns-mode exclusive', and a driver that allows it");
	close(fd);
	return err;
}

static int print_mode(const struct reply *reply, void *arg)
{
	puts(reply_number(reply, RDMA_NLDEV_SYS_ATTR_NETNS_MODE) ? "shared" : "exclusive");
	return 0;
}

int command_netns_mode(const struct invocation *in)
{
	const char *mode = in->args[0];
	struct request request;
	int err;

	if (!mode) {
		request_init(&request, RDMA_NLDEV_CMD_SYS_GET, 0);
		err = request_send(&request, print_mode, NULL);
		return err ? tool_perror(err, "cannot get the mode") : 0;
	}
	if (strcmp(mode, "shared") != 0 && strcmp(mode, "exclusive") != 0)
		return tool_error(EINVAL, "the mode is shared or exclusive, not '%s'", mode);
	mnl_attr_put_u8(request_init(&request, RDMA_NLDEV_CMD_SYS_SET, 0),
			RDMA_NLDEV_SYS_ATTR_NETNS_MODE, !strcmp(mode, "shared"));
	return send_change(&request, "set the mode", EBUSY,
			   "it can change only while there is no other network namespace");
}
