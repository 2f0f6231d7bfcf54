/* SPDX-License-Identifier: MIT */
/* A listening socket, and its clients until their request is whole. */
#include <sys/resource.h>
#include <unistd.h>

#include "acceptor.h"
#include "tcp.h"

/* Beyond this many unfinished requests the oldest goes, so that they cannot keep others out. */
#define MAX_UNFINISHED 1024

struct tcp_listener {
	struct acceptor acceptor;
	struct conn *conn;
	struct list unfinished;
	int unfinished_count;
	int unfinished_limit;
};

static void unlist(struct handshake *hs)
{
	list_remove(&hs->node);
	hs->listener->unfinished_count--;
	timer_stop(&hs->link->timer);
}

static void drop(struct handshake *hs, const char *why)
{
	conn_log(hs->listener->conn, MSK_DEBUG_EVENT, "dropping a client: %s", why);
	unlist(hs);
	tcp_link_free(hs->link);
}

static void drop_oldest(struct tcp_listener *listener, const char *why)
{
	drop(list_pop(&listener->unfinished, struct handshake, node), why);
}

static void client_left(struct watch *watch, uint32_t events)
{
	conn_setup_failed(container_of(watch, struct tcp_link, watch)->conn, ECONNRESET);
}

static void offer_request(struct tcp_link *link)
{
	struct conn *listener = link->handshake->listener->conn, *child = NULL;
	const struct mpa_frame *request = &link->handshake->frame;
	sockaddr_union_t src, dst;

	unlist(link->handshake);
	if (request->markers)
		conn_log(listener, MSK_DEBUG_EVENT, "refusing a request: it wants MPA markers");
	else if (!tcp_socket_address(link->watch.fd, false, &src) &&
		 !tcp_socket_address(link->watch.fd, true, &dst))
		child = listener_request(listener, link, request->data, request->size);
	if (!child) {
		tcp_refuse(link, NULL, 0);
		tcp_link_free(link);
		return;
	}
	link->conn = child;
	child->src = src;
	child->dst = dst;
	child->device = child->engine;
	tcp_watch(link, link->loop, EPOLLRDHUP, client_left);
}

static void request_ready(struct watch *watch, uint32_t events)
{
	struct tcp_link *link = container_of(watch, struct tcp_link, watch);
	int err = tcp_read_handshake(link, false);

	if (!err)
		offer_request(link);
	else if (err != EAGAIN)
		drop(link->handshake, err == EPROTO ? "it does not speak iWARP" : strerror(err));
}

static void request_expired(struct timer *timer)
{
	drop(container_of(timer, struct tcp_link, timer)->handshake, "its request took too long");
}

static void client_accepted(struct acceptor *acceptor, int fd)
{
	struct tcp_listener *listener = container_of(acceptor, struct tcp_listener, acceptor);
	struct tcp_link *link = tcp_link_new(fd);

	if (!link)
		return;
	if (tcp_watch(link, acceptor->loop, EPOLLIN, request_ready)) {
		tcp_link_free(link);
		return;
	}
	if (listener->unfinished_count == listener->unfinished_limit)
		drop_oldest(listener, "too many requests are unfinished");
	link->handshake->listener = listener;
	list_append(&listener->unfinished, &link->handshake->node);
	listener->unfinished_count++;
	link->timer.expired = request_expired;
	timer_start(acceptor->loop, &link->timer, (uint64_t)listener->conn->pub.timeout * MSEC);
}

/* They must leave the process most of its descriptors, too. */
static int unfinished_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return MAX_UNFINISHED;
	return (int)min(files.rlim_cur / 4 + 1, MAX_UNFINISHED);
}

int tcp_listen(struct conn *conn)
{
	struct tcp_listener *listener;
	int fd = tcp_bound_socket(&conn->src, true), err;

	if (fd < 0)
		return -fd;
	listener = calloc(1, sizeof(*listener));
	if (listener)
		err = acceptor_start(&listener->acceptor, &conn->engine->cm, fd, client_accepted);
	else
		err = ENOMEM;
	if (err) {
		free(listener);
		close(fd);
		return err;
	}
	listener->conn = conn;
	listener->unfinished_limit = unfinished_limit();
	list_init(&listener->unfinished);
	conn->link = listener;
	conn->device = conn->engine;
	return 0;
}

void tcp_listener_free(struct tcp_listener *listener)
{
	acceptor_stop(&listener->acceptor);
	while (listener->unfinished_count)
		drop_oldest(listener, "the listener is closing");
	free(listener);
}
