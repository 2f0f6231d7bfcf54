/* SPDX-License-Identifier: MIT */
#include <sys/param.h>

#include "mock.h"

struct mock *mock_new(struct end *end, const void *greeting, size_t size)
{
	struct mock *mock = scratch(sizeof(*mock));

	mock->end = end;
	mock->in = ops_new(end, MOCK_BUFFERS, MESSAGE_BYTES);
	mock->out = ops_new(end, MOCK_BUFFERS, MESSAGE_BYTES + 1);
	if (size >= GREETING_BYTES)
		mock->receives = mock->real_credits = number_at((const uint8_t *)greeting + 6, 2);
	post_all(post_recv, mock->in, MOCK_BUFFERS);
	if (size)
		assert_ok(msk_set_private_data(end->t, greeting, size));
	return mock;
}

void mock_start(struct mock *mock)
{
	size_t size;
	const uint8_t *greeting = msk_get_private_data(mock->end->t, &size);

	assert_true(size >= GREETING_BYTES);
	mock->credits = mock->real_receives = number_at(greeting + 6, 2);
}

void assert_greeting(struct end *end, const void *bytes, size_t size)
{
	size_t got;
	const uint8_t *data = msk_get_private_data(end->t, &got);

	assert_in_range(got, size, on_verbs() ? MSK_MAX_PEER_DATA : size);
	assert_memory_equal(data, bytes, size);
	assert_true(is_all(data + size, got - size, 0));
}

static void count_credits(struct mock *mock, int returned)
{
	if (--mock->real_credits < 0)
		fail_msg("a message has come without a credit");
	if (!mock->real_credits && !returned)
		fail_msg("the last credit has gone on a message that returns none");
	mock->credits += returned;
	assert_true(mock->credits <= mock->real_receives);
	mock->owed++;
}

static void take_message(struct mock *mock, const msk_data_t *message)
{
	const uint8_t *at = message->data + HEADER_BYTES, *end = message->data + message->size;
	struct rec rec;

	assert_true(message->size >= HEADER_BYTES);
	memcpy(mock->header, message->data, HEADER_BYTES);
	count_credits(mock, number_at(mock->header, 2));
	mock->released += number_at(mock->header + 2, 2);
	if (mock->log_read == mock->log_size)
		mock->log_read = mock->log_size = 0;
	assert_true(mock->log_size + MESSAGE_BYTES <= MOCK_LOG_BYTES);
	memcpy(mock->log + mock->log_size, at, end - at);
	mock->log_size += end - at;
	while (at < end)
		assert_true(next_rec(&rec, &at, end));
}

static void take_messages(struct mock *mock)
{
	struct op *op;

	while (op = &mock->in[mock->received % MOCK_BUFFERS],
	       op->ok > (int)(mock->received / MOCK_BUFFERS)) {
		mock->received++;
		take_message(mock, &op->d);
		post_recv(op);
	}
}

/* A post fails only if the real side has ended the connection, which the tests check apart. */
void mock_send_bytes(struct mock *mock, const void *bytes, size_t size)
{
	struct op *op = &mock->out[mock->sent++ % MOCK_BUFFERS];

	eventually(op->posts == op->ok + op->failed);
	memcpy(op->d.data, bytes, size);
	op->d.size = size;
	mock->credits--;
	post_send(op);
}

static void send_message(struct mock *mock, uint8_t *bytes, size_t size, int credits, int released)
{
	put_header(bytes, credits, released);
	mock->owed -= credits;
	mock->real_credits += credits;
	mock_send_bytes(mock, bytes, size);
}

void mock_return(struct mock *mock, int count)
{
	uint8_t bytes[HEADER_BYTES];

	assert_in_range(count, 1, mock->owed);
	assert_true(mock->credits > 0);
	send_message(mock, bytes, sizeof(bytes), count, 0);
}

void mock_poll(struct mock *mock)
{
	take_messages(mock);
	if (!mock->stingy && mock->credits > 0 &&
	    mock->owed >= MIN(mock->receives, MOCK_BUFFERS) / 2)
		mock_return(mock, mock->owed);
}

/* A device may still have a message while all threads rest, so the sends are waited for too. */
static bool is_settled(struct mock *mock)
{
	unsigned int before = mock->received + mock->sent;

	for (int i = 0; i < MOCK_BUFFERS; i++)
		eventually(mock->out[i].posts == mock->out[i].ok + mock->out[i].failed);
	await_rest();
	mock_poll(mock);
	return mock->received + mock->sent == before;
}

void mock_settle(struct mock *mock)
{
	for (int round = 0; !is_settled(mock); round++)
		if (round == 100)
			fail_msg("the messages never stop");
}

struct rec mock_expect(struct mock *mock, int type)
{
	struct rec rec = { .body = mock->log };
	const uint8_t *at;

	mock_await(mock, mock->log_read < mock->log_size);
	at = mock->log + mock->log_read;
	assert_true(next_rec(&rec, &at, mock->log + mock->log_size));
	mock->log_read = at - mock->log;
	assert_int_equal(rec.type, type);
	return rec;
}

void mock_expect_nothing(struct mock *mock)
{
	mock_settle(mock);
	assert_int_equal(mock->log_read, mock->log_size);
	assert_int_equal(state_of(mock->end), MSK_CONNECTED);
}

void mock_await_end(struct mock *mock)
{
	eventually(mock->end->disconnects);
	take_messages(mock);
}

static int returnable(const struct mock *mock)
{
	return mock->stingy ? 0 : mock->owed;
}

void mock_send_all(struct mock *mock, unsigned int released, const struct rec *recs, size_t count)
{
	uint8_t bytes[MESSAGE_BYTES], *at = bytes + HEADER_BYTES;

	for (size_t i = 0; i < count; i++) {
		assert_true(RECORD_BYTES + recs[i].length <= (size_t)(bytes + sizeof(bytes) - at));
		at = put_rec(at, recs[i]);
	}
	mock_await(mock, mock->credits > !returnable(mock));
	send_message(mock, bytes, at - bytes, returnable(mock), released);
}

void mock_send(struct mock *mock, struct rec rec)
{
	mock_send_all(mock, 0, &rec, 1);
}

void mock_release(struct mock *mock, unsigned int grants)
{
	mock_send_all(mock, grants, NULL, 0);
}

static void freeze(struct op *op)
{
	struct mock *mock = op->context;

	if (atomic_exchange(&mock->frozen, true))
		return;
	while (sem_wait(&mock->thaw))
		;
}

static void thaw(void *mock)
{
	sem_post(&((struct mock *)mock)->thaw);
}

/* The buffer is posted, but nothing is on its way, and the next send orders these stores. */
void mock_freeze_at_next(struct mock *mock)
{
	struct op *next;

	mock_settle(mock);
	assert_ok(sem_init(&mock->thaw, 0, 0));
	defer(thaw, mock);
	next = &mock->in[mock->received % MOCK_BUFFERS];
	next->context = mock;
	next->hook = freeze;
}

struct op *mock_memory(struct mock *mock, size_t size, uint8_t value)
{
	struct op *memory = ops_new(mock->end, 1, size);

	memset(memory->d.data, value, size);
	return memory;
}

struct rec grant_of(int id, const struct op *memory, size_t offset, size_t size)
{
	struct place place = { (uintptr_t)memory->d.data + offset, memory->d.mr->rkey, size };

	return grant_rec(id, place, scratch(GRANT_BYTES));
}

void mock_grant(struct mock *mock, int id, const struct op *memory, size_t offset, size_t size)
{
	mock_send(mock, grant_of(id, memory, offset, size));
}

void mock_supply(struct mock *mock, struct rec fetch, const struct op *memory, size_t size)
{
	size_t most = fetch.flag == BY_DATA ? HEAD_BYTES : LARGEST_GRANT;

	for (size_t at = 0; at < size; at += most) {
		size_t length = MIN(most, size - at);

		if (fetch.flag == BY_DATA)
			mock_send(mock, (struct rec){ DATA, 0, fetch.id, length,
						      .body = memory->d.data + at });
		else
			mock_grant(mock, fetch.id, memory, at, length);
	}
}

struct place mock_expect_grant(struct mock *mock)
{
	struct rec grant = mock_expect(mock, GRANT);

	assert_int_equal(grant.length, GRANT_BYTES);
	return place_of(grant);
}

/* The read comes back only once the write has been placed. */
void mock_write(struct mock *mock, struct place place, uint8_t value)
{
	msk_rloc_t rloc = { place.address, place.key, place.length };
	struct op *memory = mock_memory(mock, place.length, value);

	assert_ok(msk_wait_write(mock->end->t, &memory->d, &rloc));
	assert_ok(msk_wait_read(mock->end->t, &memory->d, &rloc));
	assert_true(is_all(memory->d.data, place.length, value));
}
