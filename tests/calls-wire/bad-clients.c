/* SPDX-License-Identifier: MIT */
/* Each rule that a server checks. A breach costs the client its connection, and others nothing. */
#include "real.h"

#define SIZE (2 * MIB)
#define BOUNCE_BYTES (2 * MIB)
#define SLACK (256 * KIB)
#define NOT_ASKED_DATA "it has sent bytes that were not asked for"
#define NOT_ASKED_GRANT "it has granted memory that was not asked for"
#define TOO_MUCH "it has granted too much at once"

/* The mock has one call with the handler, whose id is 1, and perhaps a transfer for it. */
struct scene {
	struct service *service;
	struct mock *mock;
	struct held *held;
	struct result *transfer;
	struct op *memory;
	size_t heap;
};

static struct scene holding(void)
{
	struct scene s = { service_new() };

	assert_bystander_works(s.service, HEAD_BYTES);
	s.mock = service_admit(s.service, GOOD_CLIENT);
	s.memory = mock_memory(s.mock, 4 * KIB, 0);
	s.held = service_call(s.service, s.mock, call_rec(1, SIZE, SIZE));
	s.heap = heap_in_use();
	return s;
}

static struct scene offering(size_t size)
{
	struct scene s = holding();

	s.transfer = reply(s.held, 0, size, 'r');
	mock_expect(s.mock, OFFER);
	/* The first grant makes the server open its bounce buffer, whose size is fixed. */
	s.heap = heap_in_use() + BOUNCE_BYTES;
	return s;
}

static struct scene fetching(size_t size)
{
	struct scene s = holding();

	s.transfer = take(s.held, HEAD_BYTES, size);
	mock_expect(s.mock, FETCH);
	return s;
}

static void assert_blamed(struct scene s, const char *phrase)
{
	char sentence[200];

	snprintf(sentence, sizeof(sentence), BLAME "%s", phrase);
	assert_dropped(s.mock, EPROTO, sentence);
	assert_true(heap_in_use() < s.heap + SLACK);
	if (s.transfer)
		assert_result(s.transfer, ECONNRESET, sentence);
	if (s.held->request) {
		assert_int_equal(reply_now(s.held, 0, NULL, 0), ECONNRESET);
		assert_says(msk_last_error(), sentence);
	}
	assert_int_equal(s.service->handled, s.service->claimed);
	assert_bystander_works(s.service, HEAD_BYTES);
}

static void assert_bytes_blamed(const void *bytes, size_t size, const char *phrase)
{
	struct scene s = holding();

	mock_send_bytes(s.mock, bytes, size);
	assert_blamed(s, phrase);
}

/* A good call follows where it fits, and the handler must not get that either. */
static void assert_rec_blamed(struct scene s, struct rec rec, const char *phrase)
{
	struct rec recs[] = { rec, call_rec(9, 0, 0) };

	mock_send_all(s.mock, 0, recs, rec.length + RECORD_BYTES > HEAD_BYTES ? 1 : 2);
	assert_blamed(s, phrase);
}

static void assert_grant_blamed(struct scene s, uint16_t id, uint32_t length, const char *phrase)
{
	assert_rec_blamed(s, grant_of(id, s.memory, 0, length), phrase);
}

TEST(a_clients_message_must_have_a_header)
{
	assert_bytes_blamed("", 0, "a message is shorter than its header");
	assert_bytes_blamed("\0\0\0", 3, "a message is shorter than its header");
}

TEST(a_client_may_return_only_the_credits_that_were_spent)
{
	struct scene s = holding();
	uint8_t bytes[HEADER_BYTES];

	put_header(bytes, s.mock->owed + 1, 0);
	mock_send_bytes(s.mock, bytes, sizeof(bytes));
	assert_blamed(s, "it has returned more credits than were spent");
}

TEST(a_client_may_not_release_grants)
{
	assert_bytes_blamed("\0\0\0\1", 4, "it has released grants, which only a server does");
}

TEST(a_clients_records_must_be_whole)
{
	const char *phrase = "a record is longer than its message";
	uint8_t bytes[HEADER_BYTES + RECORD_BYTES + 8] = { 0 };

	put_rec(bytes + HEADER_BYTES, call_rec(2, 8, 0));
	assert_bytes_blamed(bytes, HEADER_BYTES + RECORD_BYTES - 1, phrase);
	assert_bytes_blamed(bytes, sizeof(bytes) - 1, phrase);
	put_number(bytes + HEADER_BYTES + 4, UINT32_MAX, 4);
	assert_bytes_blamed(bytes, sizeof(bytes), phrase);
}

/* It is the transport that refuses this one, so the reason is its own. */
TEST(a_message_that_is_too_long_ends_only_its_connection)
{
	struct scene s = holding();

	mock_send_bytes(s.mock, scratch(MESSAGE_BYTES + 1), MESSAGE_BYTES + 1);
	mock_await_end(s.mock);
	assert_bystander_works(s.service, HEAD_BYTES);
}

TEST(a_clients_ids_must_be_inside_the_window)
{
	assert_rec_blamed(holding(), call_rec(WINDOW, 0, 0), "an id is outside the window");
	assert_rec_blamed(holding(), (struct rec){ CANCEL, 0, 0xffff },
			  "an id is outside the window");
}

TEST(a_client_may_send_only_its_own_types)
{
	const uint8_t types[] = { 0, REPLY, GO_AWAY, 0xff };

	for (size_t i = 0; i < COUNT(types); i++)
		assert_rec_blamed(holding(), (struct rec){ types[i], 0, 1 },
				  "a record is of an unknown type");
}

TEST(a_call_may_state_up_to_1_gib)
{
	assert_rec_blamed(holding(), call_rec(2, LARGEST_PAYLOAD + 1, 0),
			  "a call is larger than 1 GiB");
	assert_rec_blamed(holding(), call_rec(2, 0, LARGEST_PAYLOAD + 1),
			  "a call is larger than 1 GiB");
}

TEST(a_window_of_the_largest_calls_allocates_nothing)
{
	struct scene s = holding();

	for (int id = 2; id < WINDOW; id++)
		mock_send(s.mock, call_rec(id, LARGEST_PAYLOAD, LARGEST_PAYLOAD));
	for (int id = 2; id < WINDOW; id++)
		assert_int_equal(service_next(s.service)->size, LARGEST_PAYLOAD);
	assert_true(heap_in_use() < s.heap + SLACK);
}

TEST(a_clients_count_of_receives_allocates_nothing)
{
	struct service *service = service_new();
	size_t before = heap_in_use(), usual;

	service_admit(service, GOOD_CLIENT);
	usual = heap_in_use() - before;
	service_admit(service, (struct hello){ 1, 0, 0xffff, 0xffff });
	assert_true(heap_in_use() < before + 2 * usual + SLACK);
}

TEST(a_calls_body_must_be_the_start_of_its_request)
{
	const struct rec calls[] = { { CALL, 0, 2, 4, 5 },
				     { CALL, 0, 2, 6, 5 },
				     { CALL, 0, 2, HEAD_BYTES - 1, LARGEST_PAYLOAD } };

	for (size_t i = 0; i < COUNT(calls); i++)
		assert_rec_blamed(holding(), calls[i], "a call has the wrong length");
}

TEST(only_a_reply_frees_an_id)
{
	const char *phrase = "a call has the id of an unanswered one";
	struct scene s = holding();

	mock_send(s.mock, (struct rec){ CANCEL, 0, 1 });
	mock_send(s.mock, call_rec(1, 0, 0));
	assert_dropped(s.mock, EPROTO, BLAME "a call has the id of an unanswered one");
	assert_rec_blamed(holding(), call_rec(1, 0, 0), phrase);
	assert_rec_blamed(fetching(100), call_rec(1, 0, 0), phrase);
	assert_rec_blamed(offering(5000), call_rec(1, 0, 0), phrase);
}

TEST(data_must_have_been_asked_for)
{
	assert_rec_blamed(holding(), (struct rec){ DATA, 0, 1, 1 }, NOT_ASKED_DATA);
	assert_rec_blamed(holding(), (struct rec){ DATA, 0, 2, 1 }, NOT_ASKED_DATA);
	assert_rec_blamed(offering(5000), (struct rec){ DATA, 0, 1, 1 }, NOT_ASKED_DATA);
	assert_rec_blamed(fetching(100), (struct rec){ DATA, 0, 1, 0 }, NOT_ASKED_DATA);
	assert_rec_blamed(fetching(100), (struct rec){ DATA, 0, 1, 101 }, NOT_ASKED_DATA);
}

TEST(a_fetch_must_be_covered_in_the_way_that_it_names)
{
	if (on_iwarp_device())
		assert_grant_blamed(fetching(100), 1, 100, NOT_ASKED_GRANT);
	else
		assert_rec_blamed(fetching(100), (struct rec){ DATA, 0, 1, 100 }, NOT_ASKED_DATA);
}

TEST(a_grant_must_have_16_bytes)
{
	assert_rec_blamed(offering(5000), (struct rec){ GRANT, 0, 1, 15 },
			  "a grant has the wrong length");
	assert_rec_blamed(offering(5000), (struct rec){ GRANT, 0, 1, 17 },
			  "a grant has the wrong length");
}

TEST(a_grant_must_have_been_asked_for)
{
	assert_grant_blamed(holding(), 1, 1, NOT_ASKED_GRANT);
	assert_grant_blamed(offering(5000), 2, 1, NOT_ASKED_GRANT);
	assert_grant_blamed(offering(5000), 1, 0, NOT_ASKED_GRANT);
	assert_grant_blamed(offering(5000), 1, 5001, NOT_ASKED_GRANT);
	assert_grant_blamed(offering(5000), 1, UINT32_MAX, NOT_ASKED_GRANT);
}

/* The first grant keeps the transfer under way, so only the cancel forbids the second. */
TEST(no_grant_may_follow_a_cancel)
{
	struct scene s = offering(5000);
	struct rec recs[] = { grant_of(1, s.memory, 0, 1),
			      { CANCEL, 0, 1 },
			      grant_of(1, s.memory, 0, 1) };

	mock_send_all(s.mock, 0, recs, COUNT(recs));
	eventually(s.transfer->callbacks);
	assert_true(s.transfer->err == ECANCELED || s.transfer->err == ECONNRESET);
	s.transfer = NULL;
	assert_blamed(s, NOT_ASKED_GRANT);
}

TEST(a_grant_may_have_up_to_1_mib)
{
	assert_grant_blamed(offering(SIZE), 1, LARGEST_GRANT + 1, TOO_MUCH);
}

TEST(a_client_may_have_16_grants_out)
{
	struct scene s = offering(5000);
	struct rec recs[MOST_GRANTS + 1];

	for (size_t i = 0; i < COUNT(recs); i++)
		recs[i] = grant_of(1, s.memory, 0, 1);
	mock_send_all(s.mock, 0, recs, MOST_GRANTS);
	mock_await(s.mock, s.mock->released == MOST_GRANTS);
	mock_send_all(s.mock, 0, recs, MOST_GRANTS + 1);
	assert_blamed(s, TOO_MUCH);
}

TEST(a_grant_with_a_wrong_key_ends_only_its_connection)
{
	struct scene s = offering(5000);
	struct place place = { (uintptr_t)s.memory->d.data, ~s.memory->d.mr->rkey, 100 };

	mock_send(s.mock, grant_rec(1, place, scratch(GRANT_BYTES)));
	assert_result(s.transfer, ECONNRESET, NULL);
	assert_bystander_works(s.service, HEAD_BYTES);
}
