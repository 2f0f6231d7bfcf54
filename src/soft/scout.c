/* SPDX-License-Identifier: MIT */
/*
 * A client hears nothing while a server's program is making up its mind, just as if the process
 * were stopped, or spoke another protocol. Only in the first case is it right to wait. So a scout
 * makes a second connection, with a request of an MPA revision that does not exist. A live listener
 * hangs up on that at once (RFC 5044, section 7.1.1), and its program sees nothing.
 */
#include <stdlib.h>

#include "iwarp/codec.h"
#include "scout.h"
#include "tcp/close.h"

#define NO_SUCH_REVISION 255

struct scout {
	struct tcp_socket socket; /* it is closed at the first sign of life */
	struct link *link;
};

static void answered(struct watch *watch, uint32_t events)
{
	struct scout *scout = container_of(watch, struct scout, socket.watch);

	link_log(scout->link, MSK_DEBUG_SETUP, "the server's host answers");
	tcp_close(&scout->socket);
}

/* A refused connection is an answer too: a program may close its listener and keep the request. */
static void connected(struct watch *watch, uint32_t events)
{
	struct tcp_socket *sock = container_of(watch, struct tcp_socket, watch);
	uint8_t bytes[MPA_MAX_SIZE];
	size_t size = mpa_encode(bytes, &(struct mpa_frame){ .revision = NO_SUCH_REVISION });

	if (carrier_write(&sock->carrier, bytes, size) < 0)
		answered(watch, events);
	else
		tcp_watch(sock, sock->loop, EPOLLIN, answered);
}

struct scout *scout_new(struct link *link)
{
	struct scout *scout = calloc(1, sizeof(*scout));
	sockaddr_union_t src = link->src;
	int fd;

	if (!scout || tcp_open(&link->dst, &fd)) {
		free(scout);
		return NULL;
	}
	scout->link = link;
	tcp_init(&scout->socket, fd);
	if (tcp_connect(&scout->socket, &src, link) ||
	    tcp_watch(&scout->socket, link->provider->cm, EPOLLOUT, connected))
		scout_free(&scout);
	return scout;
}

bool scout_unanswered(const struct scout *scout)
{
	return scout && scout->socket.watch.fd >= 0;
}

void scout_free(struct scout **scout)
{
	if (!*scout)
		return;
	tcp_close(&(*scout)->socket);
	free(*scout);
	*scout = NULL;
}
