/* SPDX-License-Identifier: MIT */
/* The client's data path: posting a test's operations on one connection, and timing them. */
#include "load.h"
#include "common/clock.h"
#include "common/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/*
 * The state of one operation in flight. The slots are used as a ring, which works because
 * operations complete in the order in which they were posted.
 */
struct slot {
	struct load *load;
	msk_data_t outgoing;
	msk_data_t incoming;
	msk_rloc_t remote;
	uint64_t seed;
	double started;
};

/*
 * This file ignores the results of posts. A post fails only when the connection is ending, and the
 * disconnect callback reports that.
 */
static void post_next(struct load *load);

void run_note_finished(struct run *run)
{
	pthread_mutex_lock(&run->lock);
	run->finished++;
	pthread_cond_signal(&run->changed);
	pthread_mutex_unlock(&run->lock);
}

static void on_verdict(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct load *load = arg;

	load->corrupt |= data->size != 1 || data->data[0] != VERDICT_GOOD;
	load->confirmed = true;
	run_note_finished(load->run);
}

/* Return the extra slot after the ring, which is used for starting and ending a run. */
static struct slot *control_slot(const struct load *load)
{
	return &load->slots[test_slots(load->run->test)];
}

static void on_posts_completed(msk_trans_t *trans, msk_data_t *data, void *load)
{
	msk_post_recv(trans, &control_slot(load)->incoming, on_verdict, NULL, load);
	msk_post_send(trans, data, NULL, NULL, NULL);
}

/*
 * End a run by sending an empty message, which the server answers with its verdict. A send or write
 * that has completed may still be on its way, so the clock runs until that answer. An empty write
 * goes first, only to get a callback on the worker after all that a thread has posted.
 */
static void finish_run(struct load *load)
{
	msk_post_write(load->trans, &control_slot(load)->outgoing, &load->remote,
		       on_posts_completed, NULL, load);
}

static bool intact(const struct slot *slot, const msk_data_t *data)
{
	const struct test *test = slot->load->run->test;

	/* In a stream of sends nothing comes back, so the server checks the payloads instead. */
	return (test->op == OP_SEND && test->mode == MODE_STREAM) ||
	       pattern_matches(data, slot->seed);
}

static void on_done(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct slot *slot = arg;
	struct load *load = slot->load;

	load_note_time(load, slot->started);
	if (load->run->test->verify && !intact(slot, data))
		load->corrupt = true;
	load->completed++;
	if (load->run->from_thread)
		return;
	if (load_may_post(load))
		post_next(load);
	else if (load->completed == load->posted)
		finish_run(load);
}

static void prepare_to_verify(struct slot *slot)
{
	struct load *load = slot->load;

	memset(slot->incoming.data, 0, slot->incoming.max_size);
	if (load->run->test->op == OP_READ)
		return;
	slot->seed = load->posted;
	pattern_fill(&slot->outgoing, slot->seed);
}

static void post_next(struct load *load)
{
	const struct test *test = load->run->test;
	struct slot *slot = &load->slots[load->next_slot];
	bool latency = test->mode == MODE_LATENCY;
	msk_trans_t *trans = load->trans;

	if (&load->slots[++load->next_slot] == control_slot(load))
		load->next_slot = 0;
	if (test->verify)
		prepare_to_verify(slot);
	load->posted++;
	if (latency)
		slot->started = tool_now();

	if (test->op == OP_READ) {
		msk_post_read(trans, &slot->incoming, &slot->remote, on_done, NULL, slot);
	} else if (test->op == OP_WRITE && (latency || test->verify)) {
		/*
		 * A write's completion does not prove that it has arrived, but a read behind it
		 * does.
		 */
		msk_post_write(trans, &slot->outgoing, &slot->remote, NULL, NULL, NULL);
		msk_post_read(trans, &slot->incoming, &slot->remote, on_done, NULL, slot);
	} else if (test->op == OP_WRITE) {
		msk_post_write(trans, &slot->outgoing, &slot->remote, on_done, NULL, slot);
	} else if (test_awaits_responses(test)) {
		msk_post_recv(trans, &slot->incoming, on_done, NULL, slot);
		msk_post_send(trans, &slot->outgoing, NULL, NULL, NULL);
	} else {
		msk_post_send(trans, &slot->outgoing, on_done, NULL, slot);
	}
}

void *load_thread(void *arg)
{
	struct load *load = arg;

	do
		post_next(load);
	while (load_may_post(load));
	finish_run(load);
	return NULL;
}

static void on_start(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct load *load = arg;

	do
		post_next(load);
	while (load->posted - load->first < load->run->test->depth && load_may_post(load));
}

/*
 * Make the first posts from the callback of an empty write. All posts then happen on the worker, so
 * the counters need no lock.
 */
void load_start(struct load *load)
{
	msk_post_write(load->trans, &control_slot(load)->outgoing, &load->remote, on_start, NULL,
		       load);
}

void load_set_remote(struct load *load, const msk_rloc_t *remote)
{
	load->remote = *remote;
	for (uint32_t i = 0; i < test_slots(load->run->test); i++) {
		load->slots[i].remote = *remote;
		load->slots[i].remote.raddr += i * load->buffers.stride;
	}
}

int load_init(struct load *load)
{
	const struct test *test = load->run->test;
	uint32_t count = test_slots(test) + 1;
	int err;

	load->slots = calloc(count, sizeof(*load->slots));
	if (!load->slots)
		return tool_perror(ENOMEM, "cannot prepare a connection");
	err = buffers_init(&load->buffers, load->trans, test, 2 * count);
	if (err)
		return err;
	for (uint32_t i = 0; i < count; i++) {
		struct slot *slot = &load->slots[i];

		slot->load = load;
		slot->seed = i;
		slot->outgoing = buffers_at(&load->buffers, 2 * i);
		slot->incoming = buffers_at(&load->buffers, 2 * i + 1);
		if (test->op == OP_WRITE && !test->verify)
			slot->incoming.size = 0;
	}
	control_slot(load)->outgoing.size = 0;
	return 0;
}

void load_fini(struct load *load)
{
	buffers_fini(&load->buffers);
	free(load->slots);
	free(load->times);
}
