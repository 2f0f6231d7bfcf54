/* SPDX-License-Identifier: MIT */
/* Why verbs cannot work on this host. All texts are static, and say how to mend the problem. */
#ifndef VAHANA_VERBS_DIAGNOSE_H
#define VAHANA_VERBS_DIAGNOSE_H

#include "interface.h"

/* Return why no connection can use a port, or "". This also fills in @interface. */
const char *verbs_port_problem(struct ibv_context *context, int number,
			       const struct ibv_port_attr *attr, struct port_interface *interface);
/* Return whether some port works, or lacks only a link or an address, which may yet come. */
bool verbs_available(void);

/* These open the devices, so they are for after a failure. */

/* Return why the provider has failed to start with @err, or NULL if @err says it all. */
const char *verbs_explain_start(int err);
/* Return why the kernel has found no device for an address. */
const char *verbs_explain_no_device(void);

#endif
