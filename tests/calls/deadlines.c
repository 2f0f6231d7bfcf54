/* SPDX-License-Identifier: MIT */
/* A deadline or a cancel costs that call alone. */
#include "rig.h"

#define SOON_MS 60000

static uint16_t port_of(const struct held *held)
{
	return msk_get_dst_port(msk_request_trans(held->request));
}

TEST(a_deadline_ends_one_call_and_spares_its_connection_and_the_others)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *late = call_begin(caller, 8, 8, SOON_MS);
	struct note *later = call_begin(caller, 8, 8, 2 * SOON_MS);
	struct note *patient = call_begin(caller, 8, 8, NO_DEADLINE);

	await_held(service, 2);
	pass_time(SOON_MS / 2);
	await_rest();
	assert_false(late->calls);
	pass_time(SOON_MS / 2 + 100);
	assert_int_equal(outcome(late), ETIMEDOUT);
	assert_says(late->sentence, "may have run");
	await_rest();
	assert_false(later->calls);
	pass_time(SOON_MS);
	assert_int_equal(outcome(later), ETIMEDOUT);

	call_begin(caller, 0, 0, NO_DEADLINE);
	assert_int_equal(port_of(await_held(service, 3)), port_of(&service->held[0]));
	assert_int_equal(answer(&service->held[0], 0, "too late", 8), ECANCELED);
	assert_ok(answer(&service->held[2], 3, "in time", 8));
	assert_ok(outcome(patient));
	assert_string_equal(patient->reply, "in time");
	assert_int_equal(late->reply[0], 0);
}

TEST(a_reply_that_crosses_a_cancel_is_dropped)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct gate *gate;
	struct note *small = call_begin(caller, 0, 8, NO_DEADLINE);
	struct note *large = call_begin(caller, 0, LARGE, NO_DEADLINE);

	assert_ok(call_start(caller, call_that_blocks(&gate), NO_DEADLINE));
	assert_ok(answer(await_held(service, 2), 0, NULL, 0));
	eventually(gate->entered);
	assert_ok(answer(&service->held[0], 0, "dropped", 8));
	assert_ok(answer(&service->held[1], 0, pattern_new(LARGE, 1), LARGE));
	assert_ok(msk_call_cancel(caller->endpoint, small->id));
	assert_ok(msk_call_cancel(caller->endpoint, large->id));
	assert_int_equal(msk_call_cancel(caller->endpoint, small->id), ENOENT);
	open_gate(gate);
	assert_int_equal(outcome(small), EINPROGRESS);
	assert_int_equal(outcome(large), EINPROGRESS);
	service->holds = false;
	assert_echoes(caller, LARGE);
	assert_true(!small->reply[0] && !memcmp(large->reply, scratch(LARGE), LARGE));
}

TEST(a_call_that_ends_before_it_is_sent_never_runs)
{
	struct service *service = service_that_holds(&(msk_trans_attr_t){ .rq_depth = 4 });
	struct caller *caller = caller_new(service->port, NULL);
	struct note *late, *cancelled;

	for (int i = 0; i < 4; i++)
		call_begin(caller, 0, 0, NO_DEADLINE);
	late = call_begin(caller, 1, 1, SOON_MS);
	cancelled = call_begin(caller, 2, 2, NO_DEADLINE);
	await_held(service, 3);
	assert_ok(msk_call_cancel(caller->endpoint, cancelled->id));
	assert_int_equal(outcome(cancelled), ECANCELED);
	assert_false(pthread_equal(cancelled->thread, pthread_self()));
	pass_time(SOON_MS + 100);
	assert_int_equal(outcome(late), EAGAIN);
	assert_says(late->sentence, "has not run");

	service->holds = false;
	for (int i = 0; i < 4; i++)
		assert_ok(answer(&service->held[i], 0, NULL, 0));
	assert_echoes(caller, 3);
	assert_int_equal(service->requests, 5);
}

TEST(a_call_is_not_sent_after_its_deadline_while_the_timer_is_late)
{
	struct service *service = service_that_holds(&(msk_trans_attr_t){ .rq_depth = 4 });
	struct caller *caller = caller_new(service->port, NULL);
	struct gate *gate;
	struct note *late;

	assert_ok(call_start(caller, call_that_blocks(&gate), NO_DEADLINE));
	for (int i = 0; i < 3; i++)
		call_begin(caller, 0, 0, NO_DEADLINE);
	late = call_begin(caller, 0, 0, SOON_MS);
	await_held(service, 3);
	assert_ok(answer(&service->held[0], 0, NULL, 0));
	eventually(gate->entered);
	clock_skip(SOON_MS + 100);
	open_gate(gate);
	assert_int_equal(outcome(late), EAGAIN);
}

TEST(the_id_of_an_ended_call_does_not_reach_a_later_one)
{
	struct service *service = service_new(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *first = call_begin(caller, 1, 1, NO_DEADLINE), *second;

	assert_echoed(first);
	service->holds = true;
	second = call_begin(caller, 1, 1, NO_DEADLINE);
	assert_true(first->id && first->id != second->id);
	assert_int_equal(msk_call_cancel(caller->endpoint, first->id), ENOENT);
	assert_int_equal(msk_call_cancel(caller->endpoint, 0), ENOENT);
	assert_int_equal(msk_call_cancel(caller->endpoint, UINT64_MAX), ENOENT);
	assert_ok(answer(await_held(service, 0), 0, NULL, 0));
	assert_ok(outcome(second));
}

TEST(ids_that_were_given_up_come_back_with_their_replies)
{
	struct service *service = service_that_holds(&(msk_trans_attr_t){ .rq_depth = 4 });
	struct caller *caller = caller_new(service->port, NULL);

	for (int i = 0; i < 20; i++) {
		struct note *call = call_begin(caller, LARGE, 0, NO_DEADLINE);
		struct held *held = await_held(service, i);

		assert_ok(msk_call_cancel(caller->endpoint, call->id));
		assert_int_equal(outcome(call), EINPROGRESS);
		await_rest();
		eventually(stats_of(held).rx_pkt >= 2 * ((unsigned int)i + 1));
		answer(held, 0, NULL, 0);
	}
}

struct trap {
	struct caller *caller;
	struct note *call;
};

static void cancel_the_other(struct note *note)
{
	const struct trap *trap = note->context;

	note->status = msk_call_cancel(trap->caller->endpoint, trap->call->id);
}

/* Whatever touches the memory after this shows: as a change, as a race, or as a wrong payload. */
static void spoil(struct note *call)
{
	memset(call->request, 0, call->request_size);
	memset(call->reply, 0, call->capacity);
}

/* The reply to a second call follows the transfer's first record, and its callback cancels. */
static void cancel_in_mid_transfer(bool reply, bool registered)
{
	const size_t size = 24 * MIB;
	struct service *service = service_that_holds(NULL);
	struct trap trap = { caller_new(service->port, NULL),
			     call_new(reply ? 0 : size, reply ? size : 0) };
	struct note *trigger = call_new(0, 0), *moved = note_new();
	uint8_t *bytes = memset(scratch(size), 1, size);
	struct gate *gate;

	trap.call->hook = spoil;
	trigger->hook = cancel_the_other;
	trigger->context = &trap;
	if (registered)
		assert_ok(msk_endpoint_register(trap.caller->endpoint,
						reply ? trap.call->reply : trap.call->request,
						size));
	assert_ok(call_start(trap.caller, trap.call, NO_DEADLINE) ||
		  call_start(trap.caller, trigger, NO_DEADLINE));
	assert_ok(call_start(trap.caller, call_that_blocks(&gate), NO_DEADLINE));
	assert_ok(answer(await_held(service, 2), 0, NULL, 0));
	eventually(gate->entered);
	assert_ok(note_expect(moved,
			      reply ? msk_request_reply(service->held[0].request, 0,
							IOV(bytes, size), 1, note_transfer, moved)
				    : msk_request_take(service->held[0].request, 0,
						       IOV(bytes, size), 1, note_transfer, moved)));
	service->held[0].request = reply ? NULL : service->held[0].request;
	assert_ok(answer(&service->held[1], 0, NULL, 0));
	open_gate(gate);

	assert_ok(outcome(trigger) || trigger->status);
	assert_int_equal(outcome(trap.call), EINPROGRESS);
	assert_int_equal(outcome(moved), ECANCELED);
	assert_says(moved->sentence, "given the call up");
	service->holds = false;
	assert_echoes(trap.caller, LARGE);
	assert_true(!memchr(trap.call->reply, 1, trap.call->capacity));
	assert_int_equal(service->requests, 4);
}

TEST(a_call_can_be_cancelled_while_its_request_moves)
{
	cancel_in_mid_transfer(false, false);
	cancel_in_mid_transfer(false, true);
}

TEST(a_call_can_be_cancelled_while_its_reply_moves)
{
	cancel_in_mid_transfer(true, false);
	cancel_in_mid_transfer(true, true);
}

static void block_server(struct service *service, msk_request_t *request)
{
	wait_at_gate(service->context);
	msk_request_reply(request, 0, NULL, 0, NULL, NULL);
}

TEST(a_deadline_holds_while_the_servers_worker_is_blocked)
{
	struct service *service = service_new(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *call = call_new(LARGE, LARGE);
	struct gate *gate = service->context = gate_new();

	service->hook = block_server;
	assert_ok(msk_endpoint_register(caller->endpoint, call->request, LARGE));
	assert_ok(call_start(caller, call, SOON_MS));
	eventually(gate->entered);
	clock_skip(SOON_MS + 100);
	assert_int_equal(outcome(call), ETIMEDOUT);
	service->hook = NULL;
	open_gate(gate);
	assert_echoes(caller, LARGE);
}

TEST(only_the_errors_of_calls_that_were_sent_say_that_they_may_have_run)
{
	static const int ran[] = { 0, ETIMEDOUT, EINPROGRESS, ECONNRESET, EMSGSIZE, EREMOTEIO };
	static const int unsent[] = { EAGAIN, ECANCELED, EPROTONOSUPPORT, EINVAL,
				      E2BIG,  ENOMEM,	 EDEADLK,	  ENOTSUP };

	for (size_t i = 0; i < sizeof(ran) / sizeof(*ran); i++)
		assert_true(msk_call_may_have_run(ran[i]));
	for (size_t i = 0; i < sizeof(unsent) / sizeof(*unsent); i++)
		assert_false(msk_call_may_have_run(unsent[i]));
}
