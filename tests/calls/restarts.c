/* SPDX-License-Identifier: MIT */
/* Servers that come late, go away, and drain. */
#include "rig.h"

static struct service *successor(const struct service *service)
{
	return service_on(transport_for(NULL, 64, service->port));
}

static struct service *departed_service(void)
{
	struct service *service = service_new(NULL);

	msk_endpoint_destroy(&service->endpoint);
	return service;
}

TEST(a_call_waits_for_a_server_that_comes_later)
{
	struct service *gone = departed_service();
	struct note *call = call_begin(caller_new(gone->port, NULL), LARGE, LARGE, NO_DEADLINE);

	await_rest();
	assert_false(call->calls);
	successor(gone);
	assert_echoed(call);
}

TEST(a_call_that_finds_no_server_has_not_run_and_says_why)
{
	struct caller *caller = caller_new(departed_service()->port, NULL);
	int err;

	/* The first attempt may take longer to fail than one such call waits. */
	eventually((err = msk_call(caller->endpoint, NULL, 0, NULL, 0, 20, NULL, NULL)) != EAGAIN ||
		   strstr(msk_last_error(), "cannot connect"));
	assert_int_equal(err, EAGAIN);
	assert_says(msk_last_error(), "has not run");
}

TEST(after_a_restart_sent_calls_fail_and_waiting_ones_go_to_the_new_server)
{
	struct service *first = service_that_holds(&(msk_trans_attr_t){ .rq_depth = 4 }), *second;
	struct caller *caller = caller_new(first->port, NULL);
	struct note *calls[7];

	for (int i = 0; i < 7; i++)
		calls[i] = call_begin(caller, LARGE, LARGE, NO_DEADLINE);
	assert_ok(msk_endpoint_register(caller->endpoint, calls[6]->reply, LARGE));
	await_held(first, 3);
	msk_endpoint_destroy(&first->endpoint);
	second = successor(first);
	for (int i = 0; i < 4; i++) {
		assert_int_equal(outcome(calls[i]), ECONNRESET);
		assert_says(calls[i]->sentence, "may have run: its connection has ended: ");
	}
	for (int i = 4; i < 7; i++)
		assert_echoed(calls[i]);
	assert_int_equal(second->requests, 3);
}

static void end_the_connection(struct service *service, msk_request_t *request)
{
	msk_abort(msk_request_trans(request), EACCES, "not welcome");
	msk_request_reply(request, 0, NULL, 0, NULL, NULL);
}

TEST(a_handler_can_end_a_connection_and_its_client_comes_back)
{
	struct service *service = service_new(NULL);
	struct caller *caller = caller_new(service->port, NULL);

	service->hook = end_the_connection;
	assert_int_equal(outcome(call_begin(caller, 1, 1, NO_DEADLINE)), ECONNRESET);
	service->hook = NULL;
	assert_echoes(caller, 1);
}

struct attempts {
	atomic_int count;
	int64_t at[16];
};

static void count_and_refuse(msk_trans_t *listener, msk_trans_t *child, void *arg)
{
	struct attempts *attempts = arg;

	if (child && attempts->count < 16) {
		attempts->at[attempts->count] = clock_ms();
		attempts->count++;
	}
	msk_destroy_trans(&child);
}

/* Only the least of each pause is checked, since a busy machine may make any of them longer. */
TEST(a_client_backs_off_and_rests_when_no_call_waits)
{
	struct attempts *attempts = scratch(sizeof(*attempts));
	struct end *listener = end_new(NULL, 16, "0");
	struct caller *caller;
	struct note *call;

	assert_ok(msk_set_request_callback(listener->t, count_and_refuse, attempts));
	caller = caller_new(bind_listener(listener)->port, NULL);
	call = call_begin(caller, 0, 0, NO_DEADLINE);
	eventually(attempts->count >= 8);
	for (int i = 2; i < 8; i++)
		assert_true(attempts->at[i] - attempts->at[i - 1] >= (5 << (i - 2)) - 1);
	/* The pause stops growing at a second. */
	for (int i = 8; i < 16; i++) {
		await_rest();
		pass_time(1000);
		eventually(attempts->count > i);
	}

	assert_ok(msk_call_cancel(caller->endpoint, call->id));
	assert_int_equal(outcome(call), ECANCELED);
	pass_time(2000);
	await_rest();
	attempts->count = 0;
	pass_time(10000);
	await_rest();
	assert_int_equal(attempts->count, 0);
}

static int run_drain(void *service)
{
	return msk_server_drain(((struct service *)service)->endpoint, NO_DEADLINE);
}

TEST(a_drain_finishes_what_it_has_and_later_calls_go_to_the_next_server)
{
	struct service *first = service_that_holds(NULL), *second;
	struct caller *caller = caller_new(first->port, NULL),
		      *idle = caller_new(first->port, NULL);
	struct note *old = call_begin(caller, LARGE, LARGE, NO_DEADLINE), *new;
	struct held *held = await_held(first, 0);
	uint8_t *bytes = scratch(LARGE);
	struct job *drain;

	first->holds = false;
	assert_echoes(idle, 1);
	assert_int_equal(msk_server_drain(first->endpoint, 0), ETIMEDOUT);
	assert_says(msk_last_error(), "cannot drain yet");
	drain = job_start(run_drain, first);
	/* The take's answer shows that the client has had the news, which went before it. */
	assert_ok(outcome(take_begin(held, 0, bytes, LARGE)));
	new = call_begin(caller, 5, 5, NO_DEADLINE);
	job_await_sleep(drain);
	second = successor(first);
	assert_echoed(new);
	assert_false(drain->done);

	assert_ok(answer(held, LARGE, bytes, LARGE));
	assert_echoed(old);
	assert_ok(job_result(drain));
	assert_ok(msk_server_drain(first->endpoint, 0));
	assert_echoes(idle, 1);
	assert_true(first->requests == 2 && second->requests == 2);
}

static void call_across_the_news(struct note *note)
{
	void **context = note->context;

	wait_at_gate(context[0]);
	call_start(context[1], context[2], NO_DEADLINE);
}

TEST(a_call_that_crosses_the_news_of_a_drain_has_not_run)
{
	struct service *service = service_new(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *blocker = call_new(0, 0), *crossing = call_new(1, 1);
	struct gate *gate = gate_new();
	void **context = blocker->context = scratch(3 * sizeof(*context));

	context[0] = gate;
	context[1] = caller;
	context[2] = crossing;
	blocker->hook = call_across_the_news;
	assert_ok(call_start(caller, blocker, NO_DEADLINE));
	eventually(gate->entered);
	assert_int_equal(msk_server_drain(service->endpoint, 0), ETIMEDOUT);
	open_gate(gate);
	assert_int_equal(outcome(crossing), EAGAIN);
	assert_says(crossing->sentence, "draining");
	assert_ok(run_drain(service));
	assert_int_equal(service->requests, 1);
}

TEST(a_drain_waits_for_a_request_whose_client_has_gone)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct job *drain;

	call_begin(caller, 0, 0, NO_DEADLINE);
	await_held(service, 0);
	msk_endpoint_destroy(&caller->endpoint);
	eventually(msk_get_reason(msk_request_trans(service->held[0].request), NULL));
	drain = job_start(run_drain, service);
	job_await_sleep(drain);
	answer(&service->held[0], 0, NULL, 0);
	assert_ok(job_result(drain));
}

/*
 * The fake clock does not reach a condition variable, so this needs a process that has not
 * leapt.
 */
ROLE(drain_until_the_deadline, argument)
{
	struct service *service = service_that_holds(NULL);
	struct note *call = call_begin(caller_new(service->port, NULL), 0, 0, NO_DEADLINE);
	struct held *held = await_held(service, 0);
	int64_t start = clock_ms();

	alarm(120);
	assert_int_equal(msk_server_drain(service->endpoint, 30), ETIMEDOUT);
	assert_true(clock_ms() - start >= 30);
	assert_ok(answer(held, 0, NULL, 0) || outcome(call));
	return ledger_close(NULL);
}

TEST(a_drain_stops_waiting_at_its_deadline_and_goes_on)
{
	assert_ok(reap(spawn("drain_until_the_deadline", "")));
}
