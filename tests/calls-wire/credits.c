/* SPDX-License-Identifier: MIT */
/* Credits. The mock checks every message against them, so these tests only have to run them low. */
#include "real.h"

#define FEWEST 4
#define CALLS 20

/*
 * The real side has more to send than a stingy mock allows. It must keep its last credit until it
 * owes one, and from then on send exactly one message for each that it gets.
 */
static void assert_rationed(struct mock *mock)
{
	unsigned int before;

	mock_await(mock, mock->real_credits <= 1);
	mock_settle(mock);
	mock_release(mock, 0);
	mock_await(mock, !mock->real_credits);
	for (int i = 0; i < 3; i++) {
		before = mock->received;
		mock_return(mock, 1);
		mock_await(mock, mock->received > before);
		mock_settle(mock);
		assert_int_equal(mock->received, before + 1);
	}
	mock->stingy = false;
}

TEST(a_client_sends_only_on_credits)
{
	struct caller c = caller_begin();

	caller_accept(&c, (struct hello){ 1, 0, FEWEST, WINDOW });
	c.mock->stingy = true;
	for (int i = 0; i < CALLS; i++)
		call(c.client, HEAD_BYTES, 0);
	mock_await(c.mock, c.mock->received >= FEWEST - 1);
	mock_settle(c.mock);
	assert_int_equal(c.mock->real_credits, 1);
	assert_rationed(c.mock);
	for (int i = 0; i < CALLS; i++)
		assert_int_equal(mock_expect(c.mock, CALL).id, i);
}

TEST(a_server_sends_only_on_credits)
{
	struct service *service = service_new();
	struct mock *mock = service_admit(service, (struct hello){ 1, 0, FEWEST });
	struct rec calls[CALLS];

	for (int i = 0; i < CALLS; i++)
		calls[i] = call_rec(i, 0, HEAD_BYTES);
	mock_send_all(mock, 0, calls, CALLS);
	mock_settle(mock);
	mock->stingy = true;
	for (int i = 0; i < CALLS; i++)
		assert_ok(reply_now(service_next(service), i, filled(HEAD_BYTES, i), HEAD_BYTES));
	assert_rationed(mock);
	for (int i = 0; i < CALLS; i++) {
		struct rec rec = mock_expect(mock, REPLY);

		assert_int_equal(rec.argument, rec.id);
		assert_true(is_all(rec.body, HEAD_BYTES, rec.id));
	}
}

TEST(a_client_keeps_to_the_window)
{
	struct caller c = caller_begin();

	caller_accept(&c, (struct hello){ 1, 0, MOCK_RECEIVES, 1 });
	for (int i = 0; i < 3; i++)
		call(c.client, 0, 0);
	for (int i = 0; i < 3; i++) {
		assert_int_equal(mock_expect(c.mock, CALL).id, 0);
		mock_expect_nothing(c.mock);
		mock_send(c.mock, (struct rec){ REPLY });
	}
}

/* If empty messages draw at most half as many in return, no two peers can keep each other going. */
static void assert_falls_silent(struct mock *mock)
{
	unsigned int sent, received;

	mock_settle(mock);
	sent = mock->sent;
	received = mock->received;
	for (int i = 0; i < CALLS; i++) {
		mock_release(mock, 0);
		mock_expect_nothing(mock);
	}
	assert_true(mock->received - received <= (mock->sent - sent) / 2 + 1);
	mock_await(mock, mock->credits > mock->real_receives / 2);
	received = mock->received;
	pass_time(2 * FAR_OFF_MS);
	mock_expect_nothing(mock);
	assert_int_equal(mock->received, received);
}

/* With the fewest receives on both sides, messages that return credits come closest to a cycle. */
TEST(an_idle_client_falls_silent)
{
	struct caller c = { listen_with(NULL) };

	c.client = client_new(c.listener->port, FEWEST);
	caller_accept(&c, (struct hello){ 1, 0, FEWEST, WINDOW });
	assert_caller_works(&c);
	assert_falls_silent(c.mock);
	assert_caller_works(&c);
}

TEST(an_idle_server_falls_silent_and_keeps_its_client)
{
	assert_falls_silent(service_admit(service_new(), (struct hello){ 1, 0, FEWEST }));
}

TEST(a_client_that_returns_no_credits_costs_bounded_memory)
{
	struct service *service = service_new();
	struct mock *mock = service_admit(service, (struct hello){ 1, 0, FEWEST });
	struct rec *calls = scratch(WINDOW * sizeof(*calls));
	uint8_t *payload = filled(HEAD_BYTES, 'r');
	size_t heap = heap_in_use();

	mock->stingy = true;
	for (int id = 0; id < WINDOW; id++)
		calls[id] = call_rec(id, 0, HEAD_BYTES);
	mock_send_all(mock, 0, calls, WINDOW / 2);
	mock_send_all(mock, 0, calls + WINDOW / 2, WINDOW / 2);
	for (int id = 0; id < WINDOW; id++)
		assert_ok(reply_now(service_next(service), 0, payload, HEAD_BYTES));
	assert_true(heap_in_use() < heap + WINDOW * HEAD_BYTES / 4);
	assert_bystander_works(service, 64 * KIB);

	/* A reply that waits for a credit keeps its id, so the client cannot add to them. */
	mock_send(mock, calls[WINDOW - 1]);
	assert_dropped(mock, EPROTO, BLAME "a call has the id of an unanswered one");
}
