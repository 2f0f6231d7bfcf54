/* SPDX-License-Identifier: MIT */
/* Payloads of every size and shape, both ways. */
#include "rig.h"

TEST(a_payload_of_any_size_comes_back_whole)
{
	static const size_t sizes[] = { 0,	   1,	      64,	  4096,	      4351,
					4352,	   4353,      8704,	  8705,	      32 * KIB,
					256 * KIB, 260 * KIB, MIB + 4352, 3 * MIB + 1 };
	struct caller *caller = caller_new(service_new(NULL)->port, NULL);

	for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
		assert_echoes(caller, sizes[i]);
}

TEST(calls_of_mixed_sizes_are_in_flight_together_on_the_least_depths)
{
	const msk_trans_attr_t least = { .sq_depth = 16, .rq_depth = 4 };
	struct caller *caller = caller_new(service_new(&least)->port, &least);
	struct note *calls[200];

	for (size_t i = 0; i < 200; i++)
		calls[i] = call_begin(caller, i % 25 ? i * 37 : LARGE, LARGE / (i % 25 ? 80 : 1),
				      NO_DEADLINE);
	for (size_t i = 0; i < 200; i++)
		assert_echoed(calls[i]);
}

/* Cut @bytes into @count elements of unequal lengths, of which every third is empty and NULL. */
static struct iovec *cut(uint8_t *bytes, size_t size, int count, size_t step)
{
	struct iovec *iov = scratch(count * sizeof(*iov));

	for (int i = 0; i < count; i++) {
		size_t length = i == count - 1 ? size : i % 3 ? 1 + i * 131 % step : 0;

		length = length < size ? length : size;
		iov[i] = (struct iovec){ length ? bytes : NULL, length };
		bytes += length;
		size -= length;
	}
	return iov;
}

static void exchange_in_elements(size_t size, int count, size_t step)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *call = call_new(size, size), *take = note_new(), *sent = note_new();
	struct iovec *request = cut(call->request, size, count, step);
	uint8_t *taken = scratch(size), *reply = pattern_new(size, 99);
	struct held *held;

	assert_ok(note_expect(call, msk_call_start(caller->endpoint, request, count,
						   cut(call->reply, size, count, step + 5), count,
						   NO_DEADLINE, note_reply, call, NULL)));
	/* The array has been copied. */
	memset(request, 0, count * sizeof(*request));
	held = await_held(service, 0);
	assert_ok(note_expect(take,
			      msk_request_take(held->request, 0, cut(taken, size, count, step + 9),
					       count, note_transfer, take)));
	assert_ok(outcome(take));
	assert_true(!memcmp(taken, call->request, size));
	assert_ok(note_expect(sent, msk_request_reply(held->request, -5,
						      cut(reply, size, count, step + 2), count,
						      note_transfer, sent)));
	held->request = NULL;
	assert_ok(outcome(call) || outcome(sent));
	assert_int_equal(call->status, -5);
	assert_true(call->size == size && pattern_holds(call->reply, size, 99, 0));
}

TEST(payloads_are_gathered_and_scattered)
{
	exchange_in_elements(3000, 5, 700);
	exchange_in_elements(4000, MSK_CALL_MAX_IOV, 6);
	exchange_in_elements(LARGE, MSK_CALL_MAX_IOV, 1500);
}

TEST(a_handler_sees_the_size_and_the_head_and_can_refuse_the_rest)
{
	struct service *service = service_that_holds(NULL);
	struct note *call = call_begin(caller_new(service->port, NULL), 4 * MIB, 0, NO_DEADLINE);
	struct held *held = await_held(service, 0);

	assert_int_equal(held->size, 4 * MIB);
	assert_int_equal((uintptr_t)held->head % _Alignof(max_align_t), 0);
	assert_memory_equal(held->head, call->request, MSK_CALL_INLINE);
	await_rest();
	assert_true(stats_of(held).rx_bytes + stats_of(held).tx_bytes < 2 * 4096);
	assert_ok(answer(held, EFBIG, NULL, 0));
	assert_ok(outcome(call));
	assert_true(call->status == EFBIG && call->size == 0);
}

TEST(a_request_takes_any_ranges_one_after_the_other)
{
	static const size_t ranges[][2] = { { 300000, 70000 }, { 10, 20 },   { 4000, 1000 },
					    { 4352, 1 },       { LARGE, 0 }, { 0, LARGE } };
	struct service *service = service_that_holds(NULL);
	struct note *call = call_begin(caller_new(service->port, NULL), LARGE, 0, NO_DEADLINE);
	struct held *held = await_held(service, 0);

	for (size_t i = 0; i < sizeof(ranges) / sizeof(*ranges); i++) {
		uint8_t *bytes = scratch(ranges[i][1] + 1);
		struct note *take = take_begin(held, ranges[i][0], bytes, ranges[i][1]);

		assert_ok(outcome(take));
		assert_false(pthread_equal(take->thread, pthread_self()));
		assert_true(!memcmp(bytes, call->request + ranges[i][0], ranges[i][1]));
		assert_int_equal(bytes[ranges[i][1]], 0);
	}
}

TEST(a_reply_without_a_callback_is_copied)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct gate *gate;
	struct note *blocker = call_that_blocks(&gate), *call = call_new(0, LARGE);
	uint8_t *reply = pattern_new(LARGE, 4);

	assert_ok(call_start(caller, blocker, NO_DEADLINE) ||
		  call_start(caller, call, NO_DEADLINE));
	await_held(service, 1);
	assert_ok(answer(&service->held[0], 0, NULL, 0));
	eventually(gate->entered);
	assert_ok(answer(&service->held[1], 0, reply, LARGE));
	memset(reply, 0, LARGE);
	open_gate(gate);
	assert_ok(outcome(call));
	assert_true(pattern_holds(call->reply, LARGE, 4, 0));
}

TEST(a_reply_that_does_not_fit_gives_its_size_and_touches_nothing)
{
	static const size_t cases[][2] = {
		{ 11, 10 }, { 1, 0 }, { LARGE, LARGE - 1 }, { LARGE, 9 }
	};
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);

	for (int i = 0; i < 4; i++) {
		struct note *call = call_new(0, cases[i][1]);

		pattern_fill(call->reply, call->capacity, 1, 0);
		assert_ok(call_start(caller, call, NO_DEADLINE));
		assert_int_equal(answer(await_held(service, i), 7, scratch(LARGE), cases[i][0]),
				 EMSGSIZE);
		assert_int_equal(outcome(call), EMSGSIZE);
		assert_true(call->status == 7 && call->size == cases[i][0]);
		assert_true(pattern_holds(call->reply, call->capacity, 1, 0));
	}
}

TEST(a_blocking_call_gives_the_status_and_the_size)
{
	struct caller *caller = caller_new(service_new(NULL)->port, NULL);
	uint8_t *request = pattern_new(LARGE, 1), *reply = scratch(LARGE + 1);
	size_t size;
	int status;

	assert_ok(msk_call(caller->endpoint, IOV(request, LARGE), 1, IOV(reply, LARGE + 1), 1,
			   FAR_OFF_MS, &status, &size));
	assert_true(status == LARGE && size == LARGE && pattern_holds(reply, LARGE, 1, 0));
	assert_ok(msk_call(caller->endpoint, NULL, 0, NULL, 0, NO_DEADLINE, NULL, NULL));
	assert_int_equal(msk_call(caller->endpoint, IOV(request, 9), 1, IOV(reply, 8), 1,
				  NO_DEADLINE, NULL, &size),
			 EMSGSIZE);
	assert_int_equal(size, 9);
	assert_says(msk_last_error(), "may have run: its reply is larger");
}

/* Element N is the source from its byte N on. All but each 64th of a sink's share their memory. */
static struct iovec *huge_payload(uint8_t *source, size_t length)
{
	struct iovec *iov = scratch(MSK_CALL_MAX_IOV * sizeof(*iov));
	uint8_t *shared = scratch(length);

	for (int i = 0; i < MSK_CALL_MAX_IOV; i++)
		iov[i] = (struct iovec){ source		? source + i
					 : i % 64 == 63 ? scratch(length)
							: shared,
					 length };
	return iov;
}

static void assert_huge_payload(const struct iovec *sink)
{
	for (int i = 63; i < MSK_CALL_MAX_IOV; i += 64)
		assert_true(pattern_holds(sink[i].iov_base, sink[i].iov_len, 1, i));
}

/*
 * An emulated machine or card would take many minutes, so there only a full run has the full
 * size.
 */
TEST(a_gibibyte_goes_each_way)
{
	size_t length = (on_verbs() || emulated()) && !getenv("VAHANA_FULL") ? 8 * KIB : MIB;
	struct iovec *source = huge_payload(pattern_new(length + MSK_CALL_MAX_IOV, 1), length);
	struct iovec *taken = huge_payload(NULL, length), *reply = huge_payload(NULL, length);
	struct service *service = service_that_holds(NULL);
	struct note *call = note_new(), *take = note_new(), *sent = note_new();
	struct held *held;

	if (length < MIB)
		print_message("# this run has only 8 MiB\n");
	assert_ok(
		note_expect(call, msk_call_start(caller_new(service->port, NULL)->endpoint, source,
						 MSK_CALL_MAX_IOV, reply, MSK_CALL_MAX_IOV,
						 NO_DEADLINE, note_reply, call, NULL)));
	held = await_held(service, 0);
	assert_int_equal(held->size, length * MSK_CALL_MAX_IOV);
	assert_ok(note_expect(take, msk_request_take(held->request, 0, taken, MSK_CALL_MAX_IOV,
						     note_transfer, take)));
	assert_ok(outcome(take));
	assert_huge_payload(taken);
	assert_ok(note_expect(sent, msk_request_reply(held->request, 0, source, MSK_CALL_MAX_IOV,
						      note_transfer, sent)));
	held->request = NULL;
	assert_ok(outcome(call) || outcome(sent));
	assert_int_equal(call->size, length * MSK_CALL_MAX_IOV);
	assert_huge_payload(reply);
}
