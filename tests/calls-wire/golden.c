/* SPDX-License-Identifier: MIT */
/* The bytes that each real side sends. They are spelt out, so no encoder can hide a change. */
#include "real.h"

#define ID 0x0102
#define BYTES(text) text, sizeof(text) - 1

/* The next record must begin with the bytes in @hex, where spaces only set the fields apart. */
static struct rec expect_bytes(struct mock *mock, const char *hex)
{
	uint8_t bytes[2 * RECORD_BYTES] = { 0 };
	size_t size = 0;
	struct rec rec;

	for (; *hex; hex += 2 + (hex[2] == ' '))
		bytes[size++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	rec = mock_expect(mock, bytes[0]);
	assert_true(size <= RECORD_BYTES + rec.length);
	assert_memory_equal(rec.body - RECORD_BYTES, bytes, size);
	return rec;
}

struct scene {
	struct service *service;
	struct mock *mock;
	struct held *held;
};

static struct scene called_with(uint32_t size, uint32_t capacity)
{
	struct scene s = { service_new() };

	s.mock = service_admit(s.service, GOOD_CLIENT);
	s.held = service_call(s.service, s.mock, call_rec(ID, size, capacity));
	return s;
}

TEST(bytes_of_a_servers_greeting)
{
	assert_greeting(called_with(0, 0).mock->end, BYTES("VCAL\1\0\0\x10\x01\x2c\0\0"));
}

TEST(bytes_of_a_reply)
{
	struct scene s = called_with(0, 3);

	assert_ok(reply_now(s.held, -2, "abc", 3));
	expect_bytes(s.mock, "05 00 0102 00000003 00000003 fffffffe 616263");
}

TEST(bytes_of_a_reply_that_is_too_large)
{
	struct scene s = called_with(0, 3);

	assert_int_equal(reply_now(s.held, 0x0a0b0c0d, filled(0x010203, 1), 0x010203), EMSGSIZE);
	expect_bytes(s.mock, "05 02 0102 00000000 00010203 0a0b0c0d");
}

TEST(bytes_of_a_reply_to_a_cancelled_call)
{
	struct scene s = called_with(0, 3);

	mock_send(s.mock, (struct rec){ CANCEL, 0, ID });
	assert_ok(reply_now(service_call(s.service, s.mock, call_rec(0, 0, 0)), 0, NULL, 0));
	mock_expect(s.mock, REPLY);
	assert_int_equal(reply_now(s.held, 9, "abc", 3), ECANCELED);
	expect_bytes(s.mock, "05 03 0102 00000000 00000000 00000000");
}

TEST(bytes_of_a_fetch)
{
	struct scene s = called_with(0x100000, 0);

	take(s.held, 0x040506, 0x010203);
	expect_bytes(s.mock, on_iwarp_device() ? "06 01 0102 00000000 00010203 00040506"
					       : "06 00 0102 00000000 00010203 00040506");
}

TEST(bytes_of_an_offer_its_release_and_its_reply)
{
	struct scene s = called_with(0, 0x010203);
	struct op *memory = mock_memory(s.mock, 0x010203, 0);

	reply(s.held, 0, 0x010203, 'r');
	expect_bytes(s.mock, "07 00 0102 00000000 00010203 00000000");
	mock_grant(s.mock, ID, memory, 0, 0x010203);
	expect_bytes(s.mock, "05 00 0102 00000000 00010203 00000000");
	assert_memory_equal(s.mock->header + 2, "\0\1", 2);
	assert_true(is_all(memory->d.data, 0x010203, 'r'));
}

TEST(bytes_of_an_offer_lack_the_status_that_its_reply_has)
{
	struct scene s = called_with(0, 0x2000);

	reply(s.held, 0x0a0b0c0d, 0x2000, 'r');
	expect_bytes(s.mock, "07 00 0102 00000000 00002000 00000000");
	mock_grant(s.mock, ID, mock_memory(s.mock, 0x2000, 0), 0, 0x2000);
	expect_bytes(s.mock, "05 00 0102 00000000 00002000 0a0b0c0d");
}

TEST(bytes_of_a_go_away_and_of_the_reply_to_a_call_that_crosses_it)
{
	struct scene s = called_with(0, 0);

	assert_int_equal(msk_server_drain(s.service->server, 0), ETIMEDOUT);
	expect_bytes(s.mock, "08 00 0000 00000000 00000000 00000000");
	mock_send(s.mock, call_rec(0x0103, 5, 5));
	expect_bytes(s.mock, "05 01 0103 00000000 00000000 00000000");
}

TEST(bytes_of_a_message_that_only_returns_credits)
{
	struct caller c = caller_new();

	for (int i = 0; i < 7; i++)
		mock_release(c.mock, 0);
	mock_settle(c.mock);
	assert_int_equal(c.mock->received, 0);
	mock_release(c.mock, 0);
	mock_await(c.mock, c.mock->received);
	assert_memory_equal(c.mock->header, "\0\x08\0\0", HEADER_BYTES);
	mock_expect_nothing(c.mock);
}

TEST(bytes_of_a_clients_greeting)
{
	assert_greeting(caller_new().mock->end, BYTES("VCAL\1\0\0\x10\0\0\0\0"));
}

/* Earlier calls take the low ids, so that both bytes of the next one count. */
static struct caller caller_at_id(void)
{
	struct caller c = caller_new();

	for (int i = 0; i < ID; i++)
		call(c.client, 0, 0);
	for (int i = 0; i < ID; i++)
		mock_expect(c.mock, CALL);
	return c;
}

TEST(bytes_of_a_call_and_of_its_cancel)
{
	struct caller c = caller_at_id();
	struct result *result = call(c.client, 3, 0x010203);

	expect_bytes(c.mock, "01 00 0102 00000003 00000003 00010203 717171");
	assert_ok(msk_call_cancel(c.client, result->id));
	expect_bytes(c.mock, "02 00 0102 00000000 00000000 00000000");
}

TEST(bytes_of_a_large_call_and_of_its_data)
{
	struct caller c = caller_at_id();
	uint8_t *request = filled(0x010203, 'q');

	request[0x010001] = 'x';
	call_from(c.client, request, 0x010203, 0, -1);
	expect_bytes(c.mock, "01 00 0102 00001100 00010203 00000000 717171");
	mock_send(c.mock, (struct rec){ FETCH, BY_DATA, ID, 0, 3, 0x010000 });
	expect_bytes(c.mock, "04 00 0102 00000003 00000000 00000000 717871");
}

/* The address is known, since the memory is registered. Only using the key can confirm that. */
TEST(bytes_of_a_grant)
{
	struct caller c = caller_at_id();
	uint8_t *request = filled(0x020000, 'q');
	struct rec grant;

	assert_ok(msk_endpoint_register(c.client, request, 0x020000));
	call_from(c.client, request, 0x020000, 0, -1);
	mock_expect(c.mock, CALL);
	mock_send(c.mock, (struct rec){ FETCH, BY_GRANTS, ID, 0, 0x010203, 5 });
	grant = expect_bytes(c.mock, "03 00 0102 00000010 00000000 00000000");
	assert_int_equal(place_of(grant).address, (uintptr_t)request + 5);
	assert_memory_equal(grant.body + 12, "\0\1\2\3", 4);
	mock_write(c.mock, place_of(grant), 'w');
}

TEST(a_server_ignores_the_fields_that_a_record_leaves_empty)
{
	struct scene s = called_with(0, 0);

	mock_send(s.mock, (struct rec){ CANCEL, 0xff, 5, 9, ~0U, ~0U });
	assert_ok(reply_now(service_call(s.service, s.mock, (struct rec){ CALL, 0xff, 5 }), 0, NULL,
			    0));
	assert_int_equal(mock_expect(s.mock, REPLY).flag, ANSWERED);
}

TEST(a_client_ignores_the_fields_that_a_record_leaves_empty)
{
	struct caller c = caller_new();
	struct result *result = call(c.client, 0, 5000);
	uint16_t id = mock_expect(c.mock, CALL).id;

	mock_send(c.mock, (struct rec){ GO_AWAY, 0xff, 0xffff, 9, ~0U, ~0U });
	mock_send(c.mock, (struct rec){ OFFER, 0xff, id, 9, 5000, ~0U });
	mock_write(c.mock, mock_expect_grant(c.mock), 'r');
	mock_send_all(c.mock, 1, &(struct rec){ REPLY, ANSWERED, id, 0, 5000, -3 }, 1);
	assert_result(result, 0, NULL);
	assert_int_equal(result->status, -3);
	assert_true(is_all(result->memory, 5000, 'r'));
	mock_await_end(c.mock);
}
