/* SPDX-License-Identifier: MIT */
/* rlink: show, check and set up RDMA devices. This file parses and dispatches the command. */
#include "commands.h"
#include "common/message.h"
#include "common/parse.h"
#include "common/route.h"
#include "netlink.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
	"usage: rlink COMMAND [ARGUMENT...]\n"
	"Show and set up RDMA devices.\n"
	"\n"
	"  list [NAME] [--json] [-v]   devices and their ports; -v adds their limits\n"
	"  check [--provider LIST]     which provider programs will get, and what is amiss\n"
	"  add NAME --type rxe|siw --netdev DEV\n"
	"                              make a software device on a network interface\n"
	"  del NAME                    remove one\n"
	"  rename NAME NEW-NAME\n"
	"  netns NAME NAMESPACE        move a device to a network namespace\n"
	"  netns-mode [shared|exclusive]\n"
	"                              show or set whether all namespaces see all devices\n"
	"  -v, --verbose  -q, --quiet  -h, --help  -@, --version\n";

static const struct command {
	const char *name;
	int (*run)(const struct invocation *in);
	int min_args, max_args; /* not counting the command's name */
	bool names_device; /* the first argument, if given, names an existing device */
} commands[] = {
	{ "list", command_list, 0, 1, true },
	{ "check", command_check, 0, 0, false },
	{ "add", command_add, 1, 1, false },
	{ "del", command_del, 1, 1, true },
	{ "rename", command_rename, 2, 2, true },
	{ "netns", command_netns, 2, 2, true },
	{ "netns-mode", command_netns_mode, 0, 1, false },
	{ 0 },
};

static void parse_options(struct invocation *in, int argc, char **argv)
{
	static const struct option longs[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "type", required_argument, NULL, 't' },
		{ "netdev", required_argument, NULL, 'n' },
		TOOL_PROVIDER_OPTION,
		TOOL_COMMON_OPTIONS,
	};
	int option;

	while ((option = tool_next_option(argc, argv, ":vqh@", longs)) != -1) {
		if (option == 'j')
			in->json = true;
		else if (option == 't')
			in->type = optarg;
		else if (option == 'n')
			in->netdev = optarg;
		else if (!tool_route_option(option, optarg))
			tool_common_option(option, help, &in->verbosity);
	}
}

static const struct command *parse(struct invocation *in, int argc, char **argv)
{
	const struct command *command = commands;
	int count;

	parse_options(in, argc, argv);
	if (optind == argc)
		tool_usage_error("a command is needed; try --help");
	while (command->name && strcmp(command->name, argv[optind]) != 0)
		command++;
	if (!command->name)
		tool_usage_error("unknown command '%s'; try --help", argv[optind]);
	in->args = argv + optind + 1;
	count = argc - optind - 1;
	if (count < command->min_args || count > command->max_args)
		tool_usage_error("too %s arguments for %s; try --help",
				 count < command->min_args ? "few" : "many", command->name);
	if (in->json && command->run != command_list)
		tool_usage_error("--json is for list");
	if (tool_providers() && command->run != command_check)
		tool_usage_error("--provider is for check");
	if (command->run == command_add ? !in->type || !in->netdev : in->type || in->netdev)
		tool_usage_error("--type and --netdev are for add, which needs both");
	return command;
}

static int run(const struct command *command, struct invocation *in)
{
	int err = in->inventory_error;

	if (err == NO_KERNEL_SUPPORT && command->run != command_check)
		return tool_error(err, NO_KERNEL_SUPPORT_TEXT);
	if (err && err != NO_KERNEL_SUPPORT)
		return tool_perror(err, "cannot ask the kernel for its RDMA devices");
	if (command->names_device && in->args[0]) {
		in->device = inventory_find(&in->inventory, in->args[0]);
		if (!in->device)
			return tool_error(ENODEV, "there is no RDMA device '%s'", in->args[0]);
	}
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
	command = parse(&in, argc, argv);
	in.inventory_error = inventory_load(&in.inventory);
	err = run(command, &in);
	inventory_free(&in.inventory);
	return err;
}
