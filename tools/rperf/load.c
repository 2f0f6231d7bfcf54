/* SPDX-License-Identifier: MIT */
#include "load.h"
#include "common/clock.h"
#include "common/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* One operation. Slots are used in turn, and operations finish in the order of their posts. */
struct slot {
	struct load *load;
	msk_data_t question;
	msk_data_t answer;
	msk_rloc_t remote;
	uint64_t seed;
	double started;
};

/* Posts fail only when the connection ends, which its disconnect callback reports. */
static void post_next(struct load *load);

static bool may_post(const struct load *load)
{
	return load->posted - load->first < load->run->limit &&
	       !atomic_load_explicit(&load->run->stop, memory_order_relaxed);
}

static void on_verdict(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct load *load = arg;

	load->corrupt |= data->size != 1 || data->data[0] != VERDICT_GOOD;
	load->fenced = true;
	sem_post(&load->run->finished);
}

static struct slot *fence_slot(const struct load *load)
{
	return &load->slots[test_slots(load->run->test)];
}

static void on_fence_reached(msk_trans_t *trans, msk_data_t *data, void *load)
{
	msk_post_recv(trans, &fence_slot(load)->answer, on_verdict, NULL, load);
	msk_post_send(trans, data, NULL, NULL, NULL);
}

/*
 * A send or write that has completed may still be on its way, so the clock runs until the server
 * answers. The empty write is there to call back after all that a thread has posted.
 */
static void fence(struct load *load)
{
	msk_post_write(load->trans, &fence_slot(load)->question, &load->remote, on_fence_reached,
		       NULL, load);
}

static bool intact(const struct slot *slot, const msk_data_t *data)
{
	const struct test *test = slot->load->run->test;

	/* The server checks a stream of sends. */
	return (test->op == OP_SEND && test->mode == MODE_STREAM) ||
	       pattern_holds(data, slot->seed);
}

static void on_done(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct slot *slot = arg;
	struct load *load = slot->load;

	if (load->times)
		histogram_add(load->times, (uint64_t)((tool_now() - slot->started) * 1e9));
	if (load->run->test->verify && !intact(slot, data))
		load->corrupt = true;
	load->completed++;
	if (load->run->from_thread)
		return;
	if (may_post(load))
		post_next(load);
	else if (load->completed == load->posted)
		fence(load);
}

static void prepare_to_verify(struct slot *slot)
{
	struct load *load = slot->load;

	memset(slot->answer.data, 0, slot->answer.max_size);
	if (load->run->test->op == OP_READ)
		return;
	slot->seed = load->posted;
	pattern_fill(&slot->question, slot->seed);
}

static void post_next(struct load *load)
{
	const struct test *test = load->run->test;
	struct slot *slot = &load->slots[load->next_slot];
	bool latency = test->mode == MODE_LATENCY;
	msk_trans_t *trans = load->trans;

	if (&load->slots[++load->next_slot] == fence_slot(load))
		load->next_slot = 0;
	if (test->verify)
		prepare_to_verify(slot);
	load->posted++;
	if (latency)
		slot->started = tool_now();

	if (test->op == OP_READ) {
		msk_post_read(trans, &slot->answer, &slot->remote, on_done, NULL, slot);
	} else if (test->op == OP_WRITE && (latency || test->verify)) {
		/* Only a read tells that a write has arrived. */
		msk_post_write(trans, &slot->question, &slot->remote, NULL, NULL, NULL);
		msk_post_read(trans, &slot->answer, &slot->remote, on_done, NULL, slot);
	} else if (test->op == OP_WRITE) {
		msk_post_write(trans, &slot->question, &slot->remote, on_done, NULL, slot);
	} else if (latency) {
		msk_post_recv(trans, &slot->answer, on_done, NULL, slot);
		msk_post_send(trans, &slot->question, NULL, NULL, NULL);
	} else {
		msk_post_send(trans, &slot->question, on_done, NULL, slot);
	}
}

/* A full queue is what paces it. */
static void *post_from_thread(void *arg)
{
	struct load *load = arg;

	do
		post_next(load);
	while (may_post(load));
	fence(load);
	return NULL;
}

static void on_start(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct load *load = arg;

	do
		post_next(load);
	while (load->posted - load->first < load->run->test->depth && may_post(load));
}

int load_start(struct load *load)
{
	int err;

	load->first = load->posted;
	load->fenced = false;
	if (load->times)
		memset(load->times, 0, sizeof(*load->times));
	if (!load->run->from_thread) {
		/* An empty write moves the start onto the worker, so the counters need no lock. */
		msk_post_write(load->trans, &fence_slot(load)->question, &load->remote, on_start,
			       NULL, load);
		return 0;
	}
	err = pthread_create(&load->thread, NULL, post_from_thread, load);
	load->has_thread = !err;
	return err ? tool_perror(err, "cannot start a thread") : 0;
}

void load_join(struct load *load)
{
	if (load->has_thread)
		pthread_join(load->thread, NULL);
	load->has_thread = false;
}

void load_aim(struct load *load, const msk_rloc_t *remote)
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
	load->times = test->mode == MODE_LATENCY ? malloc(sizeof(*load->times)) : NULL;
	if (!load->slots || (test->mode == MODE_LATENCY && !load->times))
		return tool_perror(ENOMEM, "cannot prepare a connection");
	err = buffers_init(&load->buffers, load->trans, test, 2 * count);
	if (err)
		return err;
	for (uint32_t i = 0; i < count; i++) {
		struct slot *slot = &load->slots[i];

		slot->load = load;
		slot->seed = i;
		slot->question = buffers_at(&load->buffers, 2 * i);
		slot->answer = buffers_at(&load->buffers, 2 * i + 1);
		if (test->op == OP_WRITE && !test->verify)
			slot->answer.size = 0;
	}
	fence_slot(load)->question.size = 0;
	return 0;
}

void load_fini(struct load *load)
{
	buffers_fini(&load->buffers);
	free(load->slots);
	free(load->times);
}
