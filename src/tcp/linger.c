/* SPDX-License-Identifier: MIT */
#include <linux/filter.h>
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "close.h"
#include "linger.h"
#include "share.h"

#define TICK SEC
/* Peers that take nothing must not use up the process's descriptors, or keep them for ever. */
#define MAX_SOCKETS 1024
#define PATIENCE (3600 * SEC)
/* Only a reset can tell a peer that has stopped reading, and knows no dismissal, of the close. */
#define PATIENCE_WITHOUT_DISMISSAL (120 * SEC)

struct lingering {
	struct tcp_socket socket;
	struct timer timer;
	struct progress progress;
	struct list node;
	size_t dismissal_size;
	uint8_t dismissal[MAX_DISMISSAL];
};

/* The loop's lock, a leaf, guards it all. The loop is open while the thread runs. */
static struct {
	struct loop loop;
	bool running;
	struct list sockets; /* oldest first */
	atomic_uint count; /* an exit reads it without the lock */
} all;

/*
 * This filter cuts each incoming segment down to its header. The kernel then sees the peer's
 * acknowledgements, but no data to answer with a reset. New kernels let only root attach one.
 */
static void deafen(struct tcp_socket *sock)
{
	struct sock_filter header_only = BPF_STMT(BPF_RET | BPF_K, 1);
	const struct sock_fprog program = { 1, &header_only };

	setsockopt(sock->watch.fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
	tcp_discard_input(sock);
}

static void close_and_free(struct lingering *lingering)
{
	timer_stop(&lingering->timer);
	tcp_close(&lingering->socket);
	list_remove(&lingering->node);
	all.count--;
	free(lingering);
}

static void leave_to_kernel_and_free(struct lingering *lingering)
{
	deafen(&lingering->socket);
	close_and_free(lingering);
}

static void reset_and_free(struct lingering *lingering)
{
	tcp_reset(&lingering->socket);
	close_and_free(lingering);
}

static void tick_may_free(struct timer *timer)
{
	struct lingering *lingering = container_of(timer, struct lingering, timer);
	struct carrier *carrier = &lingering->socket.carrier;
	unsigned int left = carrier->ops->unacknowledged(carrier);
	uint64_t patience = lingering->dismissal_size ? PATIENCE : PATIENCE_WITHOUT_DISMISSAL;

	if (left <= 1)
		close_and_free(lingering);
	else if (!progress_stalled(&lingering->progress, left, patience))
		timer_start(&all.loop, timer, TICK, tick_may_free);
	else if (lingering->dismissal_size)
		leave_to_kernel_and_free(lingering);
	else
		reset_and_free(lingering);
}

static void input_ready_may_free(struct watch *watch, uint32_t events)
{
	struct lingering *lingering = container_of(watch, struct lingering, socket.watch);
	size_t size = lingering->dismissal_size;
	uint8_t input[16384];
	ssize_t got = carrier_read(&lingering->socket.carrier, input, sizeof(input));

	if (size && got >= (ssize_t)size && !memcmp(input + got - size, lingering->dismissal, size))
		reset_and_free(lingering);
	else if (got == 0 || (got < 0 && errno != EAGAIN))
		close_and_free(lingering);
}

static void *linger_main(void *arg)
{
	loop_lock(&all.loop);
	while (all.count)
		loop_wait_drops_lock(&all.loop);
	loop_fini(&all.loop);
	all.running = false;
	loop_unlock(&all.loop);
	return NULL;
}

static int start(void)
{
	pthread_t thread;
	int err;

	if (all.running)
		return 0;
	all.loop.timerfd_at = 0;
	err = loop_init(&all.loop);
	if (err)
		return err;
	err = thread_start(&thread, "vahana-linger", linger_main, NULL);
	if (err) {
		loop_fini(&all.loop);
		return err;
	}
	pthread_detach(thread);
	list_init(&all.sockets);
	all.running = true;
	return 0;
}

static int add(struct lingering *lingering)
{
	int err =
		start() ?: tcp_watch(&lingering->socket, &all.loop, EPOLLIN, input_ready_may_free);

	if (err)
		return err;
	list_append(&all.sockets, &lingering->node);
	timer_start(&all.loop, &lingering->timer, TICK, tick_may_free);
	if (++all.count > descriptor_share(MAX_SOCKETS))
		leave_to_kernel_and_free(list_first(&all.sockets, struct lingering, node));
	return 0;
}

void tcp_linger(struct tcp_socket *sock, const void *dismissal, size_t size)
{
	struct lingering *lingering = calloc(1, sizeof(*lingering));
	int err = ENOMEM;

	if (lingering) {
		lingering->socket = *sock;
		lingering->dismissal_size = size;
		memcpy(lingering->dismissal, dismissal, size);
		loop_lock(&all.loop);
		err = add(lingering);
		loop_unlock(&all.loop);
	}
	if (err) {
		free(lingering);
		deafen(sock);
		tcp_close(sock);
	}
	sock->watch.fd = -1;
}

/* The sockets are the parent's, and the thread is not there. */
static void forget_after_fork(void)
{
	memset(&all, 0, sizeof(all));
}

static __attribute__((constructor)) void linger_init(void)
{
	pthread_atfork(NULL, NULL, forget_after_fork);
}

/* When the process exits, the kernel has to deliver the rest by itself. */
static __attribute__((destructor)) void linger_exit(void)
{
	struct lingering *lingering;

	if (!all.count)
		return;
	loop_lock(&all.loop);
	list_for_each(lingering, &all.sockets, node)
		deafen(&lingering->socket);
	loop_unlock(&all.loop);
}
