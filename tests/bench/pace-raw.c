/* SPDX-License-Identifier: MIT */
/*
 * The echoes of pace.h on raw verbs. Sends are inline, completions are polled in batches, and no
 * lock is taken but the driver's. The null profile needs no connection.
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>

#include "pace.h"

#define POLL_BATCH 32

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_srq *srq;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static struct ibv_sge sge;
static char buffer[MESSAGE_SIZE];
static pthread_t poller;
static atomic_bool polling;

static void *made(void *object, const char *what)
{
	check(object ? 0 : errno ?: ENODEV, what);
	return object;
}

static void raw_open(bool shared_receives)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL), "list the devices");
	struct ibv_srq_init_attr shared = { .attr = { .max_wr = DEPTH, .max_sge = 1 } };
	struct ibv_qp_init_attr init = { .cap = { DEPTH, DEPTH, 1, 1, MESSAGE_SIZE },
					 .qp_type = IBV_QPT_RC };

	context = made(ibv_open_device(made(devices[0], "find a device")), "open the device");
	ibv_free_device_list(devices);
	pd = made(ibv_alloc_pd(context), "make a domain");
	mr = made(ibv_reg_mr(pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE), "register");
	sge = (struct ibv_sge){ (uintptr_t)buffer, sizeof(buffer), mr->lkey };
	cq = made(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0), "make a completion queue");
	if (shared_receives)
		srq = made(ibv_create_srq(pd, &shared), "make a shared queue");
	init.send_cq = init.recv_cq = cq;
	init.srq = srq;
	qp = made(ibv_create_qp(pd, &init), "make a queue pair");
}

static void raw_close(void)
{
	check(ibv_destroy_qp(qp) ?: srq ? ibv_destroy_srq(srq) : 0, "destroy the queues");
	check(ibv_destroy_cq(cq) ?: ibv_dereg_mr(mr) ?: ibv_dealloc_pd(pd), "destroy the rest");
	ibv_close_device(context);
}

static void post_receives(struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *bad;

	check(srq ? ibv_post_srq_recv(srq, wr, &bad) : ibv_post_recv(qp, wr, &bad), "receive");
}

static void post_sends(struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	check(ibv_post_send(qp, wr, &bad), "send");
}

/* The long tail of a request, which a send does not use, is not worth clearing. */
static void fill_send(struct ibv_send_wr *wr, struct ibv_send_wr *next)
{
	wr->wr_id = 0;
	wr->next = next;
	wr->sg_list = &sge;
	wr->num_sge = 1;
	wr->opcode = IBV_WR_SEND;
	wr->send_flags = IBV_SEND_INLINE | (next ? 0 : IBV_SEND_SIGNALED);
}

static void raw_post(struct poster *poster)
{
	struct ibv_send_wr send;

	post_receives(&(struct ibv_recv_wr){ (uintptr_t)poster, NULL, &sge, 1 });
	fill_send(&send, NULL);
	post_sends(&send);
}

static void post_singly(unsigned int count)
{
	while (count--)
		raw_post(NULL);
}

/* This holds receives back, and signals only the last send. Vahana's contract allows neither. */
static void post_chained(unsigned int count)
{
	struct ibv_recv_wr receives[WINDOW];
	struct ibv_send_wr sends[WINDOW];

	for (unsigned int i = 0; i < count; i++) {
		bool last = i + 1 == count;

		receives[i] = (struct ibv_recv_wr){ 0, last ? NULL : &receives[i + 1], &sge, 1 };
		fill_send(&sends[i], last ? NULL : &sends[i + 1]);
	}
	if (count) {
		post_receives(receives);
		post_sends(sends);
	}
}

/* Poll once, and return how many of the completions have @opcode. */
static unsigned int poll_for(enum ibv_wc_opcode opcode)
{
	struct ibv_wc batch[POLL_BATCH];
	int count = ibv_poll_cq(cq, POLL_BATCH, batch);
	unsigned int found = 0;

	for (int i = 0; i < count; i++) {
		check(batch[i].status ? EIO : 0, "complete");
		found += batch[i].opcode == opcode;
		if (batch[i].wr_id)
			poster_count_receive((struct poster *)(uintptr_t)batch[i].wr_id);
	}
	return found;
}

static void relay_with(void (*post)(unsigned int count), unsigned long count)
{
	unsigned long unposted = count - WINDOW;

	post(WINDOW);
	while (count) {
		unsigned int received = poll_for(IBV_WC_RECV);
		unsigned int more = received < unposted ? received : (unsigned int)unposted;

		post(more);
		unposted -= more;
		count -= received;
	}
}

static void relay_singly(unsigned long count)
{
	relay_with(post_singly, count);
}

static void relay_chained(unsigned long count)
{
	relay_with(post_chained, count);
}

static void *run_poller(void *arg)
{
	while (polling)
		poll_for(IBV_WC_RECV);
	return NULL;
}

static void raw_set_polling(bool on)
{
	if (atomic_exchange(&polling, on) == on)
		return;
	check(on ? pthread_create(&poller, NULL, run_poller, NULL) : pthread_join(poller, NULL),
	      "start or stop polling");
}

static void raw_post_and_wait(struct poster *poster)
{
	raw_post(poster);
	while (!poll_for(IBV_WC_SEND))
		;
}

const struct contender raw_verbs = {
	raw_open, raw_close, relay_singly, raw_set_polling, raw_post, raw_post_and_wait,
};

const struct contender chained_verbs = {
	raw_open, raw_close, relay_chained, raw_set_polling, raw_post, raw_post_and_wait,
};
