/* SPDX-License-Identifier: MIT */
/*
 * Every network namespace sees a port's table of GIDs, but the interface index in an entry is that
 * of some namespace, and may mean another interface here. So an entry has to match in more than
 * that.
 */
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "interface.h"

/* An IPoIB interface's hardware address ends with its port's GUID, as the port's GIDs do. */
#define IPOIB_ADDRESS_SIZE 20
#define GUID_SIZE 8

/* Return the hardware address of an entry that stands for an interface itself, or else NULL. */
static const struct sockaddr_ll *hardware_of(const struct ifaddrs *i)
{
	return i->ifa_addr && i->ifa_addr->sa_family == AF_PACKET ? (void *)i->ifa_addr : NULL;
}

/* The C library makes room for more than the eight bytes that sll_addr declares. */
static const uint8_t *bytes_of(const struct sockaddr_ll *hardware)
{
	return (const uint8_t *)hardware + offsetof(struct sockaddr_ll, sll_addr);
}

/* Write an address as RoCE has it in a GID. Returns false if it is no IP address. */
static bool to_gid(const struct sockaddr *sa, struct in6_addr *gid)
{
	if (!sa || (sa->sa_family != AF_INET && sa->sa_family != AF_INET6))
		return false;
	if (sa->sa_family == AF_INET6) {
		*gid = ((const struct sockaddr_in6 *)sa)->sin6_addr;
		return true;
	}
	*gid = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
	memcpy(&gid->s6_addr[12], &((const struct sockaddr_in *)sa)->sin_addr, 4);
	return true;
}

/* Return whether the interface @name has the address @wanted or, for NULL, a usable one. */
static bool has_address(const struct ifaddrs *all, const char *name, const void *wanted)
{
	size_t length = strlen(name);
	struct in6_addr gid;

	for (const struct ifaddrs *i = all; i; i = i->ifa_next) {
		/* An IPv4 address may have a label, such as eth0:1. */
		if (strcspn(i->ifa_name, ":") != length || memcmp(i->ifa_name, name, length) != 0 ||
		    !to_gid(i->ifa_addr, &gid))
			continue;
		if (wanted ? !memcmp(&gid, wanted, sizeof(gid))
			   : i->ifa_flags & IFF_UP && !IN6_IS_ADDR_LINKLOCAL(&gid))
			return true;
	}
	return false;
}

static const struct ifaddrs *with_index(const struct ifaddrs *all, uint32_t index)
{
	for (const struct ifaddrs *i = all; i; i = i->ifa_next)
		if (hardware_of(i) && (uint32_t)hardware_of(i)->sll_ifindex == index)
			return i;
	return NULL;
}

/* The first name stands, since an interface is listed before those that are made on top of it. */
static void note(struct port_interface *found, const char *name, bool addressed)
{
	if (!*found->name)
		snprintf(found->name, sizeof(found->name), "%s", name);
	found->addressed |= addressed;
}

/* A port has a GID that is made from its MAC address, even while its interface is down. */
static bool is_default_gid(const uint8_t *gid, const struct sockaddr_ll *hardware)
{
	const uint8_t *mac = bytes_of(hardware);

	return hardware->sll_halen == ETH_ALEN && !memcmp(gid + 9, mac + 1, 2) &&
	       !memcmp(gid + 13, mac + 3, 3);
}

/* The kernel enters each address that the port serves: those of VLANs, bonds and bridges too. */
static void match_roce(const struct ifaddrs *all, const struct ibv_gid_entry *entry,
		       struct port_interface *found)
{
	const struct ifaddrs *i = with_index(all, entry->ndev_ifindex);
	struct in6_addr gid;

	memcpy(&gid, entry->gid.raw, sizeof(gid));
	if (i && has_address(all, i->ifa_name, &gid))
		note(found, i->ifa_name, !IN6_IS_ADDR_LINKLOCAL(&gid));
	else if (i && is_default_gid(entry->gid.raw, hardware_of(i)))
		note(found, i->ifa_name, false);
}

static bool is_ipoib_on(const struct sockaddr_ll *hardware, const union ibv_gid *gid)
{
	return hardware && hardware->sll_hatype == ARPHRD_INFINIBAND &&
	       hardware->sll_halen == IPOIB_ADDRESS_SIZE &&
	       !memcmp(bytes_of(hardware) + IPOIB_ADDRESS_SIZE - GUID_SIZE,
		       &gid->global.interface_id, GUID_SIZE);
}

/*
 * Partitions have the port's GUID too. A bond borrows that of its active port, and gives no name.
 */
static void match_ipoib(const struct ifaddrs *all, const struct ibv_gid_entry *entry,
			struct port_interface *found)
{
	for (const struct ifaddrs *i = all; i; i = i->ifa_next)
		if (is_ipoib_on(hardware_of(i), &entry->gid))
			note(found, i->ifa_flags & IFF_MASTER ? "" : i->ifa_name,
			     has_address(all, i->ifa_name, NULL));
}

/* Return whether sysfs shows that the port's interface is not called @name. */
static bool named_otherwise(const struct ibv_device *device, uint32_t number, const char *name)
{
	char path[sizeof(device->ibdev_path) + 48], theirs[IF_NAMESIZE + 1] = "";
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "%s/ports/%u/gid_attrs/ndevs/0", device->ibdev_path, number);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	size = read(fd, theirs, sizeof(theirs) - 1);
	close(fd);
	theirs[strcspn(theirs, "\n")] = '\0';
	return size > 0 && strcmp(theirs, name) != 0;
}

static bool same_mac(const struct sockaddr_ll *a, const struct sockaddr_ll *b)
{
	return a && a->sll_halen == b->sll_halen && !memcmp(bytes_of(a), bytes_of(b), a->sll_halen);
}

/*
 * The GID is the MAC address that the interface had at first, which proves nothing, so the name
 * has to match. VLANs have no entries, and are known by the MAC address that they inherit.
 */
static void match_iwarp(const struct ifaddrs *all, const struct ibv_device *device,
			const struct ibv_gid_entry *entry, struct port_interface *found)
{
	const struct ifaddrs *own = with_index(all, entry->ndev_ifindex);

	if (!own || named_otherwise(device, entry->port_num, own->ifa_name))
		return;
	for (const struct ifaddrs *i = all; i; i = i->ifa_next)
		if (same_mac(hardware_of(i), hardware_of(own)))
			note(found, own->ifa_name, has_address(all, i->ifa_name, NULL));
}

static int match_entry(const struct ifaddrs *all, struct ibv_context *context, bool ethernet,
		       const struct ibv_gid_entry *entry, struct port_interface *found)
{
	bool iwarp = context->device->transport_type == IBV_TRANSPORT_IWARP;

	/* Older kernels do not say which interface an iWARP port has. */
	if (iwarp && !entry->ndev_ifindex)
		return ENOTSUP;
	found->has_gid = true;
	if (iwarp)
		match_iwarp(all, context->device, entry, found);
	else if (ethernet)
		match_roce(all, entry, found);
	else
		match_ipoib(all, entry, found);
	return 0;
}

int interface_of_port(struct ibv_context *context, int number, const struct ibv_port_attr *attr,
		      struct port_interface *found)
{
	bool ethernet = attr->link_layer == IBV_LINK_LAYER_ETHERNET;
	struct ifaddrs *all;
	int err = 0;

	*found = (struct port_interface){ 0 };
	if (getifaddrs(&all))
		return last_error();
	for (int index = 0; !err && !found->addressed && index < attr->gid_tbl_len; index++) {
		struct ibv_gid_entry entry;

		err = ibv_query_gid_ex(context, (uint32_t)number, (uint32_t)index, &entry, 0);
		if (!err)
			err = match_entry(all, context, ethernet, &entry, found);
		else if (err == ENODATA)
			err = 0;
	}
	freeifaddrs(all);
	return err;
}

bool interface_carries(const sockaddr_union_t *addr)
{
	struct in6_addr wanted, gid;
	bool running = false;
	struct ifaddrs *all;

	if (!to_gid(&addr->sa, &wanted) || getifaddrs(&all))
		return false;
	for (const struct ifaddrs *i = all; i && !running; i = i->ifa_next)
		running = i->ifa_flags & IFF_RUNNING && to_gid(i->ifa_addr, &gid) &&
			  IN6_ARE_ADDR_EQUAL(&gid, &wanted);
	freeifaddrs(all);
	return running;
}
