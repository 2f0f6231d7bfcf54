/* SPDX-License-Identifier: MIT */
/* A server opens none of its memory to its clients, and shows none of them another's bytes. */
#include <dlfcn.h>

#include "real.h"

#define SIZE (100 * KIB)

/* The layer registers through these three functions, so this program stands in front of them. */
static atomic_int server_regions, server_access;

static void *watched(const char *name, const msk_trans_t *trans, int access)
{
	if (trans->server) {
		server_regions++;
		server_access |= access;
	}
	return dlsym(RTLD_NEXT, name);
}

#define WATCHED(function) ((typeof(&(function)))watched(#function, trans, access))

struct ibv_mr *msk_reg_mr(msk_trans_t *trans, void *memaddr, size_t size, int access)
{
	return WATCHED(msk_reg_mr)(trans, memaddr, size, access);
}

msk_pool_t *msk_pool_new(msk_trans_t *trans, size_t count, uint32_t size, int access)
{
	return WATCHED(msk_pool_new)(trans, count, size, access);
}

msk_pool_t *msk_pool_new_packed(msk_trans_t *trans, size_t count, uint32_t size, int access)
{
	return WATCHED(msk_pool_new_packed)(trans, count, size, access);
}

TEST(a_server_registers_nothing_with_remote_access)
{
	struct service *service = service_new();

	server_regions = server_access = 0;
	assert_ok(msk_endpoint_register(service->server, scratch(SIZE), SIZE));
	assert_bystander_works(service, SIZE);
	/* They are the messages, the reserve, the bounce buffer and the application's range. */
	assert_true(server_regions >= 4);
	assert_int_equal(server_access, IBV_ACCESS_LOCAL_WRITE);
}

static void assert_rec_equal(struct rec got, struct rec wanted)
{
	uint8_t bytes[RECORD_BYTES];

	put_rec(bytes, wanted);
	assert_memory_equal(got.body - RECORD_BYTES, bytes, sizeof(bytes));
}

/* Every byte of the server's is accounted for, which leaves no room for a key or an address. */
TEST(a_server_moves_large_payloads_without_naming_its_memory)
{
	struct service *service = service_new();
	struct mock *mock = service_admit(service, GOOD_CLIENT);
	struct held *held = service_call(service, mock, call_rec(1, 2 * SIZE, SIZE));
	struct result *taken = take(held, SIZE, SIZE);
	struct rec fetch = { FETCH, on_iwarp_device() ? BY_DATA : BY_GRANTS, 1, 0, SIZE, SIZE };
	struct op *memory = mock_memory(mock, SIZE, 'm');

	assert_rec_equal(mock_expect(mock, FETCH), fetch);
	mock_supply(mock, fetch, memory, SIZE);
	assert_result(taken, 0, NULL);
	assert_true(is_all(taken->memory, SIZE, 'm'));
	reply(held, 0, SIZE, 'r');
	assert_rec_equal(mock_expect(mock, OFFER), (struct rec){ OFFER, 0, 1, 0, SIZE });
	mock_grant(mock, 1, memory, 0, SIZE);
	assert_rec_equal(mock_expect(mock, REPLY), (struct rec){ REPLY, ANSWERED, 1, 0, SIZE });
	mock_expect_nothing(mock);
}

/* The bystander's bytes lie in the shared bounce buffer, around each short piece of the mock's. */
TEST(a_reply_has_no_bytes_of_another_client)
{
	const size_t lengths[] = { 1, 4095, 32 * KIB + 1, 7 }, size = 36 * KIB + 8;
	struct service *service = service_new();
	struct mock *mock = service_admit(service, GOOD_CLIENT);
	struct op *memory = mock_memory(mock, SIZE, 0);
	size_t at = 0;

	reply(service_call(service, mock, call_rec(1, 0, SIZE)), 0, size, 'r');
	mock_expect(mock, OFFER);
	for (size_t i = 0; i < COUNT(lengths); at += lengths[i++]) {
		assert_bystander_works(service, SIZE);
		mock_grant(mock, 1, memory, at, lengths[i]);
		mock_await(mock, mock->released == i + 1);
	}
	mock_expect(mock, REPLY);
	assert_true(is_all(memory->d.data, size, 'r'));
	assert_true(is_all(memory->d.data + size, SIZE - size, 0));
}

TEST(a_read_that_fails_puts_no_bytes_of_another_client_in_a_take)
{
	struct service *service = service_new();
	struct mock *mock = service_admit(service, GOOD_CLIENT);
	struct result *taken;

	skip_on_iwarp("a server does not read there");
	assert_bystander_works(service, SIZE);
	taken = take(service_call(service, mock, call_rec(1, 2 * SIZE, 0)), SIZE, SIZE);
	mock_expect(mock, FETCH);
	mock_grant(mock, 1, mock_memory(mock, 1, 0), 0, SIZE);
	assert_result(taken, ECONNRESET, NULL);
	assert_true(is_all(taken->memory, SIZE, 0));
}
