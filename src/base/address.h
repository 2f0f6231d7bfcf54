/* SPDX-License-Identifier: MIT */
/* Looking up, copying and printing IPv4 and IPv6 socket addresses. */
#ifndef VAHANA_BASE_ADDRESS_H
#define VAHANA_BASE_ADDRESS_H

#include <arpa/inet.h>
#include <mooshika.h>

#include "util.h"

#define ADDRESS_TEXT_SIZE (INET6_ADDRSTRLEN + sizeof("[]:65535"))

struct address_list {
	sockaddr_union_t at[8];
	int count;
};

/* List the addresses of @node and @port, IPv4 first. On failure, *why is a static phrase. */
int address_lookup(const char *node, const char *port, struct address_list *list, const char **why);
/* Return whether @err is particular to one address, so that the name's next one is worth a try. */
bool address_unusable(int err);

/* Copy an address, unmapping it if it is v4-mapped. */
void address_copy(sockaddr_union_t *to, const struct sockaddr *from);
socklen_t address_size(const sockaddr_union_t *addr);
/* Ports are in network byte order. */
uint16_t address_port(const sockaddr_union_t *addr);
void address_set_port(sockaddr_union_t *addr, uint16_t port);
const char *address_text(const sockaddr_union_t *addr, char text[ADDRESS_TEXT_SIZE]);

#endif
