/* SPDX-License-Identifier: MIT */
/*
 * Reading the events of a process from its ring. The process may have fewer privileges than rdump,
 * and can change the ring at any time. So all that steers the reader is copied, and then checked.
 */
#ifndef RDUMP_RING_H
#define RDUMP_RING_H

#include <stdbool.h>
#include <stddef.h>

#include "admin/wire.h"

struct ring {
	struct admin_ring *shared;
	const uint8_t *events;
	size_t mapped;
	uint32_t capacity;
	uint64_t head; /* as of the latest ring_look() */
	uint64_t position; /* of the next event */
	uint64_t released; /* the tail that the process has been given */
};

struct event {
	struct admin_event header;
	const uint8_t *payload; /* header.stored bytes in the ring, until the next ring_next() */
};

/* What the process has had no room for. */
struct ring_loss {
	uint64_t events, bytes, connections;
};

/* An int result is 0 or an errno value: EPROTO for what no sound process would write. */

int ring_open(struct ring *ring, int fd);
void ring_close(struct ring *ring);
/* Let ring_next() go as far as the process has come by now. */
int ring_look(struct ring *ring);
/*
 * Take the next event, or return EAGAIN. An unfinished one is waited for, unless the process is
 * @gone; it then comes with only its type and size.
 */
int ring_next(struct ring *ring, bool gone, struct event *event);
struct ring_loss ring_loss(const struct ring *ring);

#endif /* RDUMP_RING_H */
