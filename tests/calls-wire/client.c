/* SPDX-License-Identifier: MIT */
/* A real client, and the results of its calls. */
#include "real.h"

void assert_result(struct result *result, int err, const char *phrase)
{
	eventually(result->callbacks);
	if (result->err != err)
		fail_msg("the error is %d and not %d: %s", result->err, err, result->sentence);
	if (phrase)
		assert_says(result->sentence, phrase);
	assert_int_equal(result->callbacks, 1);
}

void assert_pending(struct result *result)
{
	await_rest();
	assert_int_equal(result->callbacks, 0);
}

uint8_t *filled(size_t size, uint8_t value)
{
	return memset(scratch(size), value, size);
}

/* A second callback may come after the test's last look, and then only this can report it. */
void note_result(int err, void *arg)
{
	struct result *result = arg;

	result->err = err;
	if (err)
		snprintf(result->sentence, sizeof(result->sentence), "%s", msk_last_error());
	if (result->callbacks++)
		abort();
}

static void on_reply(int err, int status, size_t size, void *arg)
{
	struct result *result = arg;

	result->status = status;
	result->size = size;
	note_result(err, result);
}

static void destroy_client(void *arg)
{
	msk_endpoint_t *client = arg;

	msk_endpoint_destroy(&client);
}

msk_endpoint_t *client_new(const char *port, int rq_depth)
{
	msk_trans_attr_t attr = { .node = test_address(),
				  .port = (char *)port,
				  .rq_depth = rq_depth,
				  .timeout = FAR_OFF_MS };
	msk_endpoint_t *client;
	msk_trans_t *trans;

	assert_ok(msk_init(&trans, &attr));
	client = msk_client_new(trans);
	assert_non_null(client);
	defer(destroy_client, client);
	return client;
}

struct result *call_from(msk_endpoint_t *client, void *request, size_t size, size_t capacity,
			 int timeout_ms)
{
	struct result *result = scratch(sizeof(*result));

	result->memory = scratch(capacity);
	assert_ok(msk_call_start(client, &(struct iovec){ request, size }, 1,
				 &(struct iovec){ result->memory, capacity }, 1, timeout_ms,
				 on_reply, result, &result->id));
	return result;
}

struct result *call(msk_endpoint_t *client, size_t size, size_t capacity)
{
	return call_from(client, filled(size, 'q'), size, capacity, -1);
}

struct caller caller_begin(void)
{
	struct caller caller = { listen_with(&(msk_trans_attr_t){ .timeout = FAR_OFF_MS }) };

	caller.client = client_new(caller.listener->port, 0);
	return caller;
}

void caller_accept_bytes(struct caller *caller, const void *greeting, size_t size)
{
	caller->mock = mock_new(accept_child(caller->listener), greeting, size);
	mock_start(caller->mock);
	assert_ok(msk_finalize_accept(caller->mock->end->t));
}

void caller_accept(struct caller *caller, struct hello hello)
{
	uint8_t bytes[MSK_MAX_ACCEPT_DATA];

	caller_accept_bytes(caller, bytes, put_hello(bytes, hello));
}

static uint64_t established(void)
{
	struct msk_totals totals;

	assert_ok(msk_get_totals(NULL, &totals, sizeof(totals)));
	return totals.established;
}

struct caller caller_new(void)
{
	uint64_t before = established();
	struct caller caller = caller_begin();

	caller_accept(&caller, GOOD_SERVER);
	/* The mock may send first, and on siw a send that comes with the answer fails a client. */
	eventually(established() >= before + 2);
	return caller;
}

void assert_caller_works(struct caller *caller)
{
	struct result *result = call(caller->client, 1, 2);
	uint16_t id = mock_expect(caller->mock, CALL).id;

	mock_send(caller->mock, (struct rec){ REPLY, ANSWERED, id, 2, 2, 7, (uint8_t *)"ok" });
	assert_result(result, 0, NULL);
	assert_int_equal(result->status, 7);
	assert_memory_equal(result->memory, "ok", 2);
}
