/* SPDX-License-Identifier: MIT */
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#include "mailbox.h"

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71 /* since Linux 5.14 */
#endif
#define PREFIX "\0vahana-shm-1"
/* If strangers have put more than this in a mailbox, the connection stays on its socket. */
#define MAX_DATAGRAMS 16

struct end_name {
	uint8_t address[16];
	uint16_t port;
};

/* Two network namespaces may have connections with the same addresses, so that is named too. */
struct name {
	char prefix[20];
	uint8_t namespace[8];
	struct end_name client, server;
};

_Static_assert(sizeof(struct name) == sizeof((struct ticket){ 0 }.name), "a ticket has the name");

struct mailbox_address {
	sa_family_t family;
	struct name name;
};

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static struct end_name name_end(const sockaddr_union_t *addr)
{
	struct end_name end = { .port = address_port(addr) };

	if (addr->sa.sa_family == AF_INET)
		memcpy(end.address, &addr->sa_in.sin_addr, sizeof(addr->sa_in.sin_addr));
	else
		memcpy(end.address, &addr->sa_int6.sin6_addr, sizeof(end.address));
	return end;
}

/* Make a socket, and find the mailbox's address. Returns the socket, or -1. */
static int open_socket(const sockaddr_union_t *client, const sockaddr_union_t *server,
		       struct mailbox_address *addr)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(addr->name.namespace);

	*addr = (struct mailbox_address){ AF_UNIX,
					  { PREFIX, { 0 }, name_end(client), name_end(server) } };
	if (fd >= 0)
		getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, addr->name.namespace, &size);
	return fd;
}

int mailbox_open(const sockaddr_union_t *client, const sockaddr_union_t *server, int *box)
{
	struct mailbox_address addr;
	int fd = open_socket(client, server, &addr), err;

	if (fd < 0)
		return last_error();
	if (bind(fd, (struct sockaddr *)&addr, sizeof(addr))) {
		err = last_error();
		close(fd);
		return err;
	}
	*box = fd;
	return 0;
}

static int send_rights(int sock, struct mailbox_address *addr, struct ticket *ticket, int fd)
{
	union rights rights = { .space = { 0 } };
	const struct msghdr message = {
		.msg_name = addr,
		.msg_namelen = sizeof(*addr),
		.msg_iov = &(struct iovec){ ticket->secret, sizeof(ticket->secret) },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};

	rights.header.cmsg_len = CMSG_LEN(sizeof(fd));
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	return sendmsg(sock, &message, MSG_NOSIGNAL) < 0 ? last_error() : 0;
}

int mailbox_send(const sockaddr_union_t *client, const sockaddr_union_t *server, int fd,
		 struct ticket *ticket)
{
	struct mailbox_address addr;
	int sock, err;

	if (getrandom(ticket->secret, sizeof(ticket->secret), 0) < 0)
		return last_error();
	sock = open_socket(client, server, &addr);
	if (sock < 0)
		return last_error();
	memcpy(ticket->name, &addr.name, sizeof(ticket->name));
	err = send_rights(sock, &addr, ticket, fd);
	close(sock);
	return err;
}

static bool is_named_in(int box, const struct ticket *ticket)
{
	struct mailbox_address addr = { 0 };
	socklen_t size = sizeof(addr);

	return !getsockname(box, (struct sockaddr *)&addr, &size) &&
	       !memcmp(&addr.name, ticket->name, sizeof(ticket->name));
}

/* The control buffer has room for one descriptor exactly, so the kernel drops any others. */
static int receive_rights(int box, int *fd)
{
	union rights rights;
	struct msghdr message = { .msg_control = &rights, .msg_controllen = CMSG_LEN(sizeof(*fd)) };

	if (recvmsg(box, &message, MSG_CMSG_CLOEXEC) < 0)
		return last_error();
	if (!CMSG_FIRSTHDR(&message))
		return message.msg_flags & MSG_CTRUNC ? EMFILE : ENOMSG;
	memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	return 0;
}

/* The server sends its datagram before the ticket, so there is nothing to wait for. */
int mailbox_take(int box, const struct ticket *ticket, int *fd)
{
	uint8_t secret[sizeof(ticket->secret)];

	if (!is_named_in(box, ticket))
		return ENOMSG;
	for (int i = 0; i < MAX_DATAGRAMS; i++) {
		ssize_t size = recv(box, secret, sizeof(secret), MSG_PEEK);

		if (size == sizeof(secret) && !memcmp(secret, ticket->secret, sizeof(secret)))
			return receive_rights(box, fd);
		if (recv(box, secret, sizeof(secret), 0) < 0)
			break;
	}
	return ENOMSG;
}
