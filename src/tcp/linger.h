/* SPDX-License-Identifier: MIT */
/*
 * A socket that is closed with data unsent is reset as soon as its peer sends anything, and the
 * kernel gives up on it within minutes. So one thread of the process keeps such sockets open, and
 * discards their input, until their peers have taken everything. It ends with the last of them.
 */
#ifndef VAHANA_TCP_LINGER_H
#define VAHANA_TCP_LINGER_H

#include "tcp.h"

#define MAX_DISMISSAL 32

/*
 * Take over @sock, which has sent its FIN and is not watched, and leave it closed. If its input
 * ever ends with the @size bytes of @dismissal, the peer wants no more, and gets a reset. A
 * @size of 0 means that the peer cannot say so; it is reset after a shorter time without progress.
 */
void tcp_linger(struct tcp_socket *sock, const void *dismissal, size_t size);

#endif
