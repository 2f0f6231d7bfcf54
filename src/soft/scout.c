/* SPDX-License-Identifier: MIT */
/*
 * A client hears nothing while a server's program is making up its mind, just as if the process
 * were stopped, or spoke another protocol. Only in the first case is it right to wait. So a scout
 * makes a second connection, with a request of an MPA revision that does not exist. A live listener
 * hangs up on that at once (RFC 5044, section 7.1.1), and its program sees nothing.
 *
 * A scout also serves a client that must know, before it may send a request, whether the port is
 * open. That one merely connects, and hangs up.
 */
#include <stdlib.h>

#include "iwarp/codec.h"
#include "scout.h"
#include "tcp/close.h"

#define NO_SUCH_REVISION 255

struct scout {
	struct tcp_socket socket; /* it is closed at the first sign of life */
	struct link *link;
	struct scout **place; /* where the link keeps it */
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

static int dispatch(struct link *link, struct scout **place,
		    void (*ready)(struct watch *watch, uint32_t events))
{
	struct scout *scout = calloc(1, sizeof(*scout));
	sockaddr_union_t src = link->src;
	int fd, err = scout ? tcp_open(&link->dst, &fd) : ENOMEM;

	if (err) {
		free(scout);
		return err;
	}
	scout->link = link;
	scout->place = place;
	*place = scout;
	tcp_init(&scout->socket, fd);
	err = tcp_connect(&scout->socket, &src, link)
		      ?: tcp_watch(&scout->socket, link->provider->cm, EPOLLOUT, ready);
	/* If the kernel gave away the server's port, nothing listens, and TCP has called itself. */
	if (!err && address_equal(&src, &link->dst))
		err = ECONNREFUSED;
	if (err)
		scout_free(place);
	return err;
}

void scout_send(struct link *link, struct scout **place)
{
	dispatch(link, place, connected);
}

static void knocked_may_release(struct watch *watch, uint32_t events)
{
	struct scout *scout = container_of(watch, struct scout, socket.watch);
	struct link *link = scout->link;
	int err = tcp_connect_result(&scout->socket);

	/* A reset leaves no port in TIME_WAIT. */
	tcp_reset(&scout->socket);
	scout_free(scout->place);
	err = err ?: link_resolved(link);
	if (err)
		link_abort_and_release(link, err);
}

int scout_knock(struct link *link, struct scout **place)
{
	return dispatch(link, place, knocked_may_release);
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
