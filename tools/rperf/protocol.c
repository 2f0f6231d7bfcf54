/* SPDX-License-Identifier: MIT */
#include "protocol.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

/* "rpf" and a version. Each message is this and so many more big-endian words. */
#define MAGIC 0x72706601
#define TEST_WORDS 10
#define ANSWER_WORDS 6
#define DEFAULT_QUEUE 50

static void offer(msk_trans_t *trans, const uint32_t *words, size_t count, bool refuse)
{
	uint32_t wire[1 + TEST_WORDS] = { htonl(MAGIC) };

	for (size_t i = 0; i < count; i++)
		wire[1 + i] = htonl(words[i]);
	(refuse ? msk_reject : msk_set_private_data)(trans, wire, (1 + count) * sizeof(*wire));
}

static bool from_peer(msk_trans_t *trans, uint32_t *words, size_t count)
{
	uint32_t wire[1 + TEST_WORDS];
	size_t size;
	const void *data = msk_get_private_data(trans, &size);

	if (size < (1 + count) * sizeof(*wire))
		return false;
	memcpy(wire, data, (1 + count) * sizeof(*wire));
	for (size_t i = 0; i < count; i++)
		words[i] = ntohl(wire[1 + i]);
	return ntohl(wire[0]) == MAGIC;
}

void test_offer(msk_trans_t *trans, const struct test *t)
{
	const uint32_t words[TEST_WORDS] = { t->mode,	 t->op,	      t->verify,      t->size,
					     t->depth,	 t->receives, t->connections, t->idle,
					     t->workers, t->spin_us };

	offer(trans, words, TEST_WORDS, false);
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
	*t = (struct test){ w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], (int32_t)w[9] };
	return w[0] <= MODE_STREAM && w[1] <= OP_READ && within(t->size, MAX_SIZE) &&
	       within(t->depth, MAX_DEPTH) && within(t->receives, 2 * MAX_DEPTH + 2) &&
	       within(t->connections, MAX_CONNECTIONS) && t->idle <= MAX_CONNECTIONS &&
	       within(t->workers, MAX_WORKERS) && t->spin_us >= -1 && t->spin_us <= MAX_SPIN_US;
}

void answer_offer(msk_trans_t *trans, const struct answer *a)
{
	const msk_rloc_t *m = &a->memory;
	const uint32_t words[ANSWER_WORDS] = { a->error, a->port, m->raddr >> 32,
					       m->raddr, m->rkey, m->size };

	offer(trans, words, ANSWER_WORDS, a->error);
}

bool answer_from_peer(msk_trans_t *trans, struct answer *a)
{
	uint32_t w[ANSWER_WORDS];

	if (!from_peer(trans, w, ANSWER_WORDS))
		return false;
	*a = (struct answer){ (int)(w[0] & 0xff),
			      w[1],
			      { (uint64_t)w[2] << 32 | w[3], w[4], w[5] } };
	return true;
}

/* An answer may come before its question has completed, so a latency test needs twice the room. */
msk_trans_attr_t test_attributes(const struct test *t)
{
	uint32_t twice = MAX(2 * t->depth, DEFAULT_QUEUE);

	return (msk_trans_attr_t){
		.sq_depth = (int)(t->mode == MODE_LATENCY ? twice : t->depth),
		.rq_depth = (int)MAX(MAX(t->receives, t->depth), DEFAULT_QUEUE),
		.worker_count = (int)t->workers,
	};
}

/* A thread fills one more while it waits for room, and one more may be in its callback. */
uint32_t test_slots(const struct test *t)
{
	return t->depth + 2;
}
