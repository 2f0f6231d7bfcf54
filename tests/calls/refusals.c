/* SPDX-License-Identifier: MIT */
/* Mistakes of the application's get an error that names the cause, and cost nothing else. */
#include "rig.h"

#define assert_refused(call, err, part)              \
	do {                                         \
		assert_int_equal(call, err);         \
		assert_says(msk_last_error(), part); \
	} while (0)

static void ignore(msk_request_t *request, const void *head, size_t size, void *arg)
{
	abort();
}

/* The transport stays the test's, which destroys it. */
static int server_error(msk_trans_attr_t attr, int backlog, const char *port)
{
	return errno_of(msk_server_new(end_new(&attr, backlog, port)->t, ignore, NULL));
}

static int client_error(msk_trans_attr_t attr, int backlog)
{
	return errno_of(msk_client_new(end_new(&attr, backlog, "1")->t));
}

TEST(an_endpoint_needs_a_suitable_transport)
{
	const msk_trans_attr_t usual = { 0 };
	struct end *listener = listen_with(NULL);

	assert_refused(errno_of(msk_server_new(NULL, ignore, NULL)), EINVAL, "NULL");
	assert_refused(errno_of(msk_server_new(end_new(NULL, 1, "0")->t, NULL, NULL)), EINVAL,
		       "handler");
	assert_refused(errno_of(msk_server_new(listener->t, ignore, NULL)), EINVAL, "used already");
	assert_refused(server_error(usual, 0, "1"), EINVAL, "not a listener");
	assert_refused(server_error((msk_trans_attr_t){ .sq_depth = 15 }, 1, "0"), EINVAL,
		       "sq_depth is 15");
	assert_refused(server_error((msk_trans_attr_t){ .use_srq = 1 }, 1, "0"), EINVAL, "use_srq");
	assert_refused(server_error(usual, 1, listener->port), EADDRINUSE, listener->port);

	assert_refused(errno_of(msk_client_new(NULL)), EINVAL, "NULL");
	assert_refused(errno_of(msk_client_new(dial(listener, NULL)->t)), EINVAL, "used already");
	assert_refused(client_error(usual, 1), EINVAL, "not a client");
	assert_refused(client_error((msk_trans_attr_t){ .rq_depth = 3 }, 0), EINVAL,
		       "rq_depth is 3");
}

static int start_error(msk_endpoint_t *client, const struct iovec *iov, int count, int timeout_ms)
{
	return msk_call_start(client, iov, count, NULL, 0, timeout_ms, note_reply, note_new(),
			      NULL);
}

TEST(a_bad_call_is_refused_and_not_sent)
{
	struct service *service = service_new(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	msk_endpoint_t *client = caller->endpoint;
	const struct iovec wraps[] = { { "", SIZE_MAX }, { "", 2 } };

	assert_refused(start_error(NULL, NULL, 0, 1), EINVAL, "NULL");
	assert_refused(start_error(service->endpoint, NULL, 0, 1), EINVAL, "is a server");
	assert_refused(start_error(client, NULL, 1, 1), EINVAL, "NULL");
	assert_refused(start_error(client, IOV(NULL, 1), 1, 1), EINVAL, "element");
	assert_refused(start_error(client, wraps, -1, 1), EINVAL, "-1 elements");
	assert_refused(start_error(client, wraps, MSK_CALL_MAX_IOV + 1, 1), EINVAL,
		       "1025 elements");
	assert_refused(start_error(client, IOV("", MSK_CALL_MAX_SIZE + 1), 1, 1), E2BIG,
		       "1073741825");
	assert_refused(start_error(client, wraps, 2, 1), E2BIG, "bytes");
	assert_refused(start_error(client, NULL, 0, 0), EAGAIN, "-1 stands for no limit");
	assert_refused(start_error(client, NULL, 0, -2), EINVAL, "-2 ms");
	assert_refused(msk_call_start(client, NULL, 0, NULL, 0, 1, NULL, NULL, NULL), EINVAL,
		       "callback");
	assert_refused(msk_call(client, NULL, 0, NULL, 1, 1, NULL, NULL), EINVAL, "NULL");
	assert_refused(msk_call(NULL, NULL, 0, NULL, 0, 1, NULL, NULL), EINVAL, "NULL");
	assert_refused(msk_call_cancel(service->endpoint, 1), EINVAL, "is a server");
	assert_refused(msk_server_drain(client, 0), EINVAL, "is a client");
	assert_refused(msk_endpoint_register(NULL, "", 1), EINVAL, "NULL");
	assert_refused(msk_endpoint_unregister(NULL, ""), EINVAL, "NULL");
	assert_echoes(caller, 1);
	assert_int_equal(service->requests, 1);
}

TEST(a_bad_take_leaves_the_request_as_it_was)
{
	struct service *service = service_that_holds(NULL);
	struct note *call = call_begin(caller_new(service->port, NULL), 100, 0, NO_DEADLINE);
	msk_request_t *request = await_held(service, 0)->request;
	struct note *never = note_new();
	uint8_t *bytes = scratch(101);

	assert_refused(msk_request_take(NULL, 0, NULL, 0, note_transfer, never), EINVAL, "request");
	assert_refused(msk_request_take(request, 0, NULL, 0, NULL, NULL), EINVAL, "callback");
	assert_refused(msk_request_take(request, 0, NULL, 1, note_transfer, never), EINVAL, "NULL");
	assert_refused(msk_request_take(request, 0, IOV(bytes, 101), 1, note_transfer, never),
		       ERANGE, "it has 100 bytes");
	assert_refused(msk_request_take(request, SIZE_MAX, IOV(bytes, 2), 1, note_transfer, never),
		       ERANGE, "it has 100 bytes");
	assert_refused(errno_of(msk_request_trans(NULL)), EINVAL, "NULL");
	assert_ok(outcome(take_begin(service->held, 0, bytes, 100)));
	assert_memory_equal(bytes, call->request, 100);
}

TEST(a_bad_reply_fails_its_call_alone)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *first = call_begin(caller, 0, 1, NO_DEADLINE);
	struct note *second = call_begin(caller, 0, 1, NO_DEADLINE);

	assert_refused(msk_request_reply(NULL, 0, NULL, 0, NULL, NULL), EINVAL, "NULL");
	assert_refused(answer(await_held(service, 0), 0, NULL, 1), EINVAL, "element");
	assert_refused(answer(await_held(service, 1), 0, "", MSK_CALL_MAX_SIZE + 1), E2BIG,
		       "1073741825");
	assert_true(outcome(first) == EREMOTEIO && outcome(second) == EREMOTEIO);
	service->holds = false;
	assert_echoes(caller, 1);
}
