/* SPDX-License-Identifier: MIT */
/*
 * Describe the RDMA device that has an address, for ./run test --address; or say why none serves.
 *
 * usage: which-device ADDRESS
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vahana.h>

#include "common/message.h"
#include "common/transport.h"

/* The last part of what @path leads to, or NULL. It is valid until the next call. */
static const char *real_name(const char *path)
{
	static char real[PATH_MAX];

	return realpath(path, real) ? strrchr(real, '/') + 1 : NULL;
}

/* The file names of rdma-core's libraries end in its version. */
static const char *library_of(const void *function)
{
	Dl_info info;

	return (dladdr(function, &info) ? real_name(info.dli_fname) : NULL) ?: "unknown";
}

static void print_software(struct ibv_context *context)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/device/driver", context->device->ibdev_path);
	printf("driver: %s, ", real_name(path) ?: "no bus driver");
	printf("%s\n", library_of(context->ops.post_send));
	printf("rdma-core: %s\n", library_of(dlsym(RTLD_DEFAULT, "ibv_get_device_name")));
}

/* Returns -1, which is no errno value, once it has printed the port of @listener. */
static int print_port(const struct msk_port *port, void *listener)
{
	struct rdma_cm_id *id = ((msk_trans_t *)listener)->cm_id;
	struct ibv_device_attr attr;
	int err;

	if (strcmp(port->device, ibv_get_device_name(id->verbs->device)) != 0 ||
	    port->number != id->port_num)
		return 0;
	if (*port->problem)
		exit(tool_error(ENETDOWN, "port %d of %s: %s", port->number, port->device,
				port->problem));
	err = ibv_query_device(id->verbs, &attr);
	if (err)
		exit(tool_perror(err, "cannot query %s", port->device));
	printf("device: %s port %d, %s, MTU %d, vendor 0x%04x, part %u\n", port->device,
	       port->number, port->link_layer, port->mtu, attr.vendor_id, attr.vendor_part_id);
	printf("firmware: %s\n", *attr.fw_ver ? attr.fw_ver : "none");
	print_software(id->verbs);
	return -1;
}

static int describe(msk_trans_t *listener, const char *address)
{
	if (!listener->cm_id->verbs)
		return tool_error(ENODEV, "%s is a wildcard, and not the address of one device",
				  address);
	if (msk_each_port(print_port, listener) != -1)
		return tool_error(ENODEV, "the port that has %s cannot be queried", address);
	return 0;
}

int main(int argc, char **argv)
{
	msk_trans_attr_t attr = { .server = 1, .node = argv[1], .port = "0" };
	msk_trans_t *listener = NULL;
	int err;

	tool_init("which-device");
	if (argc != 2)
		tool_usage_error("expected ADDRESS");
	err = msk_init(&listener, &attr)
		      ?: msk_set_option(listener, MSK_OPT_PROVIDER, MSK_PROVIDER_VERBS);
	err = tool_library_error(err ?: msk_bind_server(listener)) ?: describe(listener, argv[1]);
	msk_destroy_trans(&listener);
	return err;
}
