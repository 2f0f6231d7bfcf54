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
	/* These are "" or 0 if the device cannot be opened. */
	char link_layer[16];
	int mtu;
	char problem[192]; /* as the library sees it */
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

#endif /* RLINK_INVENTORY_H */
