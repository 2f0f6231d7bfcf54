/* SPDX-License-Identifier: MIT */
/* Listing the host's RDMA devices and their ports. */
#include <string.h>

#include "base/cancel.h"
#include "base/error.h"
#include "verbs.h"

struct walk {
	int (*visit)(const struct msk_port *port, void *arg);
	void *arg;
	int verdict; /* the visitor's last result, which ends the walk unless it is 0 */
};

static int count_devices(int *iwarp)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	int count = 0;

	*iwarp = 0;
	if (!list)
		return 0;
	for (; list[count]; count++)
		*iwarp += list[count]->transport_type == IBV_TRANSPORT_IWARP;
	ibv_free_device_list(list);
	return count;
}

bool verbs_device_present(void)
{
	int iwarp;

	return count_devices(&iwarp);
}

enum tcp_overlap verbs_tcp_overlap(void *device)
{
	int iwarp, count;

	if (device)
		return is_iwarp(device) ? OVERLAP_ALL : OVERLAP_NONE;
	count = count_devices(&iwarp);
	return !iwarp ? OVERLAP_NONE : iwarp < count ? OVERLAP_SOME : OVERLAP_ALL;
}

/* No attribute tells of immediate data: InfiniBand and RoCE require it, and iWARP seldom has it. */
unsigned int verbs_capabilities(const struct ibv_context *context,
				const struct ibv_device_attr *attr)
{
	return (attr->max_qp_init_rd_atom ? MSK_CAP_READ : 0) |
	       (is_iwarp(context) ? 0 : MSK_CAP_IMMEDIATE) |
	       (attr->atomic_cap == IBV_ATOMIC_NONE ? 0 : MSK_CAP_ATOMIC);
}

static const char *link_layer(const struct ibv_context *context, const struct ibv_port_attr *attr)
{
	if (is_iwarp(context))
		return "iWARP";
	return attr->link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";
}

static int walk_ports(struct walk *walk, struct ibv_context *context)
{
	struct ibv_device_attr device;
	int err = ibv_query_device(context, &device);

	for (int number = 1; !err && !walk->verdict && number <= device.phys_port_cnt; number++) {
		struct ibv_port_attr attr;
		struct port_interface interface;
		struct msk_port port;

		err = ibv_query_port(context, (uint8_t)number, &attr);
		if (err)
			break;
		port = (struct msk_port){
			.device = ibv_get_device_name(context->device),
			.netdev = interface.name,
			.link_layer = link_layer(context, &attr),
			.number = number,
			.state = attr.state,
			.mtu = 128 << attr.active_mtu,
			.capabilities = verbs_capabilities(context, &device),
			.max_depth =
				min(device.max_qp_wr, (device.max_cqe + OWN_SENDS) / 2) - OWN_SENDS,
			.max_sge = min(device.max_sge, QUEUE_MAX_SGE),
			.problem = verbs_port_problem(context, number, &attr, &interface),
		};
		walk->verdict = walk->visit(&port, walk->arg);
	}
	return err;
}

static int walk_device(struct walk *walk, struct ibv_device *device)
{
	struct ibv_context *context = ibv_open_device(device);
	int err;

	if (!context)
		return last_error();
	err = walk_ports(walk, context);
	ibv_close_device(context);
	return err;
}

PUBLIC int msk_each_port(int (*visit)(const struct msk_port *port, void *arg), void *arg)
{
	struct walk walk = { visit, arg, 0 };
	struct ibv_device **list;
	CANCEL_GUARD(guard);
	int failure = 0;

	if (!visit)
		return error_set(NULL, EINVAL, "cannot list the ports: visit is NULL");
	list = ibv_get_device_list(NULL);
	/* A kernel without RDMA support gives ENOSYS, and simply has no ports. */
	if (!list && errno == ENOSYS)
		return 0;
	if (!list)
		return error_set(NULL, last_error(), "cannot list the devices: %s",
				 strerror(errno));
	for (struct ibv_device **device = list; *device && !walk.verdict; device++) {
		int err = walk_device(&walk, *device);

		if (err && !failure)
			failure = error_set(NULL, err, "cannot list the ports of %s: %s",
					    ibv_get_device_name(*device), strerror(err));
	}
	ibv_free_device_list(list);
	return walk.verdict ?: failure;
}
