/* SPDX-License-Identifier: MIT */
/* The thread that plays the hardware. Like a real device, it stays once it has been opened. */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "card.h"

#define BATCH 64

static int epoll = -1, doorbell, timer;
static bool kicked, asleep;
static uint64_t timer_at;

void thread_watch(struct wire *wire, int operation)
{
	struct epoll_event event = { EPOLLIN | (wire->blocked ? EPOLLOUT : 0), { wire } };

	require(!epoll_ctl(epoll, operation, wire->fd, &event), "epoll_ctl: %m");
}

void thread_kick(void)
{
	if (asleep && !kicked)
		eventfd_write(doorbell, 1);
	kicked = true;
}

static void hear(struct wire *wire, const struct packet *packet, const void *payload)
{
	wire->cut |= packet->type == PACKET_CUT;
	if (wire->cut || wire->closed || card.crashed || card.port_down)
		return;
	if (packet->type <= PACKET_EOF)
		connect_hear(wire, packet, payload);
	else if (packet->type == PACKET_REQUEST && wire->qp && qp_works(wire->qp))
		responder_hear(wire->qp, packet, payload);
	else if (packet->type == PACKET_REQUEST)
		wire_send(wire, &(struct packet){ .type = PACKET_SILENCE }, NULL);
	else if (wire->qp)
		requester_hear(wire->qp, packet, payload);
}

static void serve(struct wire *wire)
{
	static _Alignas(max_align_t) char payload[MAX_PAYLOAD];
	struct packet packet;

	if (wire->listens) {
		int fd = wire->closed ? -1
				      : accept4(wire->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd >= 0)
			wire_new(fd, false)->listener = wire->id;
		return;
	}
	wire_flush(wire);
	for (unsigned int n = 1 + random_below(16); n && wire_receive(wire, &packet, payload); n--)
		hear(wire, &packet, payload);
}

static uint64_t sooner(uint64_t a, uint64_t b)
{
	return a && (!b || a < b) ? a : b;
}

/* Return when the queue pair next needs a look, or 0 if only news can change anything. */
static uint64_t run_qp(struct qp *qp)
{
	if (qp->closing_until && card_now() >= qp->closing_until)
		connect_abort(qp);
	/* A shared receive that is being filled comes back only when an orderly close is over. */
	if (card.crashed || (qp->closing_until && qp->pub.srq))
		return qp->closing_until;
	if (qp_works(qp))
		kicked |= requester_run(qp);
	if (qp->attr.qp_state == IBV_QPS_ERR && !card.flushes_held)
		qp_flush(qp, false);
	responder_run(qp);
	return sooner(qp->closing_until, sooner(qp->gives_up_at, qp->flush_receives_at));
}

static void run_all(void)
{
	struct itimerspec spec = { 0 };
	uint64_t next = 0;
	struct qp *qp;

	TAILQ_FOREACH(qp, &all_qps, node)
		next = sooner(next, run_qp(qp));
	for (struct wire *wire = TAILQ_FIRST(&all_wires), *later; wire; wire = later) {
		later = TAILQ_NEXT(wire, node);
		if (wire->closed && wire_flush(wire))
			wire_free(wire);
	}
	if (next == timer_at)
		return;
	timer_at = next;
	spec.it_value.tv_sec = (time_t)(next / (1000 * MSEC));
	spec.it_value.tv_nsec = (long)(next % (1000 * MSEC));
	timerfd_settime(timer, TFD_TIMER_ABSTIME, &spec, NULL);
}

/* Only this thread frees wires, so the events stay good while it dawdles. */
static void serve_in_any_order(struct epoll_event *events, int count)
{
	eventfd_t rings;

	for (; count > 0; count--) {
		struct epoll_event *event = &events[random_below((unsigned int)count)];

		dawdle();
		if (event->data.ptr == &doorbell)
			eventfd_read(doorbell, &rings);
		else if (event->data.ptr != &timer)
			serve(event->data.ptr);
		*event = events[count - 1];
	}
}

static void *run(void *arg)
{
	struct epoll_event events[BATCH];
	int count = 0, timeout;

	for (;;) {
		{
			LOCKED;

			asleep = false;
			serve_in_any_order(events, count);
			kicked = false;
			run_all();
			asleep = !kicked;
			timeout = asleep ? -1 : 0;
		}
		/* TSan must not see this call, as it has not seen the thread start; see card.c. */
		count = (int)syscall(SYS_epoll_pwait, epoll, events, BATCH, timeout, NULL, 0);
	}
	return NULL;
}

static int watch_own(int *fd, int opened)
{
	*fd = opened;
	return epoll_ctl(epoll, EPOLL_CTL_ADD, opened, &(struct epoll_event){ EPOLLIN, { fd } });
}

void thread_start(void)
{
	sigset_t all, before;
	pthread_t thread;

	if (epoll >= 0)
		return;
	epoll = epoll_create1(EPOLL_CLOEXEC);
	require(!watch_own(&doorbell, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) &&
			!watch_own(&timer, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) &&
			!async_open(),
		"it cannot start: %m");
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	require(!pthread_create(&thread, NULL, run, NULL), "it cannot start its thread");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_setname_np(thread, "card");
	pthread_detach(thread);
}
