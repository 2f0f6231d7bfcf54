/* SPDX-License-Identifier: MIT */
/* Clients that break no rule of the format, but keep a server waiting. */
#include "real.h"

#define SIZE (2 * MIB)
#define LARGE (300 * KIB)
#define STALLED "the client has stalled in a transfer"

struct staller {
	struct mock *mock;
	struct result *transfer;
	struct rec asked;
};

static struct staller staller_new(struct service *service, int type, int receives)
{
	struct staller s = { service_admit(service, (struct hello){ 1, 0, receives }) };
	struct held *held = service_call(service, s.mock, call_rec(1, SIZE, SIZE));

	s.transfer = type == FETCH ? take(held, 0, SIZE) : reply(held, 0, SIZE, 'r');
	s.asked = mock_expect(s.mock, type);
	return s;
}

/*
 * A tick sets the next in its callback, which pass_time() does not wait for. So the steps
 * are short.
 */
static void pass_tenths(int tenths)
{
	for (int i = 0; i < tenths; i++) {
		await_rest();
		pass_time(FAR_OFF_MS / 10);
	}
}

/*
 * A frozen worker may have a timer, for which pass_time() would wait in vain. Without that wait the
 * server's timers can be late, though never early, so they get more time.
 */
static void pass_tenths_beside(const struct mock *mock, int tenths, int spare)
{
	if (!mock->frozen) {
		pass_tenths(tenths);
		return;
	}
	for (int i = 0; i < tenths + spare; i++) {
		await_rest();
		clock_skip(FAR_OFF_MS / 10);
	}
}

/* The server looks four times in each timeout, so the end may be a quarter of one late. */
static void assert_timed_out(struct service *service, struct staller *stallers, int count)
{
	assert_bystander_works(service, LARGE);
	pass_tenths_beside(stallers->mock, 9, 0);
	for (int i = 0; i < count; i++)
		assert_pending(stallers[i].transfer);
	pass_tenths_beside(stallers->mock, 6, 30);
	for (int i = 0; i < count; i++) {
		assert_result(stallers[i].transfer, ECONNRESET, STALLED);
		assert_dropped(stallers[i].mock, ETIMEDOUT, STALLED);
	}
	assert_bystander_works(service, LARGE);
}

TEST(clients_that_never_grant_are_timed_out)
{
	struct service *service = service_new();
	struct staller stallers[2];

	stallers[0] = staller_new(service, FETCH, MOCK_RECEIVES);
	stallers[1] = staller_new(service, OFFER, MOCK_RECEIVES);
	assert_timed_out(service, stallers, 2);
}

TEST(a_client_that_grants_but_returns_no_credits_is_timed_out)
{
	struct service *service = service_new();
	struct staller s = staller_new(service, OFFER, 4);
	struct op *memory = mock_memory(s.mock, 100, 0);

	s.mock->stingy = true;
	for (int i = 0; i < 8; i++) {
		mock_grant(s.mock, 1, memory, 0, 100);
		mock_settle(s.mock);
	}
	assert_true(s.mock->released < 8);
	assert_timed_out(service, &s, 1);
}

/*
 * The reply to one more call is the message at which the worker stops. Only one message gets out
 * after that, and it must end with a call, which shows that it has arrived.
 */
static void freeze_and_send(struct service *service, struct mock *mock, const struct rec *recs,
			    size_t count)
{
	mock_freeze_at_next(mock);
	assert_ok(reply_now(service_call(service, mock, call_rec(2, 0, 0)), 0, NULL, 0));
	eventually(mock->frozen);
	mock_send_all(mock, 0, recs, count);
	service_next(service);
}

static struct staller frozen_staller(struct service *service)
{
	struct staller s = staller_new(service, FETCH, MOCK_RECEIVES);
	struct op *memory = mock_memory(s.mock, LARGEST_GRANT, 0);
	struct rec recs[] = { grant_of(1, memory, 0, LARGEST_GRANT), call_rec(3, 0, 0) };

	freeze_and_send(service, s.mock, recs, COUNT(recs));
	return s;
}

/* Each has reads out for half of the bounce buffer, so the third and the bystander find none. */
TEST(clients_that_answer_no_reads_use_up_the_bounce_buffer_and_stop_nobody)
{
	struct staller stallers[3];
	struct service *service;

	if (on_verbs())
		skip_because("a device answers reads without its worker");
	service = service_new();
	for (size_t i = 0; i < COUNT(stallers); i++)
		stallers[i] = frozen_staller(service);
	assert_timed_out(service, stallers, COUNT(stallers));
}

static void supply(struct staller *s, const struct op *memory, size_t size)
{
	mock_supply(s->mock, s->asked, memory, size);
	mock_settle(s->mock);
}

TEST(a_client_that_trickles_is_timed_out)
{
	struct service *service = service_new();
	struct staller s = staller_new(service, FETCH, MOCK_RECEIVES);
	struct op *memory = mock_memory(s.mock, KIB, 0);

	for (int i = 0; i < 15 && !s.transfer->callbacks; i++) {
		assert_bystander_works(service, 64 * KIB);
		supply(&s, memory, KIB);
		pass_tenths(1);
		await_rest();
		assert_true(i >= 8 || !s.transfer->callbacks);
	}
	assert_result(s.transfer, ECONNRESET, STALLED);
	assert_dropped(s.mock, ETIMEDOUT, STALLED);
}

TEST(a_client_that_is_slow_but_steady_is_kept)
{
	struct service *service = service_new();
	struct staller s = staller_new(service, FETCH, MOCK_RECEIVES);
	struct op *memory = mock_memory(s.mock, 64 * KIB, 0);

	for (int i = 0; i < 5; i++) {
		supply(&s, memory, 64 * KIB);
		pass_tenths(6);
	}
	assert_pending(s.transfer);
	mock_expect_nothing(s.mock);
}

TEST(a_client_that_ignores_go_away_is_refused_and_then_timed_out)
{
	struct service *service = service_new();
	struct mock *mock = service_admit(service, GOOD_CLIENT);

	assert_int_equal(msk_server_drain(service->server, 0), ETIMEDOUT);
	mock_expect(mock, GO_AWAY);
	for (int i = 0; i < 3; i++) {
		pass_tenths(3);
		mock_send(mock, call_rec(1, 1, 1));
		assert_int_equal(mock_expect(mock, REPLY).flag, UNSEEN);
	}
	pass_tenths(6);
	assert_dropped(mock, ETIMEDOUT, "the client has not left a server that is draining");
	assert_ok(msk_server_drain(service->server, -1));
	assert_int_equal(service->handled, service->claimed);
}

/*
 * Eight reads fill the server's queue, and a reply's grant waits behind them. Each read that fails
 * makes room for a write that cannot be posted any more, which must not move on through the reply.
 * If it does, the server takes the bytes of the call for addresses, and crashes.
 */
TEST(a_client_that_dies_with_a_grant_waiting_ends_only_its_transfers)
{
	struct rec recs[10], second = call_rec(4, HEAD_BYTES, 5000);
	struct result *replied;
	struct service *service;
	struct staller s;
	struct op *memory;

	if (on_verbs())
		skip_because("a device answers reads without its worker");
	service = service_new();
	s = staller_new(service, FETCH, MOCK_RECEIVES);
	memory = mock_memory(s.mock, 5000, 0);
	second.body = filled(HEAD_BYTES, 0x55);
	replied = reply(service_call(service, s.mock, second), 0, 5000, 'r');
	mock_expect(s.mock, OFFER);
	for (int i = 0; i < 8; i++)
		recs[i] = grant_of(1, memory, 0, 1);
	recs[8] = grant_of(4, memory, 0, 5000);
	recs[9] = call_rec(3, 0, 0);
	freeze_and_send(service, s.mock, recs, COUNT(recs));
	assert_pending(replied);
	socket_reset(socket_of(s.mock->end));
	assert_result(s.transfer, ECONNRESET, NULL);
	assert_result(replied, ECONNRESET, NULL);
	assert_bystander_works(service, LARGE);
}
