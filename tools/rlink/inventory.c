/* SPDX-License-Identifier: MIT */
/* Collecting the host's RDMA devices, ports and addresses from netlink and libibverbs. */
#include "inventory.h"
#include "netlink.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int add_port(const struct reply *reply, void *arg)
{
	struct port **end = arg, *port = calloc(1, sizeof(*port));

	if (!port)
		return ENOMEM;
	port->number = reply_number(reply, RDMA_NLDEV_ATTR_PORT_INDEX);
	port->state = reply_number(reply, RDMA_NLDEV_ATTR_PORT_STATE);
	reply_string(reply, RDMA_NLDEV_ATTR_NDEV_NAME, port->netdev, sizeof(port->netdev));
	while (*end)
		end = &(*end)->next;
	*end = port;
	return 0;
}

static int add_device(const struct reply *reply, void *arg)
{
	struct device **end = arg, *device = calloc(1, sizeof(*device));
	struct request request;

	if (!device)
		return ENOMEM;
	device->index = reply_number(reply, RDMA_NLDEV_ATTR_DEV_INDEX);
	device->node_guid = reply_number(reply, RDMA_NLDEV_ATTR_NODE_GUID);
	device->system_guid = reply_number(reply, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID);
	reply_string(reply, RDMA_NLDEV_ATTR_DEV_NAME, device->name, sizeof(device->name));
	reply_string(reply, RDMA_NLDEV_ATTR_FW_VERSION, device->firmware, sizeof(device->firmware));
	while (*end)
		end = &(*end)->next;
	*end = device;
	mnl_attr_put_u32(request_init(&request, RDMA_NLDEV_CMD_PORT_GET, NLM_F_DUMP),
			 RDMA_NLDEV_ATTR_DEV_INDEX, device->index);
	return request_send(&request, add_port, &device->ports);
}

static int add_port_details(const struct msk_port *seen, void *inventory)
{
	struct device *device = inventory_find(inventory, seen->device);

	for (struct port *port = device ? device->ports : NULL; port; port = port->next) {
		if (port->number != (unsigned int)seen->number)
			continue;
		snprintf(port->link_layer, sizeof(port->link_layer), "%s", seen->link_layer);
		port->mtu = seen->mtu;
		snprintf(port->problem, sizeof(port->problem), "%s", seen->problem);
		/* Netlink names neither an IPoIB interface, nor a container's VLAN or macvlan. */
		if (!*port->netdev)
			snprintf(port->netdev, sizeof(port->netdev), "%s", seen->netdev);
	}
	return 0;
}

static void add_device_details(struct device *device, struct ibv_device *handle)
{
	struct ibv_context *context = ibv_open_device(handle);

	device->has_driver = true;
	if (!context)
		return;
	device->has_limits = !ibv_query_device(context, &device->limits);
	ibv_close_device(context);
	/*
	 * Software drivers report their firmware version only through verbs, not through netlink.
	 */
	if (device->has_limits && !*device->firmware)
		snprintf(device->firmware, sizeof(device->firmware), "%s", device->limits.fw_ver);
}

/*
 * Add the details that only an opened device gives. A device that cannot be opened is no error
 * here: its details stay unknown, and the check command explains why.
 */
static void query_verbs(struct inventory *inventory)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	for (struct ibv_device **handle = list; handle && *handle; handle++) {
		struct device *device = inventory_find(inventory, ibv_get_device_name(*handle));

		if (device)
			add_device_details(device, *handle);
	}
	if (list)
		ibv_free_device_list(list);
	msk_each_port(add_port_details, inventory);
}

int inventory_load(struct inventory *inventory)
{
	struct request request;
	int err;

	*inventory = (struct inventory){ 0 };
	if (getifaddrs(&inventory->interfaces))
		return errno;
	request_init(&request, RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	err = request_send(&request, add_device, &inventory->devices);
	if (!err)
		query_verbs(inventory);
	return err;
}

void inventory_free(struct inventory *inventory)
{
	struct device *device;
	struct port *port;

	while ((device = inventory->devices)) {
		inventory->devices = device->next;
		while ((port = device->ports)) {
			device->ports = port->next;
			free(port);
		}
		free(device);
	}
	if (inventory->interfaces)
		freeifaddrs(inventory->interfaces);
}

struct device *inventory_find(const struct inventory *inventory, const char *name)
{
	struct device *device = inventory->devices;

	while (device && strcmp(device->name, name) != 0)
		device = device->next;
	return device;
}
