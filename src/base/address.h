/* SPDX-License-Identifier: MIT */
/* Looking up, copying and printing IPv4 and IPv6 socket addresses. */
#ifndef VAHANA_BASE_ADDRESS_H
#define VAHANA_BASE_ADDRESS_H

#include <arpa/inet.h>
#include <mooshika.h>

#include "util.h"

#define ADDRESS_TEXT_SIZE (INET6_ADDRSTRLEN + sizeof("[]:65535"))

struct address_list {
	int count;
	int named; /* how many of them the name itself gave */
	sockaddr_union_t at[];
};

/*
 * List the distinct addresses of @node and @port, IPv4 first, in a block for free(). On failure,
 * *why is a static phrase.
 */
int address_lookup(const char *node, const char *port, struct address_list **list,
		   const char **why);
/* Return whether @err means that this host has no way to use an address at all. */
bool address_unusable(int err);

/* Copy an address, unmapping it if it is v4-mapped. */
void address_copy(sockaddr_union_t *to, const struct sockaddr *from);
socklen_t address_size(const sockaddr_union_t *addr);
/* Compare two addresses and their ports. */
bool address_equal(const sockaddr_union_t *a, const sockaddr_union_t *b);
bool address_is_loopback(const sockaddr_union_t *addr);
bool address_is_wildcard(const sockaddr_union_t *addr);
/* Ports are in network byte order. */
uint16_t address_port(const sockaddr_union_t *addr);
void address_set_port(sockaddr_union_t *addr, uint16_t port);
const char *address_text(const sockaddr_union_t *addr, char text[ADDRESS_TEXT_SIZE]);

#endif
