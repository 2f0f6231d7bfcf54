/* SPDX-License-Identifier: MIT */
/* What the rest of the provider asks about the host's RDMA devices. */
#ifndef VAHANA_VERBS_PORTS_H
#define VAHANA_VERBS_PORTS_H

#include <infiniband/verbs.h>
#include <stdbool.h>

bool verbs_device_present(void);
bool verbs_iwarp_present(void);
unsigned int verbs_capabilities(const struct ibv_context *context,
				const struct ibv_device_attr *attr);

#endif
