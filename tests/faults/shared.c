/* SPDX-License-Identifier: MIT */
/* Clients die in mid-message, and must not take the buffers of a shared queue with them. */
#include <signal.h>

#include "bystander.h"
#include "tcp/raw.h"

#define DEPTH 8
#define DEATHS 100
#define SIZE (4 * MIB)
#define SMALL 8
#define MARK 0x5a
/* Clients in one process. Even if each costs a buffer, some are left for the others. */
#define CROWD 5

struct queue {
	struct end *listener;
	struct pair witness; /* a bystander on the queue itself */
	struct op *in;
};

/* Another thread, or a device, is writing them. */
static __attribute__((no_sanitize("thread"))) int count_begun(const struct op *in)
{
	int count = 0;

	for (int i = 0; i < DEPTH; i++)
		count += *(volatile uint8_t *)in[i].d.data == MARK;
	return count;
}

static __attribute__((no_sanitize("thread"))) void unmark(struct op *in, int count)
{
	for (int i = 0; i < count; i++)
		*(volatile uint8_t *)in[i].d.data = 0;
}

/* Small messages are the test's own, and it posts those buffers again by itself. */
static void repost_large(struct op *op)
{
	if (op->d.status || op->d.size == SMALL)
		return;
	unmark(op, 1);
	op_posted(op, msk_post_recv(op->via, &op->d, op_succeeded, op_failed, op));
}

static struct queue queue_new(struct msk_pd *pd)
{
	msk_trans_attr_t attr = { .use_srq = 1, .rq_depth = DEPTH, .pd = pd };
	struct queue queue = { .listener = listen_with(&attr) };

	queue.witness = pair_on(queue.listener, NULL);
	queue.in = ops_new(queue.witness.server, DEPTH, SIZE);
	for (int i = 0; i < DEPTH; i++)
		queue.in[i].hook = repost_large;
	post_all(post_recv, queue.in, DEPTH);
	return queue;
}

/* None is posted again until all @count messages are in, so each needs a buffer of its own. */
static void assert_serving(struct queue *queue, int count)
{
	int before = count_ok(queue->in, DEPTH);

	post_all(post_send, ops_new(queue->witness.client, count, SMALL), count);
	pass_time_until(count_ok(queue->in, DEPTH) == before + count);
	assert_int_equal(count_failed(queue->in, DEPTH), 0);
	for (struct op *op = queue->in; op < queue->in + DEPTH; op++) {
		if (op->posts > op->ok)
			continue;
		assert_ptr_equal(op->via, queue->witness.server->t);
		op->end = queue->witness.server;
		assert_ok(post_recv(op));
	}
}

/* The kernel ends a dead process's connection with a reset if input was unread, else a FIN. */
static void die(struct raw *raw, bool reset)
{
	if (reset)
		socket_reset(raw->fd);
	else
		assert_ok(shutdown(raw->fd, SHUT_RDWR));
	eventually(raw->end->disconnects);
	destroy(raw->end);
}

static int lose_sockets(struct queue *queue, int count)
{
	const struct segment first = { RDMAP_SEND, false, 64, { 1 }, 0 };
	struct raw *raws[DEPTH];
	uint8_t payload[64];

	memset(payload, MARK, sizeof(payload));
	for (int i = 0; i < count; i++) {
		raws[i] = raw_client(queue->listener, &(struct mpa_frame){ .revision = 1 });
		raw_frame(raws[i], first, payload);
	}
	eventually(count_begun(queue->in) == count);
	for (int i = 0; i < count; i++)
		die(raws[i], i % 2);
	unmark(queue->in, DEPTH);
	return count;
}

ROLE(crowd, argument)
{
	int fd = role_begin(argument);
	struct end listener = { 0 }, *ends[CROWD];
	msk_trans_attr_t attr = { 0 };
	struct op *out;

	hear(fd, listener.port, sizeof(listener.port));
	for (int i = 0; i < CROWD; i++) {
		ends[i] = dial(&listener, &attr);
		attr.pd = msk_getpd(ends[i]->t);
		assert_ok(msk_finalize_connect(ends[i]->t));
	}
	out = ops_new(ends[0], 1, SIZE);
	out->d.data[0] = MARK;
	tell(fd, "", 1);
	for (int i = 0; i < CROWD; i++)
		assert_ok(msk_post_send(ends[i]->t, &out->d, NULL, NULL, NULL));
	pause();
	_exit(1);
}

/* Only those count that leave a buffer begun: others got their message through. */
static int lose_process(struct queue *queue)
{
	struct end *children[CROWD];
	int before = count_ok(queue->in, DEPTH), fd, begun;
	char ready;
	pid_t pid;

	fd = spawn_with_socket("crowd", &pid);
	tell(fd, queue->listener->port, sizeof(queue->listener->port));
	for (int i = 0; i < CROWD; i++) {
		children[i] = accept_child(queue->listener);
		assert_ok(msk_finalize_accept(children[i]->t));
	}
	hear(fd, &ready, 1);
	eventually(count_begun(queue->in) + count_ok(queue->in, DEPTH) - before >= CROWD);
	assert_ok(kill(pid, SIGKILL));
	assert_int_equal(reap(pid), 128 + SIGKILL);
	for (int i = 0; i < CROWD; i++)
		eventually(children[i]->disconnects);
	for (int i = 0; i < CROWD; i++)
		destroy(children[i]);
	begun = count_begun(queue->in);
	unmark(queue->in, DEPTH);
	return begun;
}

TEST(clients_die_in_mid_message_on_a_shared_queue)
{
	struct bystander *bystander = bystander_new();
	struct queue queue = queue_new(bystander->pd);
	int wanted = on_verbs() && !full_run() ? DEPTH : DEATHS, deaths = 0;

	if (on_verbs() && !queue.witness.server->t->qp->srq)
		skip_because("on this device only whole messages reach a shared buffer");
	for (int round = 0; deaths < wanted && round < 10 * wanted; round++) {
		next_round();
		deaths +=
			on_verbs() ? lose_process(&queue) : lose_sockets(&queue, round % DEPTH + 1);
		assert_serving(&queue, DEPTH);
		assert_true(bystander_works(bystander));
	}
	print_message("# %d clients died in mid-message\n", deaths);
	assert_true(deaths >= wanted);
}
