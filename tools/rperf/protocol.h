/* SPDX-License-Identifier: MIT */
/*
 * How the client and the server agree on a test, all of it in private data. The client opens a
 * control connection with the test's description. The server answers with the port of a listener
 * made for that test, to which the client opens its data connections. The server ends the test when
 * the control connection closes. In a test of calls, that listener is a server of calls.
 */
#ifndef RPERF_PROTOCOL_H
#define RPERF_PROTOCOL_H

#include <stdbool.h>
#include <vahana.h>

#define MAX_SIZE (UINT32_C(1) << 30)
#define MAX_DEPTH 16384
#define MAX_CALL_DEPTH 1024 /* no server of calls lets a client have more unanswered */
#define MAX_CONNECTIONS 50000
#define MAX_WORKERS 256
#define MAX_SPIN_US 1000000

enum operation {
	OP_SEND,
	OP_WRITE,
	OP_READ,
	OP_ECHO, /* only the client knows it: the server sees a latency test of sends */
	OP_CALL, /* the payload goes in the request, and comes back in the reply */
	OP_CALL_REQUEST,
	OP_CALL_REPLY
};

enum mode {
	MODE_LATENCY, /* each operation waits for a reply, and is timed */
	MODE_STREAM
};

struct test {
	enum mode mode;
	enum operation op;
	bool verify;
	uint32_t size;
	uint32_t depth; /* operations in flight on each connection */
	uint32_t receives; /* receives that the server keeps posted on each connection */
	uint32_t connections;
	uint32_t idle; /* additional connections, which are opened first and carry nothing */
	uint32_t workers;
	int32_t spin_us;
	bool registered; /* both ends register the payloads of calls */
};

static inline bool is_call(enum operation op)
{
	return op >= OP_CALL;
}

/* Tell whether a bare operation waits for a response, so that each takes two posts. */
static inline bool test_awaits_responses(const struct test *test)
{
	return test->mode == MODE_LATENCY || test->op == OP_ECHO;
}

/* The server's answer to a connection request, on a control or a data connection. */
struct answer {
	int error;
	uint16_t port; /* on the control connection: the port of the test's listener */
	msk_rloc_t memory; /* on a data connection: the target for reads and writes */
	bool serves_calls; /* on the control connection: the listener is a server of calls */
};

/* Set @test as the private data of the client's connection request. */
void test_to_peer(msk_trans_t *trans, const struct test *test);
/* Decode the client's private data. Returns false if it is not a valid test. */
bool test_from_peer(msk_trans_t *trans, struct test *test);
/*
 * Set @answer as the child's private data. If answer->error is set, this also refuses the
 * connection request.
 */
void answer_to_peer(msk_trans_t *trans, const struct answer *answer);
/* Decode the server's private data. Returns false if it is not an answer. */
bool answer_from_peer(msk_trans_t *trans, struct answer *answer);

/* Return the attributes that both ends give the transports of the data connections. */
msk_trans_attr_t test_attributes(const struct test *test);
/*
 * Return how many operations can have a buffer in use at once on one connection. The server needs
 * as many buffers for reads and writes.
 */
uint32_t test_slots(const struct test *test);

/*
 * The client ends a run with an empty send. The server has then seen all that came before, and
 * replies with one of these values in a single byte.
 */
enum verdict {
	VERDICT_GOOD,
	VERDICT_CORRUPT
};

/*
 * A call has no header, so that its payload is all that is measured. Under --verify, the status of
 * a payload that goes one way is the seed of its pattern, or -1 if it has arrived corrupt.
 */
static inline uint32_t test_request_size(const struct test *test)
{
	return test->op == OP_CALL_REPLY ? 0 : test->size;
}

static inline uint32_t test_reply_size(const struct test *test)
{
	return test->op == OP_CALL_REQUEST ? 0 : test->size;
}

/*
 * A call whose request has another size than the test's is a query. Its status is the connection's
 * enum msk_path, or a negative errno value if the server cannot register its memory.
 */
static inline uint32_t test_query_size(const struct test *test)
{
	return !test_request_size(test);
}

#endif /* RPERF_PROTOCOL_H */
