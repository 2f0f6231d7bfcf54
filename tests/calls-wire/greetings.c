/* SPDX-License-Identifier: MIT */
/* Greetings that are odd, wrong or missing, and refusals. */
#include "real.h"

#define NO_GREETING "this port serves Vahana's calls, and the request has no greeting"
#define DEADLINE_MS (FAR_OFF_MS / 10)

TEST(a_client_of_a_later_version_is_served_with_version_1)
{
	struct service *service = service_new();
	struct mock *mock = service_admit(service, (struct hello){ 255, 0, MOCK_RECEIVES });
	uint8_t bytes[GREETING_BYTES];

	assert_greeting(mock->end, bytes, put_hello(bytes, GOOD_SERVER));
}

TEST(a_server_ignores_what_follows_the_greeting)
{
	struct service *service = service_new();

	for (int value = 0; value <= 0xff; value += 0xff) {
		uint8_t *bytes = filled(MSK_MAX_CONNECT_DATA, value);
		struct mock *mock;
		int err;

		put_hello(bytes, GOOD_CLIENT);
		mock = service_dial(service, bytes, MSK_MAX_CONNECT_DATA, &err);
		assert_ok(err);
		assert_ok(reply_now(service_call(service, mock, call_rec(0, 0, 0)), 0, NULL, 0));
		mock_expect(mock, REPLY);
	}
}

TEST(a_client_ignores_what_follows_the_greeting)
{
	for (int value = 0; value <= 0xff; value += 0xff) {
		uint8_t *bytes = filled(MSK_MAX_ACCEPT_DATA, value);
		struct caller c = caller_begin();

		put_hello(bytes, GOOD_SERVER);
		caller_accept_bytes(&c, bytes, MSK_MAX_ACCEPT_DATA);
		assert_caller_works(&c);
	}
}

static void assert_refused(const void *greeting, size_t size, const char *sentence)
{
	struct service *service = service_new();
	uint8_t bytes[MSK_MAX_REJECT_DATA];
	struct mock *mock;
	int err;

	mock = service_dial(service, greeting, size, &err);
	assert_int_equal(err, ECONNREFUSED);
	assert_greeting(mock->end, bytes, put_hello(bytes, (struct hello){ 1, 1, 0, 0, sentence }));
	assert_bystander_works(service, 1);
}

TEST(a_plain_client_is_refused_with_a_sentence)
{
	assert_refused(NULL, 0, NO_GREETING);
	assert_refused("VCAM\1\0\0\x10\0\0\0\0", GREETING_BYTES, NO_GREETING);
	/* InfiniBand and RoCE would pad this one into a whole greeting. */
	if (!on_verbs())
		assert_refused("VCAL\1\0\0\x10\0\0\0", GREETING_BYTES - 1, NO_GREETING);
}

TEST(a_client_of_version_0_is_refused)
{
	assert_refused("VCAL\0\0\0\x10\0\0\0\0", GREETING_BYTES,
		       "the greeting offers no version that the server speaks");
}

TEST(a_client_with_three_receives_is_refused)
{
	assert_refused("VCAL\1\0\0\3\0\0\0\0", GREETING_BYTES, "the greeting has too few receives");
}

/* The client may close so soon that accepting fails. */
static void assert_unsupported(const void *greeting, size_t size, const char *phrase)
{
	struct caller c = caller_begin();
	struct result *result = call(c.client, 1, 1);
	struct mock *mock = mock_new(accept_child(c.listener), greeting, size);

	if (!msk_finalize_accept(mock->end->t))
		mock_await_end(mock);
	assert_result(result, EPROTONOSUPPORT, phrase);
	assert_int_equal(mock->received, 0);
}

TEST(a_plain_server_gives_eprotonosupport_and_gets_no_message)
{
	assert_unsupported(NULL, 0, "it has accepted without a greeting");
	assert_unsupported("HTTP/1.1 200", GREETING_BYTES, "it has accepted without a greeting");
}

TEST(a_server_must_choose_a_version_that_was_offered)
{
	assert_unsupported("VCAL\2\0\0\4\0\1\0\0", GREETING_BYTES,
			   "a version that was not offered");
	assert_unsupported("VCAL\0\0\0\4\0\1\0\0", GREETING_BYTES,
			   "a version that was not offered");
}

TEST(a_servers_counts_must_be_in_range)
{
	const struct hello wrong[] = { { 1, 0, 3, 1 }, { 1, 0, 4, 0 }, { 1, 0, 4, 1025 } };
	const struct hello right[] = { { 1, 0, 4, 1 }, { 1, 0, 65535, 1024 } };
	uint8_t bytes[GREETING_BYTES];

	for (size_t i = 0; i < COUNT(wrong); i++)
		assert_unsupported(bytes, put_hello(bytes, wrong[i]),
				   "the counts in its greeting are out of range");
	for (size_t i = 0; i < COUNT(right); i++) {
		struct caller c = caller_begin();

		caller_accept(&c, right[i]);
		assert_caller_works(&c);
	}
}

static void refuse_next(struct caller *c, const void *bytes, size_t size)
{
	struct end *child = accept_child(c->listener);

	assert_ok(msk_reject(child->t, bytes, size));
	destroy(child);
}

static struct result *refused_with(const void *bytes, size_t size)
{
	struct caller c = caller_begin();
	struct result *result = call(c.client, 1, 1);

	refuse_next(&c, bytes, size);
	assert_result(result, EPROTONOSUPPORT, "the server has refused: ");
	return result;
}

TEST(a_refusals_sentence_reaches_the_call_and_what_follows_it_does_not)
{
	struct result *result = refused_with("VCAL\1\1\0\0\0\0\0\7go homeXYZ", GREETING_BYTES + 10);

	assert_string_equal(strstr(result->sentence, "refused: "), "refused: go home");
}

TEST(a_refusals_sentence_ends_with_its_data_whatever_length_it_states)
{
	uint8_t *bytes = filled(MSK_MAX_REJECT_DATA, 'z');

	put_hello(bytes, (struct hello){ 1, 1 });
	put_number(bytes + 10, 0xffff, 2);
	assert_string_equal(strchr(refused_with(bytes, GREETING_BYTES + 2)->sentence, 'z'), "zz");
	assert_int_equal(strlen(strchr(refused_with(bytes, MSK_MAX_REJECT_DATA)->sentence, 'z')),
			 136);
}

TEST(a_refusals_control_characters_stay_text)
{
	struct hello hello = { 1, 1, .sentence = "one\n\033[2J\r\a\x7f\x9b%s%n two" };
	uint8_t bytes[MSK_MAX_REJECT_DATA];
	struct result *result = refused_with(bytes, put_hello(bytes, hello));

	for (const char *c = result->sentence; *c; c++)
		assert_in_range(*c, ' ', '~');
	assert_says(result->sentence, "refused: one");
	assert_says(result->sentence, "%s%n two");
}

/* The second request has no answer by the deadline, so the first one's cause still stands. */
static void assert_tried_again(const void *bytes, size_t size, const char *phrase)
{
	struct caller c = caller_begin();
	struct result *early = call_from(c.client, NULL, 0, 0, DEADLINE_MS);
	struct result *patient = call(c.client, 0, 0);
	uint8_t hello[GREETING_BYTES];
	struct mock *mock;

	refuse_next(&c, bytes, size);
	mock = mock_new(accept_child(c.listener), hello, put_hello(hello, GOOD_SERVER));
	pass_time(DEADLINE_MS);
	assert_result(early, EAGAIN, phrase);
	assert_pending(patient);
	mock_start(mock);
	assert_ok(msk_finalize_accept(mock->end->t));
	mock_send(mock, (struct rec){ REPLY, ANSWERED, mock_expect(mock, CALL).id });
	assert_result(patient, 0, NULL);
}

TEST(a_refusal_that_may_pass_is_tried_again)
{
	assert_tried_again("VCAL\1\2\0\0\0\0\0\4busy", GREETING_BYTES + 4, "has refused: busy");
}

TEST(a_plain_servers_refusal_is_tried_again)
{
	assert_tried_again(NULL, 0, "refused");
}
