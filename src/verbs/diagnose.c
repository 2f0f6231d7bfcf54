/* SPDX-License-Identifier: MIT */
/*
 * A problem is named only if it is certain. What cannot be found out, for lack of memory say,
 * counts as none, so that "auto" does not change its mind over a passing failure.
 */
#include <dirent.h>
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include "diagnose.h"

#define CM_FILE "/dev/infiniband/rdma_cm"

/* The later a problem comes here, the closer its port is to working. */
enum problem {
	NO_DEVICE,
	NOT_LISTED,
	NO_CONNECTIONS,
	NO_ACCESS,
	NO_CM,
	NO_CM_ACCESS,
	NO_GID,
	NO_INTERFACE,
	NO_IPOIB,
	/* From here on, a problem may pass while a program runs. */
	PORT_DOWN,
	NO_SUBNET_MANAGER,
	NO_ADDRESS,
	NO_PROBLEM
};

/* The core has room for about 130 characters of each. */
static const char *const texts[] = {
	[NO_DEVICE] = "this host has no RDMA device; use tcp, or make one with 'rlink add'",
	[NOT_LISTED] = "libibverbs finds none of this host's RDMA devices; "
		       "install its drivers, and give a container /dev/infiniband",
	[NO_CONNECTIONS] = "the RDMA device has no reliable connections; use tcp",
	[NO_ACCESS] = "the RDMA device may not be opened; "
		      "allow reading and writing of /dev/infiniband/uverbs*",
	[NO_CM] = "there is no " CM_FILE "; "
		  "run 'modprobe rdma_ucm', and give a container that file",
	[NO_CM_ACCESS] = CM_FILE " may not be opened; allow reading and writing of it",
	[NO_GID] = "the RDMA port has no GID; turn RoCE on for it",
	[NO_INTERFACE] = "the RDMA port serves no interface in this network namespace; "
			 "use the host's network, a macvlan on the port, or tcp",
	[NO_IPOIB] = "the InfiniBand port has no IPoIB interface in this network namespace; "
		     "run 'modprobe ib_ipoib', or move one here",
	[PORT_DOWN] = "the RDMA port is down; bring its interface up, and check the cable",
	[NO_SUBNET_MANAGER] = "the InfiniBand port waits for a subnet manager; start opensm",
	[NO_ADDRESS] = "the RDMA port serves no IP address; "
		       "unless it is a bond's backup, give it one on an interface that is up",
	[NO_PROBLEM] = "",
};

/* rdma-core tries a second path for a file that it cannot open, so a denial may show as ENOENT. */
static bool is_lasting(int err)
{
	return err == ENODEV || err == ENOENT || err == ENXIO || err == EACCES || err == EPERM;
}

/* EFA and usNIC have transport types of their own, and only datagrams. */
static bool has_connections(const struct ibv_device *device)
{
	return device->transport_type == IBV_TRANSPORT_IB ||
	       device->transport_type == IBV_TRANSPORT_IWARP;
}

static enum problem cm_problem(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (channel)
		rdma_destroy_event_channel(channel);
	if (channel || !is_lasting(errno))
		return NO_PROBLEM;
	return faccessat(AT_FDCWD, CM_FILE, R_OK | W_OK, AT_EACCESS) && errno != ENOENT
		       ? NO_CM_ACCESS
		       : NO_CM;
}

static enum problem port_problem(struct ibv_context *context, int number,
				 const struct ibv_port_attr *attr, struct port_interface *interface)
{
	bool known = !interface_of_port(context, number, attr, interface);
	bool infiniband = context->device->transport_type == IBV_TRANSPORT_IB &&
			  attr->link_layer != IBV_LINK_LAYER_ETHERNET;
	enum problem cm = has_connections(context->device) ? cm_problem() : NO_CONNECTIONS;

	if (cm != NO_PROBLEM)
		return cm;
	if (known && !interface->has_gid && !infiniband)
		return NO_GID;
	if (known && !*interface->name)
		return infiniband ? NO_IPOIB : NO_INTERFACE;
	if (attr->state <= IBV_PORT_DOWN)
		return PORT_DOWN;
	if (attr->state < IBV_PORT_ACTIVE && infiniband)
		return NO_SUBNET_MANAGER;
	return known && !interface->addressed ? NO_ADDRESS : NO_PROBLEM;
}

const char *verbs_port_problem(struct ibv_context *context, int number,
			       const struct ibv_port_attr *attr, struct port_interface *interface)
{
	return texts[port_problem(context, number, attr, interface)];
}

static enum problem least_of_ports(struct ibv_context *context, enum problem enough)
{
	enum problem least = NO_DEVICE;
	struct ibv_device_attr device;

	if (ibv_query_device(context, &device))
		return NO_PROBLEM;
	for (int number = 1; least < enough && number <= device.phys_port_cnt; number++) {
		struct port_interface interface;
		struct ibv_port_attr attr;
		enum problem problem;

		if (ibv_query_port(context, (uint8_t)number, &attr))
			return NO_PROBLEM;
		problem = port_problem(context, number, &attr, &interface);
		least = max(least, problem);
	}
	return least;
}

static enum problem device_problem(struct ibv_device *device, enum problem enough)
{
	struct ibv_context *context;
	enum problem problem;

	if (!has_connections(device))
		return NO_CONNECTIONS;
	context = ibv_open_device(device);
	if (!context)
		return is_lasting(errno) ? NO_ACCESS : NO_PROBLEM;
	problem = least_of_ports(context, enough);
	ibv_close_device(context);
	return problem;
}

static bool kernel_has_device(void)
{
	DIR *directory = opendir("/sys/class/infiniband");
	const struct dirent *entry;
	bool found = false;

	if (!directory)
		return false;
	while (!found && (entry = readdir(directory)))
		found = *entry->d_name != '.';
	closedir(directory);
	return found;
}

/* Return the problem of the port that is closest to working, or of the first that is @enough so. */
static enum problem least_problem(enum problem enough)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	enum problem least = NO_DEVICE;

	if (!list)
		return NO_DEVICE;
	for (struct ibv_device **device = list; *device && least < enough; device++) {
		enum problem problem = device_problem(*device, enough);

		least = max(least, problem);
	}
	ibv_free_device_list(list);
	return least;
}

bool verbs_available(void)
{
	return least_problem(PORT_DOWN) >= PORT_DOWN;
}

/*
 * Return the text for the least problem, or @otherwise if some port does at least as well as @fine.
 */
static const char *explain(enum problem fine, const char *otherwise)
{
	enum problem problem = least_problem(fine);

	if (problem == NO_DEVICE && kernel_has_device())
		problem = NOT_LISTED;
	return problem < fine ? texts[problem] : otherwise;
}

const char *verbs_explain_start(int err)
{
	if (err == ENOTSUP)
		return "verbs were used before this process forked";
	return is_lasting(err) ? explain(NO_GID, NULL) : NULL;
}

/* On RoCE and iWARP, no device serves a loopback address either. */
const char *verbs_explain_no_device(void)
{
	return explain(NO_PROBLEM, "no RDMA device serves that address");
}
