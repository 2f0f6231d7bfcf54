/* SPDX-License-Identifier: MIT */
#include <sys/socket.h>
#include <unistd.h>

#include "acceptor.h"

#define ACCEPT_BATCH 16
#define PAUSE (50 * MSEC)

static void acceptor_resume(struct timer *timer)
{
	struct acceptor *acceptor = container_of(timer, struct acceptor, pause);

	loop_modify(acceptor->loop, &acceptor->watch, EPOLLIN);
}

static void acceptor_ready(struct watch *watch, uint32_t events)
{
	struct acceptor *acceptor = container_of(watch, struct acceptor, watch);

	for (int i = 0; i < ACCEPT_BATCH; i++) {
		int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			acceptor->accepted(acceptor, fd);
		} else if (errno == EAGAIN) {
			return;
		} else if (errno != ECONNABORTED) {
			/* The client stays in the kernel's queue and would keep the loop awake. */
			loop_modify(acceptor->loop, watch, 0);
			timer_start(acceptor->loop, &acceptor->pause, PAUSE, acceptor_resume);
			return;
		}
	}
}

int acceptor_start(struct acceptor *acceptor, struct loop *loop, int fd,
		   void (*accepted)(struct acceptor *acceptor, int fd))
{
	assert_held(&loop->lock);
	acceptor->watch = (struct watch){ .fd = fd, .ready = acceptor_ready };
	acceptor->loop = loop;
	acceptor->accepted = accepted;
	/* The kernel drops clients silently when its queue is full, so that gets the largest. */
	if (listen(fd, SOMAXCONN))
		return last_error();
	return loop_add(loop, &acceptor->watch, EPOLLIN);
}

void acceptor_stop(struct acceptor *acceptor)
{
	timer_stop(&acceptor->pause);
	loop_remove(acceptor->loop, &acceptor->watch);
	/* Stop listening even if a forked child holds the descriptor. */
	shutdown(acceptor->watch.fd, SHUT_RDWR);
	close(acceptor->watch.fd);
}
