/* SPDX-License-Identifier: MIT */
/* The wire format of the protocol that rcat(1) specifies. These functions do no I/O. */
#ifndef RCAT_WIRE_H
#define RCAT_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HELLO_SIZE 16
#define HEADER_SIZE 16

/* What one side announces about itself, in the connection's private data. */
struct hello {
	/* The side sent no hello, so it speaks mooshika's protocol, which has no headers. */
	bool legacy;
	bool sends;
	bool receives;
	bool probe; /* the client only wants to know whether the server is listening */
	uint32_t block_size; /* the most data that the side accepts in one message */
	uint32_t window; /* the most unacknowledged blocks that the side accepts */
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
	uint64_t position; /* the number of bytes of the stream before this message */
	const uint8_t *data;
	uint32_t size;
};

void hello_encode(uint8_t *out, const struct hello *hello);

/* Decode the peer's private data. Returns NULL, or a phrase that says what is wrong with it. */
const char *hello_decode(struct hello *hello, const uint8_t *in, size_t size);

/*
 * Return the number of blocks that one ACK acknowledges. Since that is more than half the window,
 * only one ACK can be in flight, and one spare receive is enough for it.
 */
static inline uint32_t hello_ack_interval(const struct hello *receiver)
{
	return receiver->window / 2 + 1;
}

void header_encode(uint8_t *out, enum message_type type, uint64_t position);
struct message message_decode(const uint8_t *in, uint32_t size);

/* Return whether a whole message is the legacy protocol's ACK, a single NUL byte. */
static inline bool is_legacy_ack(const uint8_t *bytes, size_t size)
{
	return size == 1 && bytes[0] == 0;
}

#endif /* RCAT_WIRE_H */
