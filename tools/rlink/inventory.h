/* SPDX-License-Identifier: MIT */
/* The host's RDMA devices: what the kernel tells anyone, and what takes opening them. */
#ifndef RLINK_INVENTORY_H
#define RLINK_INVENTORY_H

#include <ifaddrs.h>
#include <net/if.h>
#include <stdbool.h>
#include <vahana.h>

#define DEVICE_NAME_SIZE 64

struct port {
	struct port *next;
	unsigned int number;
	enum ibv_port_state state;
	char netdev[IF_NAMESIZE];
	/* "" and 0 if the device cannot be opened. */
	char link_layer[16];
	int mtu;
};

struct device {
	struct device *next;
	uint32_t index;
	char name[DEVICE_NAME_SIZE];
	char firmware[64];
	uint64_t node_guid, system_guid;
	struct port *ports;
	bool has_driver; /* libibverbs knows it */
	bool has_limits; /* and could open it */
	struct ibv_device_attr limits;
};

struct inventory {
	struct device *devices;
	struct ifaddrs *interfaces;
};

/* 0 or an errno value, not yet printed. inventory_free() is due either way. */
int inventory_take(struct inventory *inventory);
void inventory_free(struct inventory *inventory);

struct device *inventory_find(const struct inventory *inventory, const char *name);
bool is_link_local(const struct sockaddr *address);
/* From @interfaces on, the first IP address of @port, or of a VLAN or bond on it; or NULL. */
const struct ifaddrs *port_address(const struct port *port, const struct ifaddrs *interfaces);

#endif /* RLINK_INVENTORY_H */
