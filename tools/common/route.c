/* SPDX-License-Identifier: MIT */
#include "route.h"
#include "message.h"
#include "parse.h"

/* With these values, the environment decides. */
static int tos = -1;
static const char *source;

bool tool_route_option(int option, const char *value)
{
	if (option == TOOL_OPTION_TOS)
		tos = tool_parse_tos(value);
	else if (option != TOOL_OPTION_SOURCE)
		return false;
	else if (!*value)
		tool_usage_error("the source address is empty");
	else
		source = value;
	return true;
}

void tool_check_route(bool client)
{
	if (source && !client)
		tool_usage_error("--source is for clients; -S gives a server its address");
}

int tool_apply_route(msk_trans_t *trans)
{
	int err = tos < 0 ? 0 : msk_set_option(trans, MSK_OPT_TOS, tos);

	if (err || !source || trans->server != MSK_CLIENT)
		return err;
	return msk_set_source(trans, source);
}
