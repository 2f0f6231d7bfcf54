/* SPDX-License-Identifier: MIT */
#include <sys/syscall.h>
#include <unistd.h>

#include "close.h"

#define DISCARD_SIZE (1 << 20)

bool tcp_send_fin(struct tcp_socket *sock)
{
	return !shutdown(sock->watch.fd, SHUT_WR);
}

bool tcp_discard_input(struct tcp_socket *sock)
{
	/* With MSG_TRUNC, TCP needs no buffer, but the sanitizers' recv() would insist on one. */
	ssize_t got = syscall(SYS_recvfrom, sock->watch.fd, NULL, (size_t)DISCARD_SIZE, MSG_TRUNC,
			      NULL, NULL);

	return got > 0 || (got < 0 && errno == EAGAIN);
}

void tcp_reset(struct tcp_socket *sock)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

	(void)connect(sock->watch.fd, &nowhere, sizeof(nowhere));
}

void tcp_close(struct tcp_socket *sock)
{
	tcp_unwatch(sock);
	if (sock->watch.fd < 0)
		return;
	/* The shutdown tells the peer even if a forked child still holds the descriptor. */
	shutdown(sock->watch.fd, SHUT_RDWR);
	close(sock->watch.fd);
	sock->watch.fd = -1;
}
