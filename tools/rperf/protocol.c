/* SPDX-License-Identifier: MIT */
/* Encoding and decoding of the private data that sets up a test, and the sizes of its queues. */
#include "protocol.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

/*
 * Each message starts with this word, "rpf" and a version. TEST_WORDS or ANSWER_WORDS more follow.
 * All are 32 bits wide and big-endian. The last of them is about calls. A peer that knows no calls
 * ignores that word and does not send it, and it then counts as 0.
 */
#define MAGIC 0x72706601
#define TEST_WORDS 11
#define ANSWER_WORDS 7
#define DEFAULT_QUEUE 50

/*
 * A test's last word is a call's operation, with these flags. The words before it describe a valid
 * test of sends, so that a server which knows no calls answers, and the client can tell it from a
 * port that is closed.
 */
#define CALL_REGISTERED 0x100
#define CALL_EMPTY 0x200

static void to_peer(msk_trans_t *trans, const uint32_t *words, size_t count, bool refuse)
{
	uint32_t wire[1 + TEST_WORDS] = { htonl(MAGIC) };

	for (size_t i = 0; i < count; i++)
		wire[1 + i] = htonl(words[i]);
	(refuse ? msk_reject : msk_set_private_data)(trans, wire, (1 + count) * sizeof(*wire));
}

static bool from_peer(msk_trans_t *trans, uint32_t *words, size_t count)
{
	uint32_t wire[1 + TEST_WORDS] = { 0 };
	size_t size;
	const void *data = msk_get_private_data(trans, &size);

	if (size < count * sizeof(*wire))
		return false;
	memcpy(wire, data, MIN(size, (1 + count) * sizeof(*wire)));
	for (size_t i = 0; i < count; i++)
		words[i] = ntohl(wire[1 + i]);
	return ntohl(wire[0]) == MAGIC;
}

static uint32_t encode_calls(const struct test *t)
{
	if (!is_call(t->op))
		return 0;
	return t->op | (t->registered ? CALL_REGISTERED : 0) | (t->size ? 0 : CALL_EMPTY);
}

static bool decode_calls(struct test *t, uint32_t word)
{
	uint32_t op = word & ~(CALL_REGISTERED | CALL_EMPTY);

	if (!word)
		return true;
	t->op = op;
	t->registered = word & CALL_REGISTERED;
	if (word & CALL_EMPTY)
		t->size = 0;
	return op >= OP_CALL && op <= OP_CALL_REPLY && t->depth <= MAX_CALL_DEPTH;
}

void test_to_peer(msk_trans_t *trans, const struct test *t)
{
	uint32_t mode = t->op == OP_ECHO ? MODE_LATENCY : t->mode;
	uint32_t op = t->op > OP_READ ? OP_SEND : t->op;
	uint32_t size = MAX(t->size, 1), calls = encode_calls(t);
	const uint32_t words[TEST_WORDS] = { mode,	 op,	      t->verify,      size,
					     t->depth,	 t->receives, t->connections, t->idle,
					     t->workers, t->spin_us,  calls };

	to_peer(trans, words, TEST_WORDS, false);
}

static bool within(uint32_t value, uint32_t most)
{
	return value >= 1 && value <= most;
}

bool test_from_peer(msk_trans_t *trans, struct test *t)
{
	uint32_t w[TEST_WORDS];

	if (!from_peer(trans, w, TEST_WORDS))
		return false;
	*t = (struct test){ w[0], w[1], w[2], w[3],	     w[4], w[5],
			    w[6], w[7], w[8], (int32_t)w[9], false };
	return w[0] <= MODE_STREAM && w[1] <= OP_READ && within(t->size, MAX_SIZE) &&
	       within(t->depth, MAX_DEPTH) && within(t->receives, 2 * MAX_DEPTH + 2) &&
	       within(t->connections, MAX_CONNECTIONS) && t->idle <= MAX_CONNECTIONS &&
	       within(t->workers, MAX_WORKERS) && t->spin_us >= -1 && t->spin_us <= MAX_SPIN_US &&
	       decode_calls(t, w[10]);
}

void answer_to_peer(msk_trans_t *trans, const struct answer *a)
{
	const msk_rloc_t *m = &a->memory;
	const uint32_t words[ANSWER_WORDS] = { a->error, a->port, m->raddr >> 32, m->raddr,
					       m->rkey,	 m->size, a->serves_calls };

	to_peer(trans, words, ANSWER_WORDS, a->error);
}

bool answer_from_peer(msk_trans_t *trans, struct answer *a)
{
	uint32_t w[ANSWER_WORDS];

	if (!from_peer(trans, w, ANSWER_WORDS))
		return false;
	*a = (struct answer){
		(int)(w[0] & 0xff), w[1], { (uint64_t)w[2] << 32 | w[3], w[4], w[5] }, w[6]
	};
	return true;
}

/*
 * A latency test needs a send queue of twice its depth, because a reply may arrive, and cause the
 * next post, before the send that it answers has completed. The layer of calls queues for itself,
 * and takes the receive queue's depth as the number of calls that may be in flight.
 */
msk_trans_attr_t test_attributes(const struct test *t)
{
	uint32_t twice = MAX(2 * t->depth, DEFAULT_QUEUE);
	uint32_t bare = test_awaits_responses(t) ? twice : t->depth;

	return (msk_trans_attr_t){
		.sq_depth = (int)(is_call(t->op) ? DEFAULT_QUEUE : bare),
		.rq_depth = (int)MAX(MAX(t->receives, t->depth), DEFAULT_QUEUE),
		.worker_count = (int)t->workers,
	};
}

/*
 * Two slots beyond the depth can be in use: one that a posting thread has filled while it waits for
 * room in the send queue, and one whose callback is still running.
 */
uint32_t test_slots(const struct test *t)
{
	return t->depth + 2;
}
