/* SPDX-License-Identifier: MIT */
/* A listening socket, and its clients until their MPA request has arrived in full. */
#include <unistd.h>

#include "base/acceptor.h"
#include "soft.h"
#include "tcp/share.h"

/* Beyond this many unfinished requests the oldest goes, so that they cannot keep others out. */
#define MAX_UNFINISHED 1024

struct soft_listener {
	struct acceptor acceptor;
	struct link *link;
	struct list unfinished;
	int unfinished_count;
	int unfinished_limit;
};

static void unlist(struct handshake *hs)
{
	list_remove(&hs->node);
	hs->listener->unfinished_count--;
	timer_stop(&hs->sl->timer);
}

static void log_and_free(struct handshake *hs, const char *why)
{
	link_log(hs->listener->link, MSK_DEBUG_EVENT, "dropping a client: %s", why);
	unlist(hs);
	soft_link_free(hs->sl);
}

static void free_oldest(struct soft_listener *listener, const char *why)
{
	log_and_free(list_pop(&listener->unfinished, struct handshake, node), why);
}

static void client_left_and_release(struct watch *watch, uint32_t events)
{
	link_abort_and_release(soft_link_of(watch)->link, ECONNRESET);
}

static void offer_or_free(struct soft_link *sl)
{
	struct link *listener = sl->handshake->listener->link, *child = NULL;
	const struct mpa_frame *request = &sl->handshake->frame;
	sockaddr_union_t src, dst;

	unlist(sl->handshake);
	if (request->markers)
		link_log(listener, MSK_DEBUG_EVENT, "refusing a request: it wants MPA markers");
	else if (!tcp_addresses(&sl->socket, &src, &dst))
		child = link_connect_request(listener, request->data, request->size);
	if (!child) {
		soft_refuse(sl, NULL, 0);
		soft_link_free(sl);
		return;
	}
	sl->link = child;
	child->priv = sl;
	child->src = src;
	child->dst = dst;
	child->device = SOFT_DEVICE;
	tcp_watch(&sl->socket, sl->socket.loop, EPOLLRDHUP, client_left_and_release);
}

static void request_ready_may_free(struct watch *watch, uint32_t events)
{
	struct soft_link *sl = soft_link_of(watch);
	int err = soft_read_handshake(sl, false);

	if (!err)
		offer_or_free(sl);
	else if (err != EAGAIN)
		log_and_free(sl->handshake,
			     err == EPROTO ? "it does not speak iWARP" : strerror(err));
}

/* The request may have come in time, while this thread was busy with something else. */
static void request_expired_may_free(struct timer *timer)
{
	struct soft_link *sl = container_of(timer, struct soft_link, timer);

	if (soft_read_handshake(sl, false))
		log_and_free(sl->handshake, "its request took too long");
	else
		offer_or_free(sl);
}

static void client_accepted(struct acceptor *acceptor, int fd)
{
	struct soft_listener *listener = container_of(acceptor, struct soft_listener, acceptor);
	struct soft_link *sl = soft_link_new(fd);

	if (!sl)
		return;
	if (tcp_watch(&sl->socket, acceptor->loop, EPOLLIN, request_ready_may_free)) {
		soft_link_free(sl);
		return;
	}
	if (listener->unfinished_count == listener->unfinished_limit)
		free_oldest(listener, "too many requests are unfinished");
	sl->handshake->listener = listener;
	list_append(&listener->unfinished, &sl->handshake->node);
	listener->unfinished_count++;
	timer_start(acceptor->loop, &sl->timer, link_timeout_ns(listener->link),
		    request_expired_may_free);
}

int soft_listen(struct link *link)
{
	struct soft_listener *listener;
	int fd, err = tcp_bind_listener(&link->src, link->options.tos, &fd);

	if (err)
		return err;
	listener = calloc(1, sizeof(*listener));
	if (listener)
		err = acceptor_start(&listener->acceptor, link->provider->cm, fd, client_accepted);
	else
		err = ENOMEM;
	if (err) {
		free(listener);
		close(fd);
		return err;
	}
	listener->link = link;
	listener->unfinished_limit = (int)descriptor_share(MAX_UNFINISHED);
	list_init(&listener->unfinished);
	link->priv = listener;
	link->device = SOFT_DEVICE;
	return 0;
}

void soft_listener_free(struct soft_listener *listener)
{
	acceptor_stop(&listener->acceptor);
	while (listener->unfinished_count)
		free_oldest(listener, "the listener is closing");
	free(listener);
}
