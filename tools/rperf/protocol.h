/* SPDX-License-Identifier: MIT */
/*
 * What the two ends say to each other, all of it in private data. A control connection carries a
 * test's description; the server answers with the port of a listener made for that test, and ends
 * the test when the control connection closes.
 */
#ifndef RPERF_PROTOCOL_H
#define RPERF_PROTOCOL_H

#include <stdbool.h>
#include <vahana.h>

#define MAX_SIZE (UINT32_C(1) << 30)
#define MAX_DEPTH 16384
#define MAX_CONNECTIONS 50000
#define MAX_WORKERS 256
#define MAX_SPIN_US 1000000

enum operation {
	OP_SEND,
	OP_WRITE,
	OP_READ
};

enum mode {
	MODE_LATENCY, /* each operation awaits an answer */
	MODE_STREAM
};

struct test {
	enum mode mode;
	enum operation op;
	bool verify;
	uint32_t size;
	uint32_t depth; /* operations in flight on each connection */
	uint32_t receives; /* that the server keeps posted for each */
	uint32_t connections;
	uint32_t idle; /* further connections, which come first and carry nothing */
	uint32_t workers;
	int32_t spin_us;
};

/* The server's answer to either kind of connection. */
struct answer {
	int error;
	uint16_t port; /* for the control connection */
	msk_rloc_t memory; /* for the others */
};

void test_offer(msk_trans_t *trans, const struct test *test);
/* False if the peer has sent no valid one. */
bool test_from_peer(msk_trans_t *trans, struct test *test);
/* One with an error refuses the request. */
void answer_offer(msk_trans_t *trans, const struct answer *answer);
bool answer_from_peer(msk_trans_t *trans, struct answer *answer);

/* What both ends ask of their transports. */
msk_trans_attr_t test_attributes(const struct test *test);
/* The client's buffers in use at once, and so the server's for reads and writes. */
uint32_t test_slots(const struct test *test);

/* An empty send ends a run. Its answer, after all that came before it, is one of these bytes. */
enum verdict {
	VERDICT_GOOD,
	VERDICT_CORRUPT
};

#endif /* RPERF_PROTOCOL_H */
