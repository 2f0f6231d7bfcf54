/* SPDX-License-Identifier: MIT */
/* A real server, whose requests the test answers on its own thread. */
#include "real.h"

/* There is one worker, so the handlers of all connections run one at a time. */
static void keep(msk_request_t *request, const void *head, size_t size, void *arg)
{
	struct service *service = arg;

	if (service->handled == MOST_REQUESTS)
		abort();
	service->held[service->handled] = (struct held){ request, head, size };
	service->handled++;
}

static void destroy_service(void *arg)
{
	struct service *service = arg;

	msk_endpoint_destroy(&service->server);
	for (int i = 0; i < service->handled; i++)
		if (service->held[i].request)
			reply_now(&service->held[i], 0, NULL, 0);
	for (int i = 0; i < service->admitted; i++)
		msk_unref(service->served[i]);
}

struct service *service_new(void)
{
	msk_trans_attr_t attr = { .node = test_address(),
				  .port = "0",
				  .server = 16,
				  .rq_depth = WINDOW,
				  .timeout = FAR_OFF_MS };
	struct service *service = scratch(sizeof(*service));
	msk_trans_t *listener;

	assert_ok(msk_init(&listener, &attr));
	service->server = msk_server_new(listener, keep, service);
	assert_non_null(service->server);
	snprintf(service->address.port, sizeof(service->address.port), "%u",
		 ntohs(msk_get_src_port(listener)));
	defer(destroy_service, service);
	return service;
}

struct held *service_next(struct service *service)
{
	eventually(service->handled > service->claimed);
	return &service->held[service->claimed++];
}

struct mock *service_dial(struct service *service, const void *greeting, size_t size, int *err)
{
	/* The server must be the one that runs out of patience. */
	msk_trans_attr_t attr = { .timeout = 10 * FAR_OFF_MS };
	struct mock *mock = mock_new(dial(&service->address, &attr), greeting, size);

	*err = msk_finalize_connect(mock->end->t);
	if (!*err)
		mock_start(mock);
	return mock;
}

struct held *service_call(struct service *service, struct mock *mock, struct rec rec)
{
	mock_send(mock, rec);
	return service_next(service);
}

struct mock *service_admit(struct service *service, struct hello hello)
{
	uint8_t bytes[MSK_MAX_CONNECT_DATA];
	struct mock *mock;
	struct held *held;
	int err;

	mock = service_dial(service, bytes, put_hello(bytes, hello), &err);
	assert_ok(err);
	held = service_call(service, mock, call_rec(0, 0, 0));
	assert_true(service->admitted < MOST_MOCKS);
	mock->served = service->served[service->admitted++] = msk_request_trans(held->request);
	msk_ref(mock->served);
	assert_ok(reply_now(held, 0, NULL, 0));
	mock_expect(mock, REPLY);
	return mock;
}

void assert_bystander_works(struct service *service, size_t size)
{
	struct result *called, *taken;
	struct held *held;

	if (!service->bystander)
		service->bystander = client_new(service->address.port, 0);
	called = call(service->bystander, size, size);
	held = service_next(service);
	assert_int_equal(held->size, size);
	taken = take(held, 0, size);
	assert_result(taken, 0, NULL);
	assert_true(is_all(taken->memory, size, 'q'));
	assert_result(reply(held, 0, size, 'b'), 0, NULL);
	assert_result(called, 0, NULL);
	assert_int_equal(called->size, size);
	assert_true(is_all(called->memory, size, 'b'));
}

void assert_dropped(struct mock *mock, int err, const char *sentence)
{
	const char *reason;

	eventually(__atomic_load_n(&mock->served->state, __ATOMIC_ACQUIRE) == MSK_CLOSED);
	assert_int_equal(msk_get_reason(mock->served, &reason), err);
	assert_string_equal(reason, sentence);
	if (!mock->frozen)
		mock_await_end(mock);
}

struct result *take(struct held *held, size_t offset, size_t size)
{
	struct result *result = scratch(sizeof(*result));

	result->memory = scratch(size);
	assert_ok(msk_request_take(held->request, offset, &(struct iovec){ result->memory, size },
				   1, note_result, result));
	return result;
}

static int answer(struct held *held, int status, struct iovec payload, struct result *result)
{
	msk_request_t *request = held->request;

	held->request = NULL;
	return msk_request_reply(request, status, &payload, 1, result ? note_result : NULL, result);
}

int reply_now(struct held *held, int status, const void *bytes, size_t size)
{
	return answer(held, status, (struct iovec){ (void *)bytes, size }, NULL);
}

struct result *reply(struct held *held, int status, size_t size, uint8_t value)
{
	struct result *result = scratch(sizeof(*result));

	result->memory = filled(size, value);
	assert_ok(answer(held, status, (struct iovec){ result->memory, size }, result));
	return result;
}
