/* SPDX-License-Identifier: MIT */
/*
 * A scripted peer, on the plain transport. The test's own thread drives it, so it does nothing
 * between these calls. It holds each message of the real side to the rules on credits.
 */
#ifndef VAHANA_TEST_CALLS_MOCK_H
#define VAHANA_TEST_CALLS_MOCK_H

#include "contract/harness.h"
#include "format.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define MOCK_RECEIVES 16
/* It posts more receives than it announces, so that a message too many arrives and is noticed. */
#define MOCK_BUFFERS 24
#define MOCK_LOG_BYTES (256 * KIB)
#define BLAME "the peer has broken the protocol of calls: "

struct mock {
	struct end *end;
	msk_trans_t *served; /* for a client that service_admit() has made, the server's end */
	struct op *in, *out;
	unsigned int received, sent; /* messages */

	bool stingy; /* it returns no credits */
	int receives; /* that it has announced */
	int credits, owed;
	int real_receives, real_credits;

	unsigned int released; /* all the grants that the real side has released */
	uint8_t header[HEADER_BYTES]; /* of the latest message */
	size_t log_read, log_size;
	uint8_t log[MOCK_LOG_BYTES]; /* the records that have come */

	atomic_bool frozen;
	sem_t thaw;
};

/* Post the receives on @end, which is ready to finalize, and set its private data. */
struct mock *mock_new(struct end *end, const void *greeting, size_t size);
/* The connection is established, so read the real side's greeting. */
void mock_start(struct mock *mock);
/* The real side's private data must be these bytes, and then at most padding. */
void assert_greeting(struct end *end, const void *bytes, size_t size);

/* Take in what has arrived, and return credits if they are due. */
void mock_poll(struct mock *mock);
/* Do that until nothing more comes. */
void mock_settle(struct mock *mock);
#define mock_await(mock, condition) eventually((mock_poll(mock), (condition)))
/* The next record must be of @type. Its body is valid until the next call on the mock. */
struct rec mock_expect(struct mock *mock, int type);
void mock_expect_nothing(struct mock *mock);
void mock_await_end(struct mock *mock);

/* Send any bytes as a message. This spends a credit, but does not wait for one. */
void mock_send_bytes(struct mock *mock, const void *bytes, size_t size);
/* Wait for a credit, and send one message. */
void mock_send_all(struct mock *mock, unsigned int released, const struct rec *recs, size_t count);
void mock_send(struct mock *mock, struct rec rec);
void mock_release(struct mock *mock, unsigned int grants);
/* Return @count credits, even if the mock is stingy. */
void mock_return(struct mock *mock, int count);
/* Block the mock's worker after the next message, until the test ends. */
void mock_freeze_at_next(struct mock *mock);

/* As a client: registered memory that is filled with @value, and ways to cover a transfer. */
struct op *mock_memory(struct mock *mock, size_t size, uint8_t value);
struct rec grant_of(int id, const struct op *memory, size_t offset, size_t size);
void mock_grant(struct mock *mock, int id, const struct op *memory, size_t offset, size_t size);
/* Cover @size bytes of @fetch with the start of @memory, in the way that it asks for. */
void mock_supply(struct mock *mock, struct rec fetch, const struct op *memory, size_t size);

/* As a server: wait for a grant, and fill one with @value. */
struct place mock_expect_grant(struct mock *mock);
void mock_write(struct mock *mock, struct place place, uint8_t value);

#endif
