/* SPDX-License-Identifier: MIT */
/* Putting IP datagrams together from their fragments. */
#ifndef CAPTURE_FRAGMENTS_H
#define CAPTURE_FRAGMENTS_H

#include "base/list.h"
#include "packet.h"

struct fragment {
	uint32_t id, protocol;
	uint32_t offset;
	bool more; /* it is not the last */
	struct span bytes;
};

struct fragments {
	struct list incomplete; /* the oldest first */
	unsigned int count;
	struct datagram *whole; /* the latest to be completed, whose bytes are still in use */
	struct census *census; /* where the fragments that come to nothing are counted */
};

void fragments_init(struct fragments *fragments, struct census *census);
/* Free all, and count what is still incomplete as skipped. */
void fragments_clear(struct fragments *fragments);

/*
 * Add a @fragment of @packet. If that completes a datagram, set *@payload, which is valid until the
 * next call, and packet->records, and return true.
 */
bool fragments_add(struct fragments *fragments, struct packet *packet,
		   const struct fragment *fragment, struct span *payload);

#endif /* CAPTURE_FRAGMENTS_H */
