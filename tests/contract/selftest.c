/* SPDX-License-Identifier: MIT */
/* The harness's own barriers, on which the other tests rely. */
#include "harness.h"

#define HOLD_MS 300

struct race {
	pthread_mutex_t lock;
	atomic_bool held, passed;
	struct op *in;
};

static int hold_the_lock(void *arg)
{
	struct race *race = arg;
	int64_t began = clock_ms();

	pthread_mutex_lock(&race->lock);
	race->held = true;
	while (clock_ms() - began < HOLD_MS)
		;
	return pthread_mutex_unlock(&race->lock);
}

static int pass_the_lock_and_wait(void *arg)
{
	struct race *race = arg;

	pthread_mutex_lock(&race->lock);
	pthread_mutex_unlock(&race->lock);
	race->passed = true;
	return run_wait_recv(race->in);
}

TEST(harness_a_job_that_waits_for_a_lock_has_not_reached_its_sleep)
{
	struct race *race = scratch(sizeof(*race));

	assert_ok(pthread_mutex_init(&race->lock, NULL));
	race->in = ops_new(pair_new(NULL).server, 1, 8);
	job_start(hold_the_lock, race);
	eventually(race->held);
	job_await_sleep(job_start(pass_the_lock_and_wait, race));
	assert_true(race->passed);
}
