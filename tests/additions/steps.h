/* SPDX-License-Identifier: MIT */
/* Notes of the callbacks of setting up. */
#ifndef VAHANA_TEST_STEPS_H
#define VAHANA_TEST_STEPS_H

#include <poll.h>

#include "contract/harness.h"

struct step {
	atomic_int calls;
	int err, order;
	enum msk_state state;
	pthread_t thread;
};

struct requests {
	struct end *listener;
	msk_trans_t *children[8];
	atomic_int count, ends;
};

static inline void step_ended(msk_trans_t *t, int err, void *arg)
{
	struct step *step = arg;

	step->err = err;
	step->order = next_callback_order();
	step->state = __atomic_load_n(&t->state, __ATOMIC_ACQUIRE);
	step->thread = pthread_self();
	step->calls++;
}

static inline struct step *start_connect(struct end *client)
{
	struct step *step = scratch(sizeof(*step));

	assert_ok(msk_start_connect(client->t, step_ended, step));
	return step;
}

static inline struct step *start_finalize(struct end *end)
{
	struct step *step = scratch(sizeof(*step));

	assert_ok(msk_start_finalize(end->t, step_ended, step));
	return step;
}

static inline void request_came(msk_trans_t *listener, msk_trans_t *child, void *arg)
{
	struct requests *requests = arg;

	if (child) {
		requests->children[requests->count] = child;
		requests->count++;
	} else {
		requests->ends++;
	}
}

/* The test must adopt() each child. */
static inline struct requests *listen_by_callback(struct end *listener)
{
	struct requests *requests = scratch(sizeof(*requests));

	requests->listener = listener;
	assert_ok(msk_set_request_callback(listener->t, request_came, requests));
	bind_listener(listener);
	return requests;
}

static inline bool readable(msk_loop_t *loop, int ms)
{
	return poll(&(struct pollfd){ msk_loop_fd(loop), POLLIN, 0 }, 1, ms) == 1;
}

/* It is run only when its descriptor says so: a lost wake-up fails the test. */
#define run_until(loop, condition)                  \
	while (!(condition)) {                      \
		assert_true(readable(loop, 30000)); \
		assert_ok(msk_loop_run(loop));      \
	}

#endif
