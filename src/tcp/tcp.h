/* SPDX-License-Identifier: MIT */
/* The TCP carrier: a non-blocking socket on an event loop. It knows nothing of what it carries. */
#ifndef VAHANA_TCP_TCP_H
#define VAHANA_TCP_TCP_H

#include "base/address.h"
#include "provider/carrier.h"
#include "provider/link.h"

/* How far a client's socket is. One that a listener has accepted stays at the first. */
enum tcp_call {
	CALL_UNUSED,
	CALL_TENTATIVE, /* it is bound, but may give that port up if it cannot call from it */
	CALL_TRIED, /* it has been connected, or has failed, so another try needs a new socket */
	CALL_BOUND, /* to the port from which it must call */
	CALL_HELD, /* it has its port for this destination, and only the SYN is held back */
	CALL_ANSWERED
};

struct tcp_socket {
	struct carrier carrier;
	struct watch watch; /* its fd is -1 once the socket is closed */
	enum tcp_call call;
	struct loop *loop; /* where it is watched, or NULL */
	uint32_t events; /* what it is watched for */
	uint32_t segments_at_probe;
};

/* address.c. Bind a new socket, update *@addr, and set *@fd. @tos may be -1. */
int tcp_bind_listener(sockaddr_union_t *addr, int tos, int *fd);
/* Find the local address that leads to link.dst, or check the wanted one. Its port is 0. */
int tcp_route(struct link *link, sockaddr_union_t *src);
/* Make a socket that can call @dst. */
int tcp_open(const sockaddr_union_t *dst, int *fd);
/* Bind to *@src and @port, which may be 0, and update *@src. With @share, others may bind too. */
int tcp_bind(struct tcp_socket *sock, sockaddr_union_t *src, uint16_t port, bool share);
/* Have the socket call from the port of @src, which other connections may be using. */
int tcp_rebind(struct tcp_socket *sock, sockaddr_union_t *src);
/* Have tcp_connect() only take a port, until tcp_send_syn(). Returns false if the host cannot. */
bool tcp_hold_syn(struct tcp_socket *sock);
/*
 * Begin to connect to link.dst, with the link's source and type of service, and update *@src.
 * EADDRINUSE means that there is no port for that destination. Once the socket is writable,
 * tcp_connect_result() tells how that went.
 */
int tcp_connect(struct tcp_socket *sock, sockaddr_union_t *src, const struct link *link);
int tcp_send_syn(struct tcp_socket *sock);
int tcp_addresses(const struct tcp_socket *sock, sockaddr_union_t *src, sockaddr_union_t *dst);

/* socket.c. @sock must be zeroed, and takes over @fd. */
void tcp_init(struct tcp_socket *sock, int fd);
/* Set an int option that the socket also works without. */
void tcp_set_option(int fd, int level, int name, int value);
int tcp_connect_result(struct tcp_socket *sock);
/* Return how many bytes fit in one segment at present, or 0 if that cannot be told. */
unsigned int tcp_segment_size(struct tcp_socket *sock);
bool tcp_within_host(const sockaddr_union_t *src, const sockaddr_union_t *dst);
/* Choose the congestion control that suits the two ends: before listening, and for a connection. */
void tcp_tune_listener(int fd);
void tcp_tune_client(struct tcp_socket *sock, const sockaddr_union_t *src,
		     const sockaddr_union_t *dst);
/* This is for an established connection, and leaves a client's alone. */
void tcp_tune(struct tcp_socket *sock, const sockaddr_union_t *src, const sockaddr_union_t *dst);

/* Add the socket to @loop, or if it is there already, change its events and its handler. */
int tcp_watch(struct tcp_socket *sock, struct loop *loop, uint32_t events,
	      void (*ready)(struct watch *watch, uint32_t events));
/* Change the events alone. This needs no lock of the loop's, and does nothing if unwatched. */
void tcp_set_events(struct tcp_socket *sock, uint32_t events);
void tcp_unwatch(struct tcp_socket *sock);

/* keepalive.c */
void tcp_keepalive_start(struct tcp_socket *sock, int period_ms);
enum probe_result tcp_probe(struct tcp_socket *sock, unsigned int *silent_ms);

#endif
