/* SPDX-License-Identifier: MIT */
/* Each rule that a client checks. A breach ends the connection, and it makes another. */
#include "real.h"

#define SIZE 10000
#define SLACK (256 * KIB)
#define UNFINISHED "a reply has come before the end of a transfer"
#define OVERLAP "a transfer has begun before the end of another"
#define OVERSIZE "a reply is larger than its call allows"
#define MISMATCH "a reply's size is not that of its payload"
#define BEYOND "it has asked for bytes beyond the end of a request"

/* Two calls are out: id 0 has SIZE bytes each way, and id 1 takes a reply of 10. */
struct scene {
	struct caller c;
	struct mock *mock;
	struct result *calls[2];
	size_t heap;
};

static struct scene called(void)
{
	struct scene s = { caller_new() };

	s.mock = s.c.mock;
	s.calls[0] = call(s.c.client, SIZE, SIZE);
	s.calls[1] = call(s.c.client, 1, 10);
	assert_int_equal(mock_expect(s.mock, CALL).id, 0);
	assert_int_equal(mock_expect(s.mock, CALL).id, 1);
	s.heap = heap_in_use();
	return s;
}

/* The mock has the one grant that covers a fetch or an offer. */
static struct scene granted(int type)
{
	struct scene s = called();

	mock_send(s.mock, (struct rec){ type, 0, 0, 0, SIZE });
	assert_int_equal(mock_expect_grant(s.mock).length, SIZE);
	s.heap = heap_in_use();
	return s;
}

static struct scene written(void)
{
	struct scene s = granted(OFFER);

	mock_release(s.mock, 1);
	return s;
}

static void assert_blamed(struct scene s, const char *phrase)
{
	char sentence[200];

	snprintf(sentence, sizeof(sentence), BLAME "%s", phrase);
	for (size_t i = 0; i < COUNT(s.calls); i++)
		assert_result(s.calls[i], ECONNRESET, sentence);
	assert_true(is_all(s.calls[1]->memory, 10, 0));
	assert_true(heap_in_use() < s.heap + SLACK);
	mock_await_end(s.mock);

	s.calls[0] = call(s.c.client, 0, 0);
	caller_accept(&s.c, GOOD_SERVER);
	mock_send(s.c.mock, (struct rec){ REPLY, ANSWERED, mock_expect(s.c.mock, CALL).id });
	assert_result(s.calls[0], 0, NULL);
}

static void assert_bytes_blamed(struct scene s, const void *bytes, size_t size, const char *phrase)
{
	mock_send_bytes(s.mock, bytes, size);
	assert_blamed(s, phrase);
}

/* A good reply follows, which the client must not take. */
static void assert_rec_blamed(struct scene s, struct rec rec, const char *phrase)
{
	struct rec recs[] = { rec, { REPLY, ANSWERED, 1 } };

	recs[0].body = filled(rec.length, 'x');
	mock_send_all(s.mock, 0, recs, COUNT(recs));
	assert_blamed(s, phrase);
}

TEST(a_servers_message_must_have_a_header_and_whole_records)
{
	assert_bytes_blamed(called(), "\0\0\0", 3, "a message is shorter than its header");
	assert_bytes_blamed(called(), "\0\0\0\0\5", 5, "a record is longer than its message");
}

TEST(a_server_may_return_only_the_credits_that_were_spent)
{
	assert_bytes_blamed(called(), "\0\3\0\0", 4,
			    "it has returned more credits than were spent");
}

TEST(a_server_may_release_only_the_grants_that_it_has)
{
	assert_bytes_blamed(called(), "\0\0\0\1", 4, "it has released more grants than it had");
	assert_bytes_blamed(granted(FETCH), "\0\0\0\2", 4,
			    "it has released more grants than it had");
}

TEST(a_servers_record_must_be_for_a_call)
{
	const struct rec recs[] = { { REPLY, 0, 2 },
				    { REPLY, 0, WINDOW },
				    { FETCH, 0, 0xffff, 0, 1 } };

	for (size_t i = 0; i < COUNT(recs); i++)
		assert_rec_blamed(called(), recs[i], "a record is for no call");
}

TEST(a_call_gets_only_one_reply)
{
	struct scene s = called();
	struct result *third = call(s.c.client, 0, 0);
	struct rec rec = { REPLY, ANSWERED, mock_expect(s.mock, CALL).id };

	mock_send(s.mock, rec);
	assert_result(third, 0, NULL);
	assert_rec_blamed(s, rec, "a record is for no call");
}

TEST(a_server_may_send_only_its_own_types)
{
	const uint8_t types[] = { 0, CALL, DATA, 9 };

	for (size_t i = 0; i < COUNT(types); i++)
		assert_rec_blamed(called(), (struct rec){ types[i] },
				  "a record is of an unknown type");
}

TEST(a_replys_outcome_must_be_known)
{
	assert_rec_blamed(called(), (struct rec){ REPLY, 4 }, "a reply has an unknown outcome");
}

TEST(a_reply_must_wait_for_the_end_of_a_transfer)
{
	struct scene s = called();

	mock_send_all(s.mock, 0, (struct rec[]){ { FETCH, BY_DATA, 0, 0, SIZE }, { REPLY } }, 2);
	assert_blamed(s, UNFINISHED);
	assert_rec_blamed(granted(FETCH), (struct rec){ REPLY, FAILED }, UNFINISHED);
	assert_rec_blamed(granted(OFFER), (struct rec){ REPLY, ANSWERED, 0, 0, SIZE }, UNFINISHED);
}

TEST(a_reply_must_fit_its_call)
{
	assert_rec_blamed(called(), (struct rec){ REPLY, ANSWERED, 1, 11, 11 }, OVERSIZE);
	assert_rec_blamed(called(), (struct rec){ OFFER, 0, 0, 0, SIZE + 1 }, OVERSIZE);
	assert_rec_blamed(called(), (struct rec){ OFFER, 0, 0, 0, UINT32_MAX }, OVERSIZE);
}

TEST(a_replys_size_must_be_that_of_its_payload)
{
	assert_rec_blamed(called(), (struct rec){ REPLY, ANSWERED, 1, 11, 10 }, MISMATCH);
	assert_rec_blamed(called(), (struct rec){ REPLY, ANSWERED, 1, 0, 10 }, MISMATCH);
	assert_rec_blamed(written(), (struct rec){ REPLY, ANSWERED, 0, 0, SIZE - 1 }, MISMATCH);
}

TEST(only_an_answer_that_was_not_offered_has_a_body)
{
	const char *phrase = "a reply has a stray body";

	for (int outcome = UNSEEN; outcome <= FAILED; outcome++)
		assert_rec_blamed(called(), (struct rec){ REPLY, outcome, 1, 11, 11 }, phrase);
	assert_rec_blamed(written(), (struct rec){ REPLY, ANSWERED, 0, 1, SIZE }, phrase);
}

TEST(a_call_has_one_transfer_at_a_time_and_none_after_an_offer)
{
	struct rec fetch = { FETCH, BY_DATA, 0, 0, 1 };
	struct scene s = called();

	mock_send_all(s.mock, 0, (struct rec[]){ fetch, fetch }, 2);
	assert_blamed(s, OVERLAP);
	assert_rec_blamed(granted(FETCH), fetch, OVERLAP);
	assert_rec_blamed(written(), fetch, OVERLAP);
	assert_rec_blamed(written(), (struct rec){ OFFER, 0, 0, 0, SIZE }, OVERLAP);
}

TEST(a_transfer_may_not_be_empty)
{
	assert_rec_blamed(called(), (struct rec){ FETCH }, "a transfer is empty");
	assert_rec_blamed(called(), (struct rec){ OFFER }, "a transfer is empty");
}

TEST(a_fetch_must_lie_inside_the_request)
{
	assert_rec_blamed(called(), (struct rec){ FETCH, BY_DATA, 0, 0, 1, SIZE }, BEYOND);
	assert_rec_blamed(called(), (struct rec){ FETCH, BY_GRANTS, 0, 0, 2, UINT32_MAX }, BEYOND);
	assert_rec_blamed(called(), (struct rec){ FETCH, BY_GRANTS, 0, 0, UINT32_MAX, 2 }, BEYOND);
}

TEST(each_outcome_has_its_error)
{
	const int errors[] = { 0, EAGAIN, EMSGSIZE, EREMOTEIO };
	struct caller c = caller_new();

	for (int outcome = ANSWERED; outcome <= FAILED; outcome++) {
		struct result *result = call(c.client, 0, 0);
		uint32_t size = outcome == TOO_LARGE ? LARGEST_PAYLOAD : 0;

		mock_send(c.mock,
			  (struct rec){ REPLY, outcome, mock_expect(c.mock, CALL).id, 0, size });
		assert_result(result, errors[outcome], NULL);
		assert_int_equal(result->size, size);
	}
}
