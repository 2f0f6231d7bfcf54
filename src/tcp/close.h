/* SPDX-License-Identifier: MIT */
/* The ways to end a TCP connection. */
#ifndef VAHANA_TCP_CLOSE_H
#define VAHANA_TCP_CLOSE_H

#include "tcp.h"

/* Queue a FIN behind all that has been written. Returns false if the connection is dead. */
bool tcp_send_fin(struct tcp_socket *sock);
/* Throw away what has arrived. Returns false once the peer has closed too. */
bool tcp_discard_input(struct tcp_socket *sock);
/* Reset the connection. A FIN would wait behind data that the peer does not take. */
void tcp_reset(struct tcp_socket *sock);
/* Closing a socket a second time does nothing. */
void tcp_close(struct tcp_socket *sock);

#endif
