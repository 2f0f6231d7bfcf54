/* SPDX-License-Identifier: MIT */
/*
 * A snapshot of the host's RDMA devices. Most of it comes from netlink, which any user may ask; the
 * rest needs the device to be opened.
 */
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
	/* These two are "" and 0 if the device cannot be opened. */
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
	bool has_driver; /* libibverbs lists the device */
	bool has_limits; /* the device could be opened and queried, so limits is valid */
	struct ibv_device_attr limits;
};

struct inventory {
	struct device *devices;
	struct ifaddrs *interfaces;
};

/*
 * Fill in @inventory. Returns 0, or an errno value that has not been printed. Call inventory_free()
 * in either case.
 */
int inventory_load(struct inventory *inventory);
void inventory_free(struct inventory *inventory);

struct device *inventory_find(const struct inventory *inventory, const char *name);
bool is_link_local(const struct sockaddr *address);
/*
 * Return the first entry, from @interfaces on, that is an IP address of @port or of a VLAN, bond or
 * bridge on top of it. Returns NULL if there is none.
 */
const struct ifaddrs *port_address(const struct port *port, const struct ifaddrs *interfaces);

#endif /* RLINK_INVENTORY_H */
