/* SPDX-License-Identifier: MIT */
/* Registered memory, and the limit on locked memory. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "rig.h"

#define SIZE (4 * MIB)
#define NOBODY 65534

/*
 * Return how many reads the server needs for a request, or writes for a reply. A copy has at most
 * 256 KiB, so a payload that moves in pieces of 1 MiB has not been copied on either side. The
 * request that stays keeps the connection's counters at hand.
 */
static uint64_t operations_for(bool client_registers, bool server_registers, bool reply)
{
	struct service *service = service_that_holds(NULL);
	struct caller *caller = caller_new(service->port, NULL);
	struct note *call = call_new(reply ? 0 : SIZE, reply ? SIZE : 0), *moved;
	uint8_t *bytes = pattern_new(SIZE, 5), *theirs = reply ? call->reply : call->request;
	struct msk_stats stats;

	if (client_registers)
		assert_ok(msk_endpoint_register(caller->endpoint, theirs, SIZE));
	call_begin(caller, 0, 0, NO_DEADLINE);
	assert_ok(call_start(caller, call, NO_DEADLINE));
	await_held(service, 1);
	if (server_registers)
		assert_ok(msk_endpoint_register(service->endpoint, bytes, SIZE));
	if (reply) {
		moved = note_new();
		assert_ok(note_expect(moved, msk_request_reply(service->held[1].request, 0,
							       IOV(bytes, SIZE), 1, note_transfer,
							       moved)));
		service->held[1].request = NULL;
		assert_ok(outcome(call));
	} else {
		moved = take_begin(&service->held[1], 0, bytes, SIZE);
	}
	assert_ok(outcome(moved));
	assert_true(!memcmp(bytes, theirs, SIZE));
	await_rest();
	stats = stats_of(&service->held[0]);
	assert_int_equal(msk_endpoint_unregister(service->endpoint, bytes),
			 server_registers ? 0 : ENOENT);
	return stats.tx_pkt;
}

/* Each piece may also cost a message that releases it, and two more begin and end the transfer. */
#define IN_PLACE (2 * SIZE / MIB + 2)

TEST(a_reply_moves_between_registered_memories_with_no_copy)
{
	assert_true(operations_for(true, true, true) <= IN_PLACE);
	assert_true(operations_for(true, false, true) > IN_PLACE);
	assert_true(operations_for(false, true, true) > IN_PLACE);
}

TEST(a_request_moves_between_registered_memories_with_no_copy)
{
	uint64_t operations = operations_for(true, true, false);

	/* There it comes in messages, since a read would open the server's memory. */
	if (!on_iwarp_device())
		assert_true(operations <= IN_PLACE);
	assert_true(operations_for(true, false, false) > IN_PLACE);
	assert_true(operations_for(false, true, false) > IN_PLACE);
}

TEST(a_payload_may_lie_partly_in_registered_memory)
{
	struct caller *caller = caller_new(service_new(NULL)->port, NULL);
	struct note *call = call_new(2 * MIB, 2 * MIB);

	assert_ok(msk_endpoint_register(caller->endpoint, call->request + 300001, 500000));
	assert_ok(msk_endpoint_register(caller->endpoint, call->request + 800001, 3));
	assert_ok(msk_endpoint_register(caller->endpoint, call->reply, 70001));
	assert_ok(msk_endpoint_register(caller->endpoint, call->reply + MIB, MIB));
	assert_ok(call_start(caller, call, NO_DEADLINE));
	assert_echoed(call);
}

static void unmap(void *bytes)
{
	munmap(bytes, MIB);
}

TEST(read_only_memory_can_be_registered_and_sent)
{
	uint8_t *bytes =
		mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct note *call = call_new(MIB, MIB);
	struct caller *caller;

	defer(unmap, bytes);
	call->request = memcpy(bytes, call->request, MIB);
	assert_ok(mprotect(bytes, MIB, PROT_READ));
	caller = caller_new(service_new(NULL)->port, NULL);
	assert_echoes(caller, 1);
	assert_ok(msk_endpoint_register(caller->endpoint, bytes, MIB));
	assert_ok(call_start(caller, call, NO_DEADLINE));
	assert_echoed(call);
}

TEST(ranges_may_not_overlap_and_go_by_their_start)
{
	msk_endpoint_t *server = service_new(NULL)->endpoint;
	uint8_t *bytes = scratch(300);

	assert_ok(msk_endpoint_register(server, bytes + 100, 100));
	assert_int_equal(msk_endpoint_register(server, bytes, 101), EEXIST);
	assert_int_equal(msk_endpoint_register(server, bytes + 199, 2), EEXIST);
	assert_int_equal(msk_endpoint_register(server, bytes, 300), EEXIST);
	assert_says(msk_last_error(), "overlap");
	assert_ok(msk_endpoint_register(server, bytes, 100));
	assert_ok(msk_endpoint_register(server, bytes + 200, 100));
	assert_int_equal(msk_endpoint_unregister(server, bytes + 101), ENOENT);
	assert_ok(msk_endpoint_unregister(server, bytes + 100));
	assert_int_equal(msk_endpoint_unregister(server, bytes + 100), ENOENT);
	assert_int_equal(msk_endpoint_register(server, NULL, 1), EINVAL);
	assert_int_equal(msk_endpoint_register(server, bytes + 100, 0), EINVAL);
	assert_int_equal(msk_endpoint_register(server, bytes + 100, SIZE_MAX), EINVAL);
}

/* Both ends are in this process, so the limit has to do for a server and all of its clients. */
ROLE(call_within_the_usual_limit, argument)
{
	const struct rlimit limit = { 8 * MIB, 8 * MIB };
	struct caller *callers[8];
	struct service *service;
	struct note *calls[8];

	alarm(120);
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
	if (!geteuid())
		assert_ok(setgid(NOBODY) || setuid(NOBODY));
	service = service_new(NULL);
	for (int i = 0; i < 8; i++) {
		size_t size = i ? MIB : 12 * MIB;

		callers[i] = caller_new(service->port, NULL);
		calls[i] = call_begin(callers[i], size, size, NO_DEADLINE);
	}
	for (int i = 0; i < 8; i++)
		assert_echoed(calls[i]);
	if (!on_model_card()) {
		assert_int_equal(
			msk_endpoint_register(callers[0]->endpoint, calls[0]->reply, 12 * MIB),
			on_verbs() ? ENOMEM : 0);
		assert_true(!on_verbs() || strstr(msk_last_error(), "ulimit -l"));
	}
	assert_echoes(caller_new(service->port, NULL), LARGE);
	return ledger_close(NULL);
}

TEST(large_payloads_fit_a_memlock_limit_of_8_mib)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_max < 8 * MIB)
		skip_because("the hard limit is below 8 MiB");
	assert_ok(reap(spawn("call_within_the_usual_limit", "")));
}
