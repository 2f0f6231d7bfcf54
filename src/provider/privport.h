/* SPDX-License-Identifier: MIT */
/* Finding a privileged port for a client, in few tries. Ports are in network byte order. */
#ifndef VAHANA_PROVIDER_PRIVPORT_H
#define VAHANA_PROVIDER_PRIVPORT_H

#include "base/address.h"

struct link;

/* A note that a link of this process uses a port towards a destination. Zeroed, it is of none. */
struct privport {
	uint16_t port;
	struct privport *next; /* of the same port */
	struct sockaddr_in6 dst; /* or an IPv4 address, which is shorter */
};

/*
 * Offer ports to @try_port, for as long as it gives EADDRINUSE or EACCES. The one that it accepts
 * is noted in link.privport, and comes first next time. The caller holds the CM lock, as for the
 * rest.
 */
int privport_find(struct link *link, int (*try_port)(struct link *link, uint16_t port));
/* Note that the link keeps its port for link.dst. Returns false if another has that pair. */
bool privport_keep(struct link *link);
/* Return whether other links of this process have the link's port, all for other destinations. */
bool privport_shared(const struct link *link);
/* This needs no lock once nothing else uses the link. */
void privport_forget(struct link *link);

#endif
