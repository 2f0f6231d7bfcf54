/* SPDX-License-Identifier: MIT */
/* The option --tcp-listen. */
#ifndef RCAT_FORWARD_H
#define RCAT_FORWARD_H

#include "options.h"

/*
 * Listen on TCP, and connect by RDMA for each client. Returns only on failure, with an errno value
 * that has been printed.
 */
int forward_run(const struct options *options);

#endif /* RCAT_FORWARD_H */
