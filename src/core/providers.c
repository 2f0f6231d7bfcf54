/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "providers.h"

extern const struct provider_ops verbs_ops, soft_tcp_ops;

/* "auto" takes the first provider that is available, or else the last. */
static const struct provider_ops *const table[PROVIDER_LIMIT] = {
	[MSK_PROVIDER_VERBS] = &verbs_ops,
	[MSK_PROVIDER_TCP] = &soft_tcp_ops,
};

PUBLIC const char *msk_provider_name(enum msk_provider provider)
{
	if (provider == MSK_PROVIDER_AUTO)
		return "auto";
	if ((size_t)provider < ARRAY_SIZE(table))
		return table[provider]->name;
	/* Programs list the providers by counting up to this answer, so it is not logged. */
	error_format("cannot name provider %d: there is no such provider", provider);
	return NULL;
}

struct provider_ops providers_get(enum msk_provider id)
{
	return provider_ops_with_defaults(table[id]);
}

enum msk_provider providers_choose(void)
{
	enum msk_provider id = MSK_PROVIDER_AUTO + 1;

	while (id < PROVIDER_LIMIT - 1 && !providers_get(id).available())
		id++;
	return id;
}

int providers_from_env(enum msk_provider *id)
{
	const char *wanted = secure_getenv("VAHANA_PROVIDER");

	*id = MSK_PROVIDER_AUTO;
	if (!wanted || !*wanted)
		return 0;
	for (; *id < PROVIDER_LIMIT; (*id)++)
		if (!strcmp(msk_provider_name(*id), wanted))
			return 0;
	return EINVAL;
}
