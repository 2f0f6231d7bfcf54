/* SPDX-License-Identifier: MIT */
#include <vahana.h>

#include "base/util.h"

PUBLIC int msk_version(void)
{
	return VAHANA_VERSION;
}
