/* SPDX-License-Identifier: MIT */
/* The options --provider, --tos and --source, which hold for all transports that a tool opens. */
#ifndef TOOLS_ROUTE_H
#define TOOLS_ROUTE_H

#include <stdbool.h>
#include <vahana.h>

/* These are above the values that a tool gives to its own long options. */
enum {
	TOOL_OPTION_TOS = 1024,
	TOOL_OPTION_SOURCE,
	TOOL_OPTION_PROVIDER
};

/* Entries for a tool's table of long options. */
/* clang-format off */
#define TOOL_PROVIDER_OPTION { "provider", required_argument, NULL, TOOL_OPTION_PROVIDER }
#define TOOL_ROUTE_OPTIONS                                   \
	TOOL_PROVIDER_OPTION,                                \
	{ "tos", required_argument, NULL, TOOL_OPTION_TOS }, \
	{ "source", required_argument, NULL, TOOL_OPTION_SOURCE }
/* clang-format on */

/* Take note of @option, before any thread starts. Returns false if it is not one of these. */
bool tool_route_option(int option, const char *value);

/* Exit with a usage error if --source was given to a tool that is not to be a @client. */
void tool_check_route(bool client);

/* Return the list that --provider has given, or NULL. */
const char *tool_providers(void);

/* Set what was given on a new transport. Returns the library's result, and prints nothing. */
int tool_apply_route(msk_trans_t *trans, const msk_trans_attr_t *attr);

#endif /* TOOLS_ROUTE_H */
