/* SPDX-License-Identifier: MIT */
/*
 * A side that sleeps is woken by a byte on the TCP connection, which it has to watch anyway for the
 * peer's end. So a connection needs no second descriptor.
 */
#include <sys/socket.h>

#include "ring.h"

atomic_uint ring_order[2];

/* If the socket is full, the peer has many reasons to wake; and if it has failed, it needs none. */
void ring_bell(struct ring *ring, atomic_uint *flag)
{
	if (atomic_exchange(flag, 0))
		send(ring->bell, "", 1, MSG_NOSIGNAL);
}

bool ring_answer_bell(struct ring *ring)
{
	char bytes[256];
	ssize_t got = recv(ring->bell, bytes, sizeof(bytes), 0);

	return got > 0 || (got < 0 && errno == EAGAIN);
}
