/* SPDX-License-Identifier: MIT */
/* The TCP carrier: a non-blocking socket on an event loop. It knows nothing of what it carries. */
#ifndef VAHANA_TCP_TCP_H
#define VAHANA_TCP_TCP_H

#include "base/address.h"
#include "provider/carrier.h"
#include "provider/provider.h"

struct tcp_socket {
	struct carrier carrier;
	struct watch watch; /* its fd is -1 once the socket is closed */
	struct loop *loop; /* where it is watched, or NULL */
	uint32_t events; /* what it is watched for */
	uint32_t segments_at_probe;
};

/* address.c. These two bind a new socket, update *@addr or *@src, and set *@fd. */
int tcp_bind_listener(sockaddr_union_t *addr, int *fd);
/* Bind to the local address that leads to @dst, and to @port unless that is 0. */
int tcp_bind_client(const sockaddr_union_t *dst, uint16_t port, sockaddr_union_t *src, int *fd);
int tcp_addresses(const struct tcp_socket *sock, sockaddr_union_t *src, sockaddr_union_t *dst);

/* socket.c. @sock must be zeroed, and takes over @fd. */
void tcp_init(struct tcp_socket *sock, int fd);
/* Set an int option that the socket also works without. */
void tcp_set_option(int fd, int level, int name, int value);
/* Begin to connect. Once the socket is writable, tcp_connect_result() tells how that went. */
int tcp_connect(struct tcp_socket *sock, const sockaddr_union_t *src, const sockaddr_union_t *dst);
int tcp_connect_result(struct tcp_socket *sock);
/* Return how many bytes fit in one segment at present, or 0 if that cannot be told. */
unsigned int tcp_segment_size(struct tcp_socket *sock);
/* Choose the congestion control that suits the two ends. */
void tcp_tune(struct tcp_socket *sock, const sockaddr_union_t *src, const sockaddr_union_t *dst);

/* Add the socket to @loop, or if it is there already, change its events and its handler. */
int tcp_watch(struct tcp_socket *sock, struct loop *loop, uint32_t events,
	      void (*ready)(struct watch *watch, uint32_t events));
/* Change the events alone. This needs no lock of the loop's, and does nothing if unwatched. */
void tcp_set_events(struct tcp_socket *sock, uint32_t events);
void tcp_unwatch(struct tcp_socket *sock);

/* keepalive.c */
void tcp_keepalive_start(struct tcp_socket *sock, int period_ms);
enum probe_result tcp_probe(struct tcp_socket *sock);

#endif
