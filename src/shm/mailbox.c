/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/worker.h"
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

static void *close_main(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

/*
 * To close a stranger's descriptor can take for ever: it may be a socket that lingers, or a file of
 * their own file system. So a thread is spent on it. Without one, a leak is the lesser harm.
 */
static void close_aside(int fd)
{
	pthread_t thread;

	if (!thread_start(&thread, "vahana-close", close_main, (void *)(intptr_t)fd))
		pthread_detach(thread);
}

struct datagram {
	uint8_t secret[sizeof((struct ticket){ 0 }.secret)];
	int fd; /* or -1 */
};

/*
 * Take the next datagram, unless it brings anything but one memory file; then fail with EPERM. To
 * take it would close the rest, so it is looked at first, with room for exactly one descriptor.
 */
static int take_harmless(int box, struct datagram *datagram)
{
	union rights rights;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ datagram->secret, sizeof(datagram->secret) },
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};

	*datagram = (struct datagram){ .fd = -1 };
	if (recvmsg(box, &message, MSG_PEEK | MSG_CMSG_CLOEXEC) < 0)
		return last_error();
	if (CMSG_FIRSTHDR(&message))
		memcpy(&datagram->fd, CMSG_DATA(&rights.header), sizeof(int));
	if (datagram->fd < 0 && (message.msg_flags & MSG_CTRUNC))
		return EMFILE;
	if (datagram->fd >= 0 &&
	    ((message.msg_flags & MSG_CTRUNC) || fcntl(datagram->fd, F_GET_SEALS) < 0)) {
		close_aside(datagram->fd);
		return EPERM;
	}
	recv(box, &rights, 1, 0);
	return 0;
}

/* Throw datagrams away up to the one with @secret, which may be NULL. EAGAIN means all of them. */
static int search(int box, const uint8_t *secret, int *fd)
{
	struct datagram next;

	for (int i = 0; i < MAX_DATAGRAMS; i++) {
		int err = take_harmless(box, &next);

		if (err)
			return err;
		if (next.fd < 0)
			continue;
		if (secret && !memcmp(next.secret, secret, sizeof(next.secret))) {
			*fd = next.fd;
			return 0;
		}
		close(next.fd);
	}
	return ENOMSG;
}

/* The server sends its datagram before the ticket, so there is nothing to wait for. */
int mailbox_take(int box, const struct ticket *ticket, int *fd)
{
	int err = is_named_in(box, ticket) ? search(box, ticket->secret, fd) : ENOMSG;

	return err == EAGAIN ? ENOMSG : err;
}

void mailbox_close(int box)
{
	shutdown(box, SHUT_RD);
	if (search(box, NULL, NULL) == EAGAIN)
		close(box);
	else
		close_aside(box);
}
