/* SPDX-License-Identifier: MIT */
#include "interfaces.h"

#include <dirent.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NET_DIRECTORY "/sys/class/net/"
#define PATH_SIZE 64
#define LOWER "lower_"
/* The kernel stacks interfaces no deeper than this. */
#define MAX_NESTING 8
/* An IPoIB interface's hardware address ends with its port's GUID. */
#define IPOIB_ADDRESS_SIZE 20
#define GUID_SIZE 8

static const char *sysfs_path(char path[PATH_SIZE], const char *interface, const char *file)
{
	snprintf(path, PATH_SIZE, NET_DIRECTORY "%.*s/%s", IF_NAMESIZE, interface, file);
	return path;
}

/* Return the GUID of an IPoIB interface's port, or NULL for any other interface. */
static const uint8_t *ipoib_guid(const struct inventory *inventory, const char *interface)
{
	for (const struct ifaddrs *i = inventory->interfaces; i; i = i->ifa_next) {
		const struct sockaddr_ll *hardware = (const void *)i->ifa_addr;

		if (hardware && hardware->sll_family == AF_PACKET &&
		    hardware->sll_hatype == ARPHRD_INFINIBAND && !strcmp(i->ifa_name, interface))
			return (const uint8_t *)hardware + offsetof(struct sockaddr_ll, sll_addr) +
			       IPOIB_ADDRESS_SIZE - GUID_SIZE;
	}
	return NULL;
}

/* Sysfs shows no link between an IPoIB partition and its parent, but they have one GUID. */
static bool on_same_port(const struct inventory *inventory, const char *a, const char *b)
{
	const uint8_t *guid = ipoib_guid(inventory, a), *other = ipoib_guid(inventory, b);

	return !strcmp(a, b) || (guid && other && !memcmp(guid, other, GUID_SIZE));
}

/*
 * Return whether @interface is @netdev, or a VLAN, bond or bridge on top of it. In sysfs, such an
 * interface has a lower_NAME link for each one below it. The kernel allows no cycles, so the
 * recursion ends.
 */
static bool is_stacked_on(const struct inventory *inventory, const char *interface,
			  const char *netdev)
{
	bool found = on_same_port(inventory, interface, netdev);
	const struct dirent *entry;
	char path[PATH_SIZE];
	DIR *directory = opendir(sysfs_path(path, interface, ""));

	if (!directory)
		return found;
	while (!found && (entry = readdir(directory)))
		found = !strncmp(entry->d_name, LOWER, strlen(LOWER)) &&
			is_stacked_on(inventory, entry->d_name + strlen(LOWER), netdev);
	closedir(directory);
	return found;
}

bool is_link_local(const struct sockaddr *address)
{
	const struct sockaddr_in6 *v6 = (const void *)address;

	return address->sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr);
}

/* An IPv4 address may have a label, such as eth0:1. */
void interface_name(const struct ifaddrs *address, char name[IF_NAMESIZE])
{
	snprintf(name, IF_NAMESIZE, "%.*s", (int)strcspn(address->ifa_name, ":"),
		 address->ifa_name);
}

const struct ifaddrs *port_address(const struct port *port, const struct inventory *inventory,
				   const struct ifaddrs *from)
{
	for (const struct ifaddrs *i = from; *port->netdev && i; i = i->ifa_next) {
		int family = i->ifa_addr ? i->ifa_addr->sa_family : AF_UNSPEC;
		char name[IF_NAMESIZE];

		if (family != AF_INET && family != AF_INET6)
			continue;
		interface_name(i, name);
		/* Skip a VLAN's link-local address, which only repeats that of its parent. */
		if (is_link_local(i->ifa_addr) ? !strcmp(name, port->netdev)
					       : is_stacked_on(inventory, name, port->netdev))
			return i;
	}
	return NULL;
}

void port_master(const struct port *port, char name[IF_NAMESIZE])
{
	snprintf(name, IF_NAMESIZE, "%s", port->netdev);
	for (int depth = 0; depth < MAX_NESTING; depth++) {
		char path[PATH_SIZE], target[256] = "";

		if (readlink(sysfs_path(path, name, "master"), target, sizeof(target) - 1) < 0)
			return;
		snprintf(name, IF_NAMESIZE, "%.*s", IF_NAMESIZE - 1, basename(target));
	}
}

bool port_is_backup(const struct port *port)
{
	char path[PATH_SIZE], state[16];
	FILE *file = fopen(sysfs_path(path, port->netdev, "bonding_slave/state"), "re");
	bool backup;

	if (!file)
		return false;
	backup = fgets(state, sizeof(state), file) && !strcmp(state, "backup\n");
	fclose(file);
	return backup;
}
