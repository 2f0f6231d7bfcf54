/* SPDX-License-Identifier: MIT */
#include "rig.h"

static uint8_t pattern_at(uint32_t seed, size_t place)
{
	return (uint32_t)(place + seed * 7919) * 2654435761U >> 24;
}

/*
 * The sanitizers would make these loops the greater part of a run. They see the library's
 * copies.
 */
__attribute__((no_sanitize("thread"))) void pattern_fill(void *bytes, size_t size, uint32_t seed,
							 size_t offset)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = pattern_at(seed, offset + i);
}

__attribute__((no_sanitize("thread"))) bool pattern_holds(const void *bytes, size_t size,
							  uint32_t seed, size_t offset)
{
	uint8_t difference = 0;

	for (size_t i = 0; i < size; i++)
		difference |= ((const uint8_t *)bytes)[i] ^ pattern_at(seed, offset + i);
	return !difference;
}

uint8_t *pattern_new(size_t size, uint32_t seed)
{
	uint8_t *bytes = scratch(size);

	pattern_fill(bytes, size, seed, 0);
	return bytes;
}

struct echo {
	msk_request_t *request;
	size_t size;
	uint8_t bytes[];
};

static void echo_free(int err, void *echo)
{
	free(echo);
}

static void echo_taken(int err, void *arg)
{
	struct echo *echo = arg;

	if (msk_request_reply(echo->request, err ? -1 : (int)echo->size,
			      IOV(echo->bytes, echo->size), 1, echo_free, echo))
		free(echo);
}

static void echo_begin(msk_request_t *request, size_t size)
{
	struct echo *echo = malloc(sizeof(*echo) + size);
	int err;

	if (!echo)
		abort();
	echo->request = request;
	echo->size = size;
	err = msk_request_take(request, 0, IOV(echo->bytes, size), 1, echo_taken, echo);
	if (err)
		echo_taken(err, echo);
}

static void handle(msk_request_t *request, const void *head, size_t size, void *arg)
{
	struct service *service = arg;
	void (*hook)(struct service *, msk_request_t *) = service->hook;

	service->requests++;
	if (hook) {
		hook(service, request);
	} else if (service->holds) {
		if (service->held_count == MAX_HELD)
			abort();
		service->held[service->held_count] = (struct held){ request, head, size };
		service->held_count++;
	} else if (size <= MSK_CALL_INLINE) {
		msk_request_reply(request, (int)size, IOV(head, size), 1, NULL, NULL);
	} else {
		echo_begin(request, size);
	}
}

msk_trans_t *transport_for(const msk_trans_attr_t *given, int backlog, const char *port)
{
	msk_trans_attr_t attr = given ? *given : (msk_trans_attr_t){ 0 };
	msk_trans_t *trans;

	attr.node = attr.node ?: test_address();
	attr.port = (char *)port;
	attr.server = backlog;
	attr.timeout = attr.timeout ?: FAR_OFF_MS;
	assert_ok(msk_init(&trans, &attr));
	return trans;
}

static void service_close(void *arg)
{
	struct service *service = arg;

	msk_endpoint_destroy(&service->endpoint);
	for (int i = 0; i < service->held_count; i++)
		if (service->held[i].request)
			answer(&service->held[i], 0, NULL, 0);
}

struct service *service_on(msk_trans_t *listener)
{
	struct service *service = scratch(sizeof(*service));

	service->listener = listener;
	service->endpoint = msk_server_new(listener, handle, service);
	if (!service->endpoint)
		fail_msg("%s", msk_last_error());
	defer(service_close, service);
	snprintf(service->port, sizeof(service->port), "%u", ntohs(msk_get_src_port(listener)));
	return service;
}

struct service *service_new(const msk_trans_attr_t *attr)
{
	return service_on(transport_for(attr, 64, "0"));
}

struct service *service_that_holds(const msk_trans_attr_t *attr)
{
	struct service *service = service_new(attr);

	service->holds = true;
	return service;
}

struct held *await_held(struct service *service, int index)
{
	eventually(service->held_count > index);
	return &service->held[index];
}

int answer(struct held *held, int status, const void *bytes, size_t size)
{
	int err = msk_request_reply(held->request, status, IOV(bytes, size), 1, NULL, NULL);

	if (err != EBUSY)
		held->request = NULL;
	return err;
}

static void caller_close(void *caller)
{
	msk_endpoint_destroy(&((struct caller *)caller)->endpoint);
}

struct caller *caller_on(msk_trans_t *trans)
{
	struct caller *caller = scratch(sizeof(*caller));

	caller->endpoint = msk_client_new(trans);
	if (!caller->endpoint)
		fail_msg("%s", msk_last_error());
	defer(caller_close, caller);
	return caller;
}

struct caller *caller_new(const char *port, const msk_trans_attr_t *attr)
{
	return caller_on(transport_for(attr, 0, port));
}

struct note *note_new(void)
{
	struct note *note = scratch(sizeof(*note));

	expect_at_end(&note->expected, &note->calls);
	return note;
}

void note_reply(int err, int status, size_t size, void *arg)
{
	struct note *note = arg;

	note->err = err;
	note->status = status;
	note->size = size;
	note->thread = pthread_self();
	snprintf(note->sentence, sizeof(note->sentence), "%s", err ? msk_last_error() : "");
	if (note->hook)
		note->hook(note);
	note->calls++;
}

void note_transfer(int err, void *note)
{
	note_reply(err, 0, 0, note);
}

int note_expect(struct note *note, int result)
{
	note->expected = !result;
	return result;
}

int outcome(struct note *note)
{
	eventually(note->calls);
	return note->err;
}

struct note *call_new(size_t size, size_t capacity)
{
	static atomic_uint seed;
	struct note *call = note_new();

	call->request = pattern_new(size, ++seed);
	call->request_size = size;
	call->reply = scratch(capacity);
	call->capacity = capacity;
	return call;
}

int call_start(struct caller *caller, struct note *call, int timeout_ms)
{
	return note_expect(call,
			   msk_call_start(caller->endpoint, IOV(call->request, call->request_size),
					  1, IOV(call->reply, call->capacity), 1, timeout_ms,
					  note_reply, call, &call->id));
}

struct note *call_begin(struct caller *caller, size_t size, size_t capacity, int timeout_ms)
{
	struct note *call = call_new(size, capacity);

	assert_ok(call_start(caller, call, timeout_ms));
	return call;
}

void assert_echoed(struct note *call)
{
	if (outcome(call))
		fail_msg("%s", call->sentence);
	assert_int_equal(call->status, call->request_size);
	assert_int_equal(call->size, call->request_size);
	assert_true(!memcmp(call->reply, call->request, call->size));
}

void assert_echoes(struct caller *caller, size_t size)
{
	assert_echoed(call_begin(caller, size, size, NO_DEADLINE));
}

struct note *take_begin(struct held *held, size_t offset, void *bytes, size_t size)
{
	struct note *take = note_new();

	assert_ok(note_expect(take, msk_request_take(held->request, offset, IOV(bytes, size), 1,
						     note_transfer, take)));
	return take;
}

static void block(struct note *note)
{
	wait_at_gate(note->context);
}

struct note *call_that_blocks(struct gate **gate)
{
	struct note *call = call_new(1, 1);

	call->context = *gate = gate_new();
	call->hook = block;
	return call;
}

struct msk_stats stats_of(const struct held *held)
{
	struct msk_counters counters;

	assert_ok(msk_get_counters(msk_request_trans(held->request), &counters, sizeof(counters)));
	return counters.stats;
}
