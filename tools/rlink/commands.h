/* SPDX-License-Identifier: MIT */
/* Each command prints its own failure, and returns the exit status. */
#ifndef RLINK_COMMANDS_H
#define RLINK_COMMANDS_H

#include "inventory.h"

struct invocation {
	char **words; /* those after the command; NULL-terminated */
	const char *type, *netdev;
	bool json;
	unsigned int verbosity;
	struct inventory inventory;
	int inventory_error; /* only check is called if this is set */
	struct device *device; /* that the first word names, for the commands that take one */
};

int command_list(const struct invocation *in);
int command_check(const struct invocation *in);

/* change.c */
int command_add(const struct invocation *in);
int command_del(const struct invocation *in);
int command_rename(const struct invocation *in);
int command_netns(const struct invocation *in);
int command_netns_mode(const struct invocation *in);

/* Such as "ACTIVE". */
const char *port_state_name(enum ibv_port_state state);

#endif /* RLINK_COMMANDS_H */
