/* SPDX-License-Identifier: MIT */
/* The list command, which prints the devices and their ports. */
#include "commands.h"
#include "common/message.h"
#include "interfaces.h"
#include "common/output.h"

#include <arpa/inet.h>
#include <stdio.h>

const char *port_state_name(enum ibv_port_state state)
{
	static const char *const names[] = { "NOP",   "DOWN",	"INIT",
					     "ARMED", "ACTIVE", "ACTIVE_DEFER" };

	return (size_t)state < sizeof(names) / sizeof(*names) ? names[state] : "UNKNOWN";
}

static void put(struct output *out, const char *key, const char *value)
{
	output_string(out, key, key, value);
}

static void put_guid(struct output *out, const char *key, uint64_t guid)
{
	char text[sizeof("0000:0000:0000:0000")];

	snprintf(text, sizeof(text), "%04x:%04x:%04x:%04x", (uint16_t)(guid >> 48),
		 (uint16_t)(guid >> 32), (uint16_t)(guid >> 16), (uint16_t)guid);
	put(out, key, text);
}

static void put_address(struct output *out, const struct sockaddr *address)
{
	const sockaddr_union_t *any = (const void *)address;
	const void *raw = address->sa_family == AF_INET ? (const void *)&any->sa_in.sin_addr
							: &any->sa_int6.sin6_addr;
	char text[INET6_ADDRSTRLEN];

	output_string(out, NULL, "address", inet_ntop(address->sa_family, raw, text, sizeof(text)));
}

static void put_port(struct output *out, const struct port *port, const struct inventory *inventory)
{
	output_open_record(out, NULL);
	output_number(out, "port", port->number);
	put(out, "state", port_state_name(port->state));
	put(out, "link_layer", port->link_layer);
	if (port->mtu)
		output_number(out, "mtu", port->mtu);
	else
		put(out, "mtu", "");
	put(out, "netdev", port->netdev);
	output_open_list(out, "addresses");
	for (const struct ifaddrs *i = inventory->interfaces;
	     (i = port_address(port, inventory, i)); i = i->ifa_next)
		put_address(out, i->ifa_addr);
	output_close_list(out);
	put(out, "problem", port->problem);
	output_close_record(out);
}

#define PUT_LIMIT(name) output_number(out, #name, limits->name)

static void put_limits(struct output *out, const struct ibv_device_attr *limits)
{
	output_open_record(out, "limits");
	PUT_LIMIT(max_qp);
	PUT_LIMIT(max_qp_wr);
	PUT_LIMIT(max_sge);
	PUT_LIMIT(max_sge_rd);
	PUT_LIMIT(max_qp_rd_atom);
	PUT_LIMIT(max_qp_init_rd_atom);
	PUT_LIMIT(max_cq);
	PUT_LIMIT(max_cqe);
	PUT_LIMIT(max_srq);
	PUT_LIMIT(max_srq_wr);
	PUT_LIMIT(max_pd);
	PUT_LIMIT(max_mr);
	PUT_LIMIT(max_mr_size);
	output_close_record(out);
}

static void put_device(struct output *out, const struct invocation *in, const struct device *device)
{
	output_open_record(out, NULL);
	put(out, "name", device->name);
	output_number(out, "index", device->index);
	put(out, "firmware", device->firmware);
	put_guid(out, "node_guid", device->node_guid);
	put_guid(out, "sys_image_guid", device->system_guid);
	output_open_list(out, "ports");
	for (const struct port *port = device->ports; port; port = port->next)
		if (!in->port || port == in->port)
			put_port(out, port, &in->inventory);
	output_close_list(out);
	if (in->verbosity && device->has_limits)
		put_limits(out, &device->limits);
	output_close_record(out);
	if (!device->has_limits)
		tool_note("%s cannot be opened, so not all is known of it; try 'rlink check'",
			  device->name);
}

int command_list(const struct invocation *in)
{
	struct output out = { .json = in->json, .empty = true };

	output_open_list(&out, NULL);
	for (const struct device *device = in->inventory.devices; device; device = device->next)
		if (!in->device || device == in->device)
			put_device(&out, in, device);
	output_close_list(&out);
	if (!in->inventory.devices)
		tool_note("there is no RDMA device; try 'rlink check'");
	return 0;
}
