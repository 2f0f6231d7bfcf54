/* SPDX-License-Identifier: MIT */
/* A client's TCP connection, up to its MPA request. All of it runs under the CM lock. */
#include "connect.h"
#include "soft.h"

static void connect_ready_may_release(struct watch *watch, uint32_t events)
{
	struct soft_link *sl = soft_link_of(watch);
	int err = tcp_connect_result(&sl->socket) ?: soft_send_request(sl);

	if (err)
		link_abort_and_release(sl->link, err == ECONNRESET ? ECONNREFUSED : err);
}

int soft_connect(struct link *link)
{
	struct soft_link *sl = link->priv;
	int err = tcp_connect(&sl->socket, &link->src, &link->dst);

	return err
		       ?: tcp_watch(&sl->socket, link->provider->cm, EPOLLOUT,
				    connect_ready_may_release);
}

int soft_resolve(struct link *link, uint16_t src_port)
{
	int fd, err = tcp_bind_client(&link->dst, src_port, &link->src, &fd);
	struct soft_link *sl;

	if (err)
		return err;
	sl = soft_link_new(fd);
	if (!sl)
		return ENOMEM;
	sl->link = link;
	link->priv = sl;
	link->device = SOFT_DEVICE;
	return link_resolved(link);
}
