/* SPDX-License-Identifier: MIT */
/* Parsing of rlink's command line, in its own words and in those of iproute2's "rdma link". */
#include "options.h"
#include "common/message.h"
#include "common/parse.h"
#include "common/route.h"

#include <string.h>

static const char help[] =
	"usage: rlink [link] COMMAND [ARGUMENT...]\n"
	"Show and set up RDMA devices. The words of 'rdma link' work too: show, delete, and so on.\n"
	"\n"
	"  list [NAME[/PORT]] [-j, --json] [-v]\n"
	"                              devices and their ports; -v adds their limits\n"
	"  check [--provider LIST]     which provider programs will get, and what is amiss\n"
	"  add NAME type rxe|siw netdev DEV\n"
	"  add NAME --type rxe|siw --netdev DEV\n"
	"                              make a software device on a network interface\n"
	"  del NAME                    remove one\n"
	"  rename NAME NEW-NAME\n"
	"  netns NAME NAMESPACE        move a device to a network namespace\n"
	"  netns-mode [shared|exclusive]\n"
	"                              show or set whether all namespaces see all devices\n"
	"  -v, --verbose  -q, --quiet  -h, --help  -@, --version\n";

static const struct command commands[] = {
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
		{ "details", no_argument, NULL, 'v' },
		{ "pretty", no_argument, NULL, 'p' },
		TOOL_PROVIDER_OPTION,
		TOOL_COMMON_OPTIONS,
	};
	int option;

	while ((option = tool_next_option(argc, argv, ":jdpvqh@", longs)) != -1) {
		if (option == 'j')
			in->json = true;
		else if (option == 't')
			in->type = optarg;
		else if (option == 'n')
			in->netdev = optarg;
		else if (option == 'd')
			in->verbosity++;
		else if (option == 'p')
			continue; /* The JSON is always pretty. */
		else if (!tool_route_option(option, optarg))
			tool_common_option(option, help, &in->verbosity);
	}
}

/* iproute2 takes any start of a word for the word. */
static bool abbreviates(const char *text, const char *word)
{
	return *text && !strncmp(text, word, strlen(text));
}

/* Return rlink's name for a command of "rdma link", and any other @word as it is. */
static const char *translate(const char *word)
{
	if (abbreviates(word, "help"))
		tool_show_help(help);
	if (abbreviates(word, "show") || abbreviates(word, "list") || !strcmp(word, "ls"))
		return "list";
	if (abbreviates(word, "delete"))
		return "del";
	return abbreviates(word, "add") ? "add" : word;
}

/* Find the command at the start of @words, and set @in->args to the rest. */
static const struct command *find_command(struct invocation *in, char **words)
{
	const char *name;

	if (!*words)
		tool_usage_error("a command is needed; try --help");
	if (abbreviates(*words, "link"))
		words++;
	name = *words ? translate(*words++) : "list";
	in->args = words;
	for (const struct command *command = commands; command->name; command++)
		if (!strcmp(command->name, name))
			return command;
	tool_usage_error("unknown command '%s'; try --help", name);
}

/* Take "type TYPE" and "netdev DEV", in either order, off the end of the arguments of add. */
static void take_keywords(struct invocation *in)
{
	for (char **word = in->args + 1; *word; word += 2) {
		bool is_type = abbreviates(*word, "type");
		const char **value = is_type ? &in->type : &in->netdev;

		if (!is_type && !abbreviates(*word, "netdev"))
			tool_usage_error("'%s' is out of place in: add NAME type TYPE netdev DEV",
					 *word);
		if (!word[1])
			tool_usage_error("'%s' needs a value", *word);
		if (*value && strcmp(*value, word[1]) != 0)
			tool_usage_error("the %s is given twice, as %s and as %s",
					 is_type ? "type" : "netdev", *value, word[1]);
		*value = word[1];
	}
	in->args[1] = NULL;
}

const struct command *options_parse(struct invocation *in, int argc, char **argv)
{
	const struct command *command;
	int count = 0;

	parse_options(in, argc, argv);
	command = find_command(in, argv + optind);
	if (command->run == command_add && in->args[0])
		take_keywords(in);
	while (in->args[count])
		count++;
	if (count < command->min_args || count > command->max_args)
		tool_usage_error("too %s arguments for %s; try --help",
				 count < command->min_args ? "few" : "many", command->name);
	if (in->json && command->run != command_list)
		tool_usage_error("--json is for list");
	if (tool_providers() && command->run != command_check)
		tool_usage_error("--provider is for check");
	if (command->run == command_add ? !in->type || !in->netdev : in->type || in->netdev)
		tool_usage_error("a type and a netdev are for add, which needs both");
	return command;
}
