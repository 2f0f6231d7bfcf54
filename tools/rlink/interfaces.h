/* SPDX-License-Identifier: MIT */
/* How network interfaces are stacked on a port's own, and which addresses that gives the port. */
#ifndef RLINK_INTERFACES_H
#define RLINK_INTERFACES_H

#include "inventory.h"

bool is_link_local(const struct sockaddr *address);
/*
 * Return the first entry, from @from on, that is an IP address of @port, or of a VLAN, bond, bridge
 * or IPoIB partition on top of it. Returns NULL if there is none.
 */
const struct ifaddrs *port_address(const struct port *port, const struct inventory *inventory,
				   const struct ifaddrs *from);
/* Get the name of the interface that has @address. */
void interface_name(const struct ifaddrs *address, char name[IF_NAMESIZE]);
/* Get the topmost bond or bridge that @port's interface is part of, or else that interface. */
void port_master(const struct port *port, char name[IF_NAMESIZE]);
/* Return whether @port's interface is in a bond that keeps it for a failover. */
bool port_is_backup(const struct port *port);

#endif /* RLINK_INTERFACES_H */
