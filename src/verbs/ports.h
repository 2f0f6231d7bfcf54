/* SPDX-License-Identifier: MIT */
/* What the rest of the provider asks about the host's RDMA devices. */
#ifndef VAHANA_VERBS_PORTS_H
#define VAHANA_VERBS_PORTS_H

#include "provider/provider.h"

bool verbs_device_present(void);
enum tcp_overlap verbs_tcp_overlap(void *device);
unsigned int verbs_capabilities(const struct ibv_context *context,
				const struct ibv_device_attr *attr);

#endif
