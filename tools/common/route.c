/* SPDX-License-Identifier: MIT */
#include "route.h"
#include "message.h"
#include "parse.h"

/* With these values, the environment decides. */
static int tos = -1;
static const char *source, *providers;

static const char *not_empty(const char *value, const char *what)
{
	if (!*value)
		tool_usage_error("%s is empty", what);
	return value;
}

bool tool_route_option(int option, const char *value)
{
	if (option == TOOL_OPTION_TOS)
		tos = tool_parse_tos(value);
	else if (option == TOOL_OPTION_SOURCE)
		source = not_empty(value, "the source address");
	else if (option == TOOL_OPTION_PROVIDER)
		providers = not_empty(value, "the list of providers");
	else
		return false;
	return true;
}

const char *tool_providers(void)
{
	return providers;
}

void tool_check_route(bool client)
{
	if (source && !client)
		tool_usage_error("--source is for clients; -S gives a server its address");
}

int tool_apply_route(msk_trans_t *trans, const msk_trans_attr_t *attr)
{
	int err = tos < 0 ? 0 : msk_set_option(trans, MSK_OPT_TOS, tos);

	/* A transport that shares another's domain has that one's providers. */
	if (!err && providers && !attr->pd)
		err = msk_set_providers(trans, providers);
	if (err || !source || trans->server != MSK_CLIENT)
		return err;
	return msk_set_source(trans, source);
}
