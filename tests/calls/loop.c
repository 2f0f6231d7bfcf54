/* SPDX-License-Identifier: MIT */
/* Calls in the application's own event loop. */
#include "additions/steps.h"
#include "rig.h"

struct world {
	msk_loop_t *loop;
	struct service *service;
	struct caller *caller;
};

static void loop_close(void *world)
{
	msk_loop_destroy(&((struct world *)world)->loop);
}

static struct world *world_new(void)
{
	struct world *world = scratch(sizeof(*world));
	msk_trans_t *listener = transport_for(NULL, 4, "0");

	world->loop = msk_loop_new(listener);
	assert_non_null(world->loop);
	defer(loop_close, world);
	world->service = service_on(listener);
	world->caller = caller_new(world->service->port, &(msk_trans_attr_t){ .pd = listener->pd });
	return world;
}

TEST(a_server_and_a_client_run_in_one_loop_without_threads)
{
	struct world *world;

	eventually(each_thread(NULL, NULL) == 0);
	world = world_new();
	for (size_t size = 1; size < 3 * MIB; size *= 11) {
		struct note *call = call_begin(world->caller, size, size, FAR_OFF_MS);

		assert_false(call->calls);
		run_until(world->loop, call->calls);
		assert_echoed(call);
		assert_true(pthread_equal(call->thread, pthread_self()));
	}
	assert_int_equal(each_thread(NULL, NULL), 0);
	assert_int_equal(msk_call(world->caller->endpoint, NULL, 0, NULL, 0, 1, NULL, NULL),
			 ENOTSUP);
}

TEST(a_loop_is_woken_for_deadlines_cancels_late_replies_and_a_drain)
{
	struct world *world = world_new();
	struct note *answered, *cancelled, *late;

	world->service->holds = true;
	answered = call_begin(world->caller, 0, 0, NO_DEADLINE);
	cancelled = call_begin(world->caller, 0, 0, NO_DEADLINE);
	late = call_begin(world->caller, 0, 0, 60000);
	run_until(world->loop, world->service->held_count == 3);
	assert_ok(msk_call_cancel(world->caller->endpoint, cancelled->id));
	run_until(world->loop, cancelled->calls);
	clock_skip(60100);
	run_until(world->loop, late->calls);
	assert_true(cancelled->err == EINPROGRESS && late->err == ETIMEDOUT);

	assert_int_equal(msk_server_drain(world->service->endpoint, NO_DEADLINE), ETIMEDOUT);
	for (int i = 0; i < 3; i++)
		answer(&world->service->held[i], 0, NULL, 0);
	run_until(world->loop, !msk_server_drain(world->service->endpoint, 0));
	assert_true(answered->calls && !answered->err);
}

TEST(a_loop_can_be_destroyed_right_after_its_busy_endpoints)
{
	struct world *world = world_new();
	struct note *call = call_begin(world->caller, LARGE, 0, NO_DEADLINE), *take;

	world->service->holds = true;
	call_begin(world->caller, 0, 0, NO_DEADLINE);
	run_until(world->loop, world->service->held_count == 2);
	take = take_begin(world->service->held, 0, scratch(LARGE), LARGE);
	msk_endpoint_destroy(&world->caller->endpoint);
	msk_endpoint_destroy(&world->service->endpoint);
	assert_false(call->calls || take->calls);
	assert_int_equal(answer(&world->service->held[1], 0, NULL, 0), ECONNRESET);
	assert_ok(msk_loop_destroy(&world->loop));
	assert_true(call->calls && take->calls);
	assert_true(answer(world->service->held, 0, NULL, 0));
}

TEST(a_client_can_be_destroyed_before_its_loop_has_ever_run)
{
	struct world *world = world_new();
	struct note *call = call_begin(world->caller, 0, 0, NO_DEADLINE);

	msk_endpoint_destroy(&world->caller->endpoint);
	msk_endpoint_destroy(&world->service->endpoint);
	assert_ok(msk_loop_destroy(&world->loop));
	assert_true(call->calls && call->err == ECANCELED);
}
