/* SPDX-License-Identifier: MIT */
/* Destroying endpoints that are busy, from threads and from their own callbacks. */
#include "rig.h"

static void note_gone(msk_trans_t *trans, void *note)
{
	note_reply(0, next_callback_order(), 0, note);
}

static struct note *watch_gone(msk_trans_t *trans)
{
	struct note *gone = note_new();

	assert_ok(note_expect(gone, msk_set_gone_callback(trans, note_gone, gone)));
	return gone;
}

static void note_order(struct note *note)
{
	note->status = next_callback_order();
}

TEST(destroying_a_client_ends_each_call_before_it_returns)
{
	struct service *service = service_that_holds(&(msk_trans_attr_t){ .rq_depth = 4 });
	msk_trans_t *trans = transport_for(NULL, 0, service->port);
	struct note *gone = watch_gone(trans), *calls[6];
	struct caller *caller = caller_on(trans);

	for (int i = 0; i < 6; i++)
		calls[i] = call_begin(caller, LARGE, LARGE, NO_DEADLINE);
	assert_ok(msk_endpoint_register(caller->endpoint, calls[0]->request, LARGE));
	take_begin(await_held(service, 0), 0, scratch(LARGE), LARGE);
	await_held(service, 3);
	msk_endpoint_destroy(&caller->endpoint);
	assert_null(caller->endpoint);
	assert_true(gone->calls);
	for (int i = 0; i < 6; i++) {
		assert_true(calls[i]->calls);
		assert_int_equal(calls[i]->err, i < 4 ? EINPROGRESS : ECANCELED);
	}
	msk_endpoint_destroy(&caller->endpoint);
	msk_endpoint_destroy(NULL);
}

TEST(a_client_can_be_destroyed_at_any_point_of_connecting_and_leaves_nothing)
{
	struct service *service = service_new(NULL);
	int threads, descriptors;

	assert_echoes(caller_new(service->port, NULL), 1);
	threads = each_thread(NULL, NULL);
	descriptors = count_descriptors();
	for (int i = 0; i < 20; i++) {
		struct caller *caller = caller_new(service->port, NULL);
		struct note *call = call_begin(caller, 1, 1, NO_DEADLINE);

		for (int turn = 0; turn < i * i; turn++)
			sched_yield();
		msk_endpoint_destroy(&caller->endpoint);
		assert_true(call->calls);
	}
	eventually(each_thread(NULL, NULL) <= threads && count_descriptors() <= descriptors);
}

static int run_call(void *caller)
{
	return msk_call(((struct caller *)caller)->endpoint, NULL, 0, NULL, 0, NO_DEADLINE, NULL,
			NULL);
}

TEST(a_destroy_wakes_a_blocking_call_which_no_cancel_of_its_thread_ends)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct job *job = job_start(run_call, caller);

	await_held(service, 0);
	assert_ok(pthread_cancel(job->thread));
	job_await_sleep(job);
	msk_endpoint_destroy(&caller->endpoint);
	assert_int_equal(job_result(job), EINPROGRESS);
}

static void destroy_client(struct note *note)
{
	msk_endpoint_destroy(&((struct caller *)note->context)->endpoint);
}

TEST(a_callback_can_destroy_its_client)
{
	struct service *service = service_that_holds(NULL);
	msk_trans_t *trans = transport_for(NULL, 0, service->port);
	struct note *gone = watch_gone(trans), *first = call_new(0, 0), *second = call_new(0, 0);
	struct caller *caller = first->context = caller_on(trans);

	first->hook = destroy_client;
	second->hook = note_order;
	assert_ok(call_start(caller, first, NO_DEADLINE) ||
		  call_start(caller, second, NO_DEADLINE));
	await_held(service, 1);
	assert_ok(answer(&service->held[0], 0, NULL, 0));
	assert_ok(outcome(gone) || outcome(first));
	assert_int_equal(outcome(second), EINPROGRESS);
	assert_true(second->status < gone->status);
}

struct duel {
	struct gate *gate;
	struct caller *other;
};

static void destroy_the_other(struct note *note)
{
	const struct duel *duel = note->context;

	wait_at_gate(duel->gate);
	msk_endpoint_destroy(&duel->other->endpoint);
}

TEST(the_callbacks_of_two_clients_can_destroy_each_other)
{
	struct service *service = service_new(NULL);
	struct caller *callers[] = { caller_new(service->port, NULL),
				     caller_new(service->port, NULL) };
	struct duel *duels = scratch(2 * sizeof(*duels));
	struct note *calls[2];

	for (int i = 0; i < 2; i++) {
		duels[i] = (struct duel){ gate_new(), callers[!i] };
		calls[i] = call_new(0, 0);
		calls[i]->hook = destroy_the_other;
		calls[i]->context = &duels[i];
		assert_ok(call_start(callers[i], calls[i], NO_DEADLINE));
		eventually(duels[i].gate->entered);
	}
	open_gate(duels[0].gate);
	eventually(calls[0]->calls);
	open_gate(duels[1].gate);
	assert_ok(outcome(calls[1]));
	assert_true(!callers[0]->endpoint && !callers[1]->endpoint);
}

static void start_another(struct note *note)
{
	note->status = call_start(note->context, call_new(0, 0), NO_DEADLINE);
}

TEST(a_callback_cannot_start_a_call_on_a_client_that_is_being_destroyed)
{
	struct caller *caller = caller_new(service_that_holds(NULL)->port, NULL);
	struct note *call = call_new(0, 0);

	call->hook = start_another;
	call->context = caller;
	assert_ok(call_start(caller, call, NO_DEADLINE));
	msk_endpoint_destroy(&caller->endpoint);
	assert_int_equal(call->status, ECANCELED);
}

TEST(requests_and_transfers_outlive_their_server)
{
	msk_trans_t *listener = transport_for(NULL, 4, "0");
	struct note *gone = watch_gone(listener), *take, *sent = note_new(), *call;
	struct service *service = service_on(listener);
	struct caller *caller = caller_new(service->port, NULL);
	struct gate *gate;

	service->holds = true;
	call = call_begin(caller, LARGE, 0, NO_DEADLINE);
	call_begin(caller, 0, LARGE, NO_DEADLINE);
	assert_ok(call_start(caller, call_that_blocks(&gate), NO_DEADLINE));
	assert_ok(answer(await_held(service, 2), 0, NULL, 0));
	eventually(gate->entered);
	take = take_begin(&service->held[0], 0, scratch(LARGE), LARGE);
	assert_int_equal(answer(&service->held[0], 0, NULL, 0), EBUSY);
	assert_ok(note_expect(sent, msk_request_reply(service->held[1].request, 0,
						      IOV(scratch(LARGE), LARGE), 1, note_transfer,
						      sent)));
	service->held[1].request = NULL;

	msk_endpoint_destroy(&service->endpoint);
	assert_true(take->calls && sent->calls && gone->calls);
	assert_true(take->err == ECONNRESET && sent->err == ECONNRESET);
	assert_memory_equal(service->held[0].head, call->request, MSK_CALL_INLINE);
	assert_true(msk_get_dst_port(msk_request_trans(service->held[0].request)));
	assert_int_equal(
		msk_request_take(service->held[0].request, 0, NULL, 0, note_transfer, take),
		ECONNRESET);
	assert_int_equal(answer(&service->held[0], 0, NULL, 0), ECONNRESET);
	open_gate(gate);
	assert_int_equal(outcome(call), ECONNRESET);
}

static void reply_and_destroy(struct service *service, msk_request_t *request)
{
	msk_request_reply(request, 42, NULL, 0, NULL, NULL);
	msk_endpoint_destroy(&service->endpoint);
}

/* The calls wait for the connection, so they share a message, whose answers would be batched. */
TEST(a_handler_can_reply_and_destroy_its_server)
{
	struct service *gone = service_new(NULL), *service;
	struct note *finished, *first, *second;
	struct caller *caller;
	msk_trans_t *listener;
	struct gate *gate;

	msk_endpoint_destroy(&gone->endpoint);
	caller = caller_new(gone->port, NULL);
	assert_ok(call_start(caller, call_that_blocks(&gate), 1));
	eventually(gate->entered);
	first = call_begin(caller, 0, 0, NO_DEADLINE);
	second = call_begin(caller, 0, 0, NO_DEADLINE);
	listener = transport_for(NULL, 4, gone->port);
	finished = watch_gone(listener);
	service = service_on(listener);
	service->hook = reply_and_destroy;
	open_gate(gate);
	assert_ok(outcome(first) || outcome(finished));
	assert_int_equal(first->status, 42);
	assert_true(outcome(second));
	assert_int_equal(service->requests, 1);
}
