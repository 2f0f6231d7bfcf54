/* SPDX-License-Identifier: MIT */
/* msk_init() is defined in the top layer so that it can hand the core this layer's hooks. */
#include "core/hooks.h"

extern const struct conn_hooks stats_hooks;

PUBLIC int msk_init(msk_trans_t **trans, msk_trans_attr_t *attr)
{
	return init_with_hooks(trans, attr, &stats_hooks);
}
