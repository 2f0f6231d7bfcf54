/* SPDX-License-Identifier: MIT */
/* rlink: show, check and set up RDMA devices. This file dispatches the command. */
#include "common/message.h"
#include "netlink.h"
#include "options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Find what NAME or NAME/PORT stands for. The latter is how "rdma link" names a link. */
static int find_device(struct invocation *in, char *text)
{
	const char *name = strsep(&text, "/");

	in->device = inventory_find(&in->inventory, name);
	if (!in->device)
		return tool_error(ENODEV, "there is no RDMA device '%s'", name);
	if (!text || !*text)
		return 0;
	for (const struct port *port = in->device->ports; port; port = port->next) {
		char number[16];

		snprintf(number, sizeof(number), "%u", port->number);
		if (!strcmp(number, text))
			in->port = port;
	}
	return in->port ? 0 : tool_error(ENODEV, "%s has no port '%s'", name, text);
}

static int run(const struct command *command, struct invocation *in)
{
	int err = in->inventory_error;

	if (err == NO_KERNEL_SUPPORT && command->run != command_check)
		return tool_error(err, NO_KERNEL_SUPPORT_TEXT);
	if (err && err != NO_KERNEL_SUPPORT)
		return tool_perror(err, "cannot ask the kernel for its RDMA devices");
	if (command->names_device && in->args[0] && find_device(in, in->args[0]))
		return ENODEV;
	err = command->run(in);
	if (fflush(stdout) || ferror(stdout))
		return tool_perror(errno ?: EIO, "cannot write to standard output");
	return err;
}

int main(int argc, char **argv)
{
	struct invocation in = { 0 };
	const struct command *command;
	int err;

	tool_init("rlink");
	command = options_parse(&in, argc, argv);
	in.inventory_error = inventory_load(&in.inventory);
	err = run(command, &in);
	inventory_free(&in.inventory);
	return err;
}
