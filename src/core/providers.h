/* SPDX-License-Identifier: MIT */
/* The table of providers. */
#ifndef VAHANA_CORE_PROVIDERS_H
#define VAHANA_CORE_PROVIDERS_H

#include "provider/provider.h"

#define PROVIDER_LIMIT (MSK_PROVIDER_TCP + 1)

/* Return the operations of a provider, with their defaults. @id must not be MSK_PROVIDER_AUTO. */
struct provider_ops providers_get(enum msk_provider id);
/* Return the provider that "auto" stands for on this host. */
enum msk_provider providers_choose(void);
/* Read $VAHANA_PROVIDER. Returns EINVAL if it names no provider. */
int providers_from_env(enum msk_provider *id);

#endif
