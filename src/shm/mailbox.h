/* SPDX-License-Identifier: MIT */
/*
 * How a server hands shared memory to its client. The client binds a datagram socket to an abstract
 * name, which is made of the two addresses of its TCP connection, and the server sends the
 * descriptor there. Such a name needs no file and no rights, and goes with its process.
 *
 * Any local user may bind or write to any such name, so both sides believe only what TCP tells
 * them. The client says there that the name is its own, and later that it has taken the memory. The
 * server sends a ticket, by which the client knows the right datagram. The ticket repeats the name,
 * since a server behind a proxy has used another one, whose owner could pass the datagram on.
 */
#ifndef VAHANA_SHM_MAILBOX_H
#define VAHANA_SHM_MAILBOX_H

#include "base/address.h"

/* This is a wire format. */
struct ticket {
	uint8_t secret[16];
	uint8_t name[64];
};

/* Open the mailbox for the TCP connection from @client to @server, and set *@box. */
int mailbox_open(const sockaddr_union_t *client, const sockaddr_union_t *server, int *box);
/* Send @fd to that connection's mailbox, and fill in @ticket. */
int mailbox_send(const sockaddr_union_t *client, const sockaddr_union_t *server, int fd,
		 struct ticket *ticket);
/* Set *@fd to the descriptor that came with @ticket. ENOMSG means that there is none. */
int mailbox_take(int box, const struct ticket *ticket, int *fd);
void mailbox_close(int box);

#endif
