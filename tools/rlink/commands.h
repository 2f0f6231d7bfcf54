/* SPDX-License-Identifier: MIT */
/* rlink's commands. Each prints its own failure, and returns the exit status. */
#ifndef RLINK_COMMANDS_H
#define RLINK_COMMANDS_H

#include "inventory.h"

/* The parsed command line, and the devices that the command works on. */
struct invocation {
	char **args; /* the arguments after the command's name; NULL-terminated */
	const char *type, *netdev;
	bool json;
	unsigned int verbosity;
	struct inventory inventory;
	int inventory_error; /* from inventory_load(); if it is set, no command but check is run */
	/* Named by the first argument, for the commands that take a device. */
	struct device *device;
	const struct port *port; /* NULL unless that argument is NAME/PORT */
};

int command_list(const struct invocation *in);
int command_check(const struct invocation *in);

/* The commands in change.c. */
int command_add(const struct invocation *in);
int command_del(const struct invocation *in);
int command_rename(const struct invocation *in);
int command_netns(const struct invocation *in);
int command_netns_mode(const struct invocation *in);

/* Return the name of a port's state, such as "ACTIVE". */
const char *port_state_name(enum ibv_port_state state);

#endif /* RLINK_COMMANDS_H */
