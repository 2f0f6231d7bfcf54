/* SPDX-License-Identifier: MIT */
/* A server that holds a grant, and what that means for the call's memory. */
#include "real.h"

#define SIZE (20 * KIB)
#define DEADLINE_MS (FAR_OFF_MS / 10)

struct scene {
	struct caller c;
	struct result *result;
	uint8_t *memory; /* which the transfer is about */
	struct place grant;
	uint16_t id;
};

/* The call's deadline has passed, and the mock has its cancel but keeps its grant. */
static struct scene overdue(int type, bool registered)
{
	struct scene s = { caller_new() };
	uint8_t *request = scratch(SIZE);

	s.result = call_from(s.c.client, request, SIZE, SIZE, DEADLINE_MS);
	s.memory = type == FETCH ? request : s.result->memory;
	s.id = mock_expect(s.c.mock, CALL).id;
	if (registered)
		assert_ok(msk_endpoint_register(s.c.client, s.memory, SIZE));
	mock_send(s.c.mock, (struct rec){ type, 0, s.id, 0, SIZE });
	s.grant = mock_expect_grant(s.c.mock);
	assert_int_equal(s.grant.address == (uintptr_t)s.memory, registered);
	assert_pending(s.result);
	pass_time(DEADLINE_MS);
	assert_int_equal(mock_expect(s.c.mock, CANCEL).id, s.id);
	return s;
}

static void finish(struct scene *s)
{
	mock_send_all(s->c.mock, 1, &(struct rec){ REPLY, FAILED, s->id }, 1);
	assert_caller_works(&s->c);
}

TEST(a_call_from_ordinary_memory_ends_at_its_deadline_and_late_writes_miss_it)
{
	for (int type = FETCH; type <= OFFER; type++) {
		struct scene s = overdue(type, false);

		assert_result(s.result, ETIMEDOUT, NULL);
		mock_write(s.c.mock, s.grant, 'w');
		finish(&s);
		assert_true(is_all(s.memory, SIZE, 0));
	}
}

TEST(a_late_write_misses_the_next_call_too)
{
	struct scene s = overdue(OFFER, false);
	struct result *next = call(s.c.client, 0, SIZE);
	uint16_t id = mock_expect(s.c.mock, CALL).id;

	assert_int_not_equal(id, s.id);
	mock_send(s.c.mock, (struct rec){ OFFER, 0, id, 0, SIZE });
	mock_write(s.c.mock, mock_expect_grant(s.c.mock), 'n');
	mock_write(s.c.mock, s.grant, 'w');
	mock_send_all(s.c.mock, 2, &(struct rec){ REPLY, ANSWERED, id, 0, SIZE }, 1);
	assert_result(next, 0, NULL);
	assert_true(is_all(next->memory, SIZE, 'n'));
}

static struct scene held_in_place(int type)
{
	struct scene s = overdue(type, true);

	pass_time(FAR_OFF_MS / 10 * 9);
	assert_pending(s.result);
	assert_int_equal(msk_endpoint_unregister(s.c.client, s.memory), EBUSY);
	return s;
}

TEST(a_call_from_registered_memory_ends_at_the_release)
{
	for (int type = FETCH; type <= OFFER; type++) {
		struct scene s = held_in_place(type);

		assert_caller_works(&s.c);
		mock_release(s.c.mock, 1);
		assert_result(s.result, ETIMEDOUT, NULL);
		assert_ok(msk_endpoint_unregister(s.c.client, s.memory));
		pass_time(FAR_OFF_MS);
		assert_caller_works(&s.c);
	}
}

TEST(a_call_from_registered_memory_ends_with_the_connection_after_the_timeout)
{
	for (int type = FETCH; type <= OFFER; type++) {
		struct scene s = held_in_place(type);
		struct result *other = call(s.c.client, 0, 0);

		mock_expect(s.c.mock, CALL);
		pass_time(FAR_OFF_MS / 10 * 2);
		assert_result(s.result, ETIMEDOUT, NULL);
		assert_result(other, ECONNRESET, "has kept a call's memory for the whole timeout");
		assert_ok(msk_endpoint_unregister(s.c.client, s.memory));
		mock_await_end(s.c.mock);
	}
}

TEST(a_client_ignores_transfers_after_its_cancel)
{
	struct scene s = overdue(FETCH, true);

	mock_send(s.c.mock, (struct rec){ FETCH, BY_DATA, s.id, 0, 1 });
	mock_release(s.c.mock, 1);
	mock_send(s.c.mock, (struct rec){ OFFER, 0, s.id, 0, SIZE });
	assert_caller_works(&s.c);
	mock_expect_nothing(s.c.mock);
}

TEST(a_client_has_at_most_16_grants_out)
{
	struct caller c = caller_new();

	for (int id = 0; id <= MOST_GRANTS; id++) {
		call(c.client, 0, SIZE);
		mock_expect(c.mock, CALL);
	}
	for (int id = 0; id <= MOST_GRANTS; id++)
		mock_send(c.mock, (struct rec){ OFFER, 0, id, 0, SIZE });
	for (int i = 0; i < MOST_GRANTS; i++)
		mock_expect_grant(c.mock);
	mock_expect_nothing(c.mock);
	mock_release(c.mock, 1);
	mock_expect_grant(c.mock);
}
