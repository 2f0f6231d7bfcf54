/* SPDX-License-Identifier: MIT */
/* The options of a transport and of its engine. */
#ifndef VAHANA_CORE_OPTION_H
#define VAHANA_CORE_OPTION_H

#include "provider/link.h"

/* Fill in the defaults. Returns EINVAL if the environment asks for an invalid value. */
int options_init(struct link_options *options);

#endif
