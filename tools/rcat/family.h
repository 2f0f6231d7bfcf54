/* SPDX-License-Identifier: MIT */
/* The options -4 and -6, for which the library has no setting. */
#ifndef RCAT_FAMILY_H
#define RCAT_FAMILY_H

#include "options.h"

/*
 * Fill in @options->nodes: with the host as it was given or, under -4 or -6, with its numeric
 * addresses of that IP version. Returns 0, or an errno value that has been printed.
 */
int family_resolve(struct options *options);

#endif /* RCAT_FAMILY_H */
