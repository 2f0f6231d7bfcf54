/* SPDX-License-Identifier: MIT */
/* The bytes of the protocol, which rcat(1) specifies. No I/O happens here. */
#ifndef RCAT_WIRE_H
#define RCAT_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HELLO_SIZE 16
#define HEADER_SIZE 16

/* What one side says of itself in the connection's private data. */
struct hello {
	bool old; /* it said nothing: mooshika's protocol, without headers */
	bool sends;
	bool receives;
	uint32_t block_size; /* the most data that it takes in a message */
	uint32_t window; /* the most blocks that it takes unacknowledged */
};

enum message_type {
	MESSAGE_INVALID,
	MESSAGE_DATA,
	MESSAGE_END,
	MESSAGE_ACK,
	MESSAGE_DONE
};

struct message {
	enum message_type type;
	uint64_t position; /* bytes of the stream that came before */
	const uint8_t *data;
	uint32_t size;
};

void hello_encode(uint8_t *out, const struct hello *hello);

/* Returns NULL, or what is wrong with the peer. */
const char *hello_decode(struct hello *hello, const uint8_t *in, size_t size);

/*
 * The number of blocks that one ACK stands for. As it is over half the window, only one ACK can be
 * on its way, and one spare receive is enough.
 */
static inline uint32_t hello_ack_interval(const struct hello *receiver)
{
	return receiver->window / 2 + 1;
}

void header_encode(uint8_t *out, enum message_type type, uint64_t position);
struct message message_decode(const uint8_t *in, uint32_t size);

/* Whether these bytes, as a whole message, are the old protocol's answer. */
static inline bool is_old_answer(const uint8_t *bytes, size_t size)
{
	return size == 1 && bytes[0] == 0;
}

#endif /* RCAT_WIRE_H */
