/* SPDX-License-Identifier: MIT */
/*
 * The kernel announces a change of the network at once, but updates the tables of the RDMA devices
 * later, from a work queue. It tells of that only by an asynchronous event, which the library may
 * not own. So an announcement starts a short series of looks, and without one nothing runs.
 */
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "netwatch.h"

/* Each pause is twice the one before, so the series takes about 4 s. */
#define FIRST_PAUSE (4 * MSEC)
#define LOOKS 10
#define MESSAGE_BATCH 64

struct netwatch {
	struct loop *loop;
	struct watch watch;
	struct timer timer;
	unsigned int looks; /* taken in the present series */
	void (*look)(void *arg, bool last);
	void *arg;
};

static void look_may_free(struct timer *timer)
{
	struct netwatch *netwatch = container_of(timer, struct netwatch, timer);
	bool last = ++netwatch->looks == LOOKS;

	if (!last)
		timer_start(netwatch->loop, timer, FIRST_PAUSE << netwatch->looks, look_may_free);
	netwatch->look(netwatch->arg, last);
}

void netwatch_trigger(struct netwatch *netwatch)
{
	/* A stream of news must not put off the first look. */
	if (!netwatch->looks && timer_running(&netwatch->timer))
		return;
	netwatch->looks = 0;
	timer_start(netwatch->loop, &netwatch->timer, FIRST_PAUSE, look_may_free);
}

/*
 * The messages are not parsed, since an address depends on every interface beneath its own. That
 * some were lost, which ENOBUFS means, is therefore news like any other.
 */
static void news_ready(struct watch *watch, uint32_t events)
{
	char byte;

	for (int i = 0; i < MESSAGE_BATCH; i++) {
		if (recv(watch->fd, &byte, sizeof(byte), 0) < 0 && errno != ENOBUFS)
			return;
		netwatch_trigger(container_of(watch, struct netwatch, watch));
	}
}

static int subscribe(struct netwatch *netwatch, int family)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups =
			RTMGRP_LINK | (family == AF_INET ? RTMGRP_IPV4_IFADDR : RTMGRP_IPV6_IFADDR),
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE), err;

	if (fd < 0)
		return last_error();
	netwatch->watch = (struct watch){ .fd = fd, .ready = news_ready };
	if (bind(fd, (const struct sockaddr *)&groups, sizeof(groups)))
		err = last_error();
	else
		err = loop_add(netwatch->loop, &netwatch->watch, EPOLLIN);
	if (err)
		close(fd);
	return err;
}

int netwatch_new(struct loop *loop, int family, void (*look)(void *arg, bool last), void *arg,
		 struct netwatch **out)
{
	struct netwatch *netwatch = calloc(1, sizeof(*netwatch));
	int err;

	if (!netwatch)
		return ENOMEM;
	*netwatch = (struct netwatch){ .loop = loop, .look = look, .arg = arg };
	err = subscribe(netwatch, family);
	/* A sandbox may forbid netlink. Then only netwatch_trigger() brings news. */
	if (err == EAFNOSUPPORT || err == EPERM || err == EACCES) {
		netwatch->watch.fd = -1;
	} else if (err) {
		free(netwatch);
		return err;
	}
	*out = netwatch;
	return 0;
}

void netwatch_free(struct netwatch *netwatch)
{
	if (!netwatch)
		return;
	timer_stop(&netwatch->timer);
	if (netwatch->watch.fd >= 0) {
		loop_remove(netwatch->loop, &netwatch->watch);
		close(netwatch->watch.fd);
	}
	free(netwatch);
}
