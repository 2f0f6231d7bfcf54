/* SPDX-License-Identifier: MIT */
/* Order, threads, and what happens when one side is slow. */
#include "rig.h"

#define SLEEP_AT 1024
#define LIMIT 4096

TEST(requests_come_in_order_and_are_answered_in_any)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *calls[50];

	for (int i = 0; i < 50; i++)
		calls[i] = call_begin(caller, i * 80, i * 80, NO_DEADLINE);
	await_held(service, 49);
	for (int i = 49; i >= 0; i--) {
		struct held *held = &service->held[i];

		assert_false(calls[i]->calls);
		assert_ok(answer(held, (int)held->size, held->head, held->size));
		assert_echoed(calls[i]);
	}
}

/* Far more replies than credits wait at the server, and each is made of its request's own head. */
TEST(replies_wait_for_a_client_that_is_slow)
{
	struct service *service = service_that_holds(&(msk_trans_attr_t){ .rq_depth = 100 });
	struct caller *caller = caller_new(service->port, NULL);
	struct note *calls[99];
	struct gate *gate;

	for (int i = 0; i < 99; i++)
		calls[i] = call_begin(caller, 4000, 4000, NO_DEADLINE);
	assert_ok(call_start(caller, call_that_blocks(&gate), NO_DEADLINE));
	assert_ok(answer(await_held(service, 99), 0, NULL, 0));
	eventually(gate->entered);
	for (int i = 0; i < 99; i++) {
		uint8_t *head = (uint8_t *)service->held[i].head;
		const struct iovec swapped[] = { { head + 1000, 3000 }, { head, 1000 } };

		assert_ok(msk_request_reply(service->held[i].request, i, swapped, 2, NULL, NULL));
		service->held[i].request = NULL;
	}
	open_gate(gate);
	for (int i = 0; i < 99; i++) {
		assert_ok(outcome(calls[i]));
		assert_int_equal(calls[i]->status, i);
		assert_memory_equal(calls[i]->reply, calls[i]->request + 1000, 3000);
		assert_memory_equal(calls[i]->reply + 3000, calls[i]->request, 1000);
	}
}

struct flood {
	struct caller *caller;
	atomic_int started, ended, failed;
};

static void count_end(int err, int status, size_t size, void *arg)
{
	struct flood *flood = arg;

	flood->failed += err != 0;
	flood->ended++;
}

static int start_one(struct flood *flood, int timeout_ms)
{
	int err = msk_call_start(flood->caller->endpoint, NULL, 0, NULL, 0, timeout_ms, count_end,
				 flood, NULL);

	flood->started += !err;
	return err;
}

static int run_flood(void *flood)
{
	int err = 0;

	for (int i = 0; i < LIMIT + 1 && !err; i++)
		err = start_one(flood, NO_DEADLINE);
	return err;
}

static struct flood *flood_new(msk_trans_t *trans)
{
	struct flood *flood = scratch(sizeof(*flood));

	flood->caller = caller_on(trans);
	return flood;
}

TEST(a_slow_server_puts_its_client_to_sleep_and_serves_others)
{
	struct service *service = service_that_holds(&(msk_trans_attr_t){ .rq_depth = 8 });
	struct flood *flood = flood_new(transport_for(NULL, 0, service->port));
	struct job *job = job_start(run_flood, flood);

	await_held(service, 7);
	job_await_sleep(job);
	assert_int_equal(flood->started, SLEEP_AT);
	assert_int_equal(service->requests, 8);

	service->holds = false;
	assert_echoes(caller_new(service->port, NULL), LARGE);
	for (int i = 0; i < 8; i++)
		assert_ok(answer(&service->held[i], 0, NULL, 0));
	assert_ok(job_result(job));
	eventually(flood->ended == LIMIT + 1);
	assert_false(flood->failed);
}

TEST(a_client_that_may_not_sleep_is_refused_at_the_limit)
{
	msk_trans_t *trans = transport_for(NULL, 0, service_that_holds(NULL)->port);
	struct flood *flood;

	assert_ok(msk_set_option(trans, MSK_OPT_NONBLOCK, 1));
	flood = flood_new(trans);
	assert_int_equal(run_flood(flood), EAGAIN);
	assert_says(msk_last_error(), "4096 calls are pending");
	msk_endpoint_destroy(&flood->caller->endpoint);
	assert_int_equal(flood->ended, LIMIT);
}

static int run_one_more(void *flood)
{
	return start_one(flood, NO_DEADLINE);
}

static struct flood *full_client(void)
{
	struct flood *flood = flood_new(transport_for(NULL, 0, service_that_holds(NULL)->port));

	for (int i = 0; i < SLEEP_AT; i++)
		assert_ok(start_one(flood, NO_DEADLINE));
	return flood;
}

TEST(a_destroy_wakes_a_thread_that_waits_to_start_a_call)
{
	struct flood *flood = full_client();
	struct job *job = job_start(run_one_more, flood);
	msk_endpoint_t *client = flood->caller->endpoint;

	job_await_sleep(job);
	msk_endpoint_destroy(&client);
	assert_int_equal(job_result(job), ECANCELED);
	flood->caller->endpoint = NULL;
	assert_int_equal(flood->ended, SLEEP_AT);
}

/*
 * The fake clock does not reach a condition variable, so this needs a process that has not
 * leapt.
 */
ROLE(wait_to_start_until_the_deadline, argument)
{
	alarm(120);
	assert_int_equal(start_one(full_client(), 20), EAGAIN);
	assert_says(msk_last_error(), "pending until the deadline");
	return ledger_close(NULL);
}

TEST(the_wait_to_start_a_call_ends_at_its_deadline)
{
	assert_ok(reap(spawn("wait_to_start_until_the_deadline", "")));
}

static int call_in_turn(void *arg)
{
	const struct caller *caller = arg;
	uint8_t request[6000], reply[sizeof(request)];

	for (size_t size = 0, got; size < sizeof(request); size += 97) {
		pattern_fill(request, size, gettid(), 0);
		if (msk_call(caller->endpoint, IOV(request, size), 1, IOV(reply, size), 1,
			     NO_DEADLINE, NULL, &got) ||
		    got != size || !pattern_holds(reply, size, gettid(), 0))
			return -1;
	}
	return 0;
}

TEST(many_threads_share_clients_of_a_server_with_several_workers)
{
	struct service *service = service_new(&(msk_trans_attr_t){ .worker_count = 3 });
	struct caller *callers[3];
	struct job *jobs[9];

	for (int i = 0; i < 3; i++)
		callers[i] = caller_new(service->port, &(msk_trans_attr_t){ .worker_count = 2 });
	for (int i = 0; i < 9; i++)
		jobs[i] = job_start(call_in_turn, callers[i % 3]);
	for (int i = 0; i < 9; i++)
		assert_ok(job_result(jobs[i]));
}

static void call_blocking(struct note *note)
{
	const struct caller *caller = note->context;

	note->status = msk_call(caller->endpoint, NULL, 0, NULL, 0, NO_DEADLINE, NULL, NULL);
}

TEST(a_callback_may_wait_for_another_client_but_not_for_its_own)
{
	struct service *service = service_new(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *own = call_new(0, 0), *other = call_new(0, 0);

	own->hook = other->hook = call_blocking;
	own->context = caller;
	other->context = caller_new(service->port, NULL);
	assert_ok(call_start(caller, own, NO_DEADLINE) || call_start(caller, other, NO_DEADLINE));
	assert_ok(outcome(own) || outcome(other));
	assert_int_equal(own->status, EDEADLK);
	assert_int_equal(other->status, 0);
}

static void note_order(struct note *note)
{
	note->size = next_callback_order();
}

TEST(a_short_payload_does_not_wait_for_the_end_of_a_long_one)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *slow = call_new(0, 8 * MIB), *quick = call_new(0, 10000);
	struct gate *gate;

	slow->hook = quick->hook = note_order;
	assert_ok(call_start(caller, slow, NO_DEADLINE) || call_start(caller, quick, NO_DEADLINE));
	assert_ok(call_start(caller, call_that_blocks(&gate), NO_DEADLINE));
	assert_ok(answer(await_held(service, 2), 0, NULL, 0));
	eventually(gate->entered);
	assert_ok(answer(&service->held[0], 0, scratch(8 * MIB), 8 * MIB));
	assert_ok(answer(&service->held[1], 0, scratch(10000), 10000));
	open_gate(gate);
	assert_ok(outcome(slow) || outcome(quick));
	assert_true(quick->size < slow->size);
}

static void flood_from_the_handler(struct service *service, msk_request_t *request)
{
	service->hook = NULL;
	msk_request_reply(request, run_flood(service->context), NULL, 0, NULL, NULL);
}

/* The calls that are pending need the very worker that starts them. */
TEST(a_handler_that_calls_through_another_client_never_sleeps)
{
	struct service *service = service_new(NULL);
	struct flood *flood = service->context = flood_new(transport_for(NULL, 0, service->port));
	struct note *call;

	service->hook = flood_from_the_handler;
	call = call_begin(caller_new(service->port, NULL), 0, 0, NO_DEADLINE);
	assert_ok(outcome(call));
	assert_int_equal(call->status, EAGAIN);
	eventually(flood->ended == LIMIT);
}
