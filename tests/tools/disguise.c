/* SPDX-License-Identifier: MIT */
/*
 * Preloaded, this makes Soft-RoCE look like a device that the guest cannot have, as far as listing
 * goes. $DISGUISE is "efa", "usnic" or "infiniband". With the last, interfaces named ib* look like
 * IPoIB's, and those named ib0* belong to the port.
 */
#include <dlfcn.h>
#include <errno.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <string.h>

/* The system's headers have other names for the parameters, some of them reserved. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define REAL(function, version) ((__typeof__(function) *)dlvsym(RTLD_NEXT, #function, version))

static const union ibv_gid port_gid = { .raw = { 0xfe, 0x80, [8] = 0, 2, 0xc9, 3, 0, 7, 8, 9 } };
static int (*real_query_port)(struct ibv_context *context, uint8_t number,
			      struct ibv_port_attr *attr, size_t size);

static int disguised_as(const char *kind)
{
	return !strcmp(getenv("DISGUISE") ?: "", kind);
}

struct ibv_device **ibv_get_device_list(int *count)
{
	struct ibv_device **list = REAL(ibv_get_device_list, "IBVERBS_1.1")(count);

	for (struct ibv_device **device = list; device && *device; device++) {
		if (disguised_as("efa"))
			(*device)->transport_type = IBV_TRANSPORT_UNSPECIFIED;
		if (disguised_as("usnic"))
			(*device)->transport_type = IBV_TRANSPORT_USNIC_UDP;
	}
	return list;
}

static int query_infiniband_port(struct ibv_context *context, uint8_t number,
				 struct ibv_port_attr *attr, size_t size)
{
	int err = real_query_port(context, number, attr, size);

	attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
	return err;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device, "IBVERBS_1.1")(device);
	struct verbs_context *ops = context ? verbs_get_ctx(context) : NULL;

	if (ops && disguised_as("infiniband")) {
		real_query_port = ops->query_port;
		ops->query_port = query_infiniband_port;
	}
	return context;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t number, uint32_t index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
	if (!disguised_as("infiniband"))
		return REAL(_ibv_query_gid_ex, "IBVERBS_1.11")(context, number, index, entry, flags,
							       size);
	*entry = (struct ibv_gid_entry){ .gid = port_gid, .port_num = number };
	return index ? ENODATA : 0;
}

/* The address is a queue pair's number and a GID. The C library has left room for it. */
static void make_ipoib(struct sockaddr_ll *hardware, const char *name)
{
	uint8_t *bytes = (uint8_t *)hardware + offsetof(struct sockaddr_ll, sll_addr);

	hardware->sll_hatype = ARPHRD_INFINIBAND;
	hardware->sll_halen = 4 + sizeof(port_gid);
	memcpy(bytes + 4, &port_gid, sizeof(port_gid));
	bytes[hardware->sll_halen - 1] += name[2] != '0';
}

int getifaddrs(struct ifaddrs **all)
{
	int result = ((__typeof__(getifaddrs) *)dlsym(RTLD_NEXT, "getifaddrs"))(all);

	if (result || !disguised_as("infiniband"))
		return result;
	for (struct ifaddrs *i = *all; i; i = i->ifa_next)
		if (i->ifa_addr && i->ifa_addr->sa_family == AF_PACKET &&
		    !strncmp(i->ifa_name, "ib", 2))
			make_ipoib((struct sockaddr_ll *)i->ifa_addr, i->ifa_name);
	return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
