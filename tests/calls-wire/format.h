/* SPDX-License-Identifier: MIT */
/*
 * The format of docs/calls-protocol.md, written from that document. It shares nothing with src/,
 * so that a mistake there cannot cancel itself out.
 */
#ifndef VAHANA_TEST_CALLS_FORMAT_H
#define VAHANA_TEST_CALLS_FORMAT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A record is written like a row of the document's table, and its empty fields are left out. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define GREETING_BYTES 12
#define MESSAGE_BYTES 4372
#define HEADER_BYTES 4
#define RECORD_BYTES 16
#define GRANT_BYTES 16
#define HEAD_BYTES 4352
#define MOST_GRANTS 16
#define LARGEST_GRANT (1U << 20)
#define LARGEST_PAYLOAD (1U << 30)

enum {
	CALL = 1,
	CANCEL,
	GRANT,
	DATA,
	REPLY,
	FETCH,
	OFFER,
	GO_AWAY
};
enum {
	ANSWERED,
	UNSEEN,
	TOO_LARGE,
	FAILED
};
enum {
	BY_GRANTS,
	BY_DATA
};

struct hello {
	uint8_t version, refusal;
	uint16_t receives, window;
	const char *sentence; /* may be NULL */
};

struct rec {
	uint8_t type, flag;
	uint16_t id;
	uint32_t length, size, argument;
	const uint8_t *body; /* NULL stands for zeros */
};

struct place {
	uint64_t address;
	uint32_t key, length;
};

static inline uint8_t *put_number(uint8_t *to, uint64_t value, int bytes)
{
	while (bytes--)
		*to++ = value >> 8 * bytes;
	return to;
}

static inline uint64_t number_at(const uint8_t *from, int bytes)
{
	uint64_t value = 0;

	while (bytes--)
		value = value << 8 | *from++;
	return value;
}

static inline size_t put_hello(uint8_t *to, struct hello hello)
{
	size_t length = strlen(hello.sentence ?: "");

	to = put_number(to, 'V' << 24 | 'C' << 16 | 'A' << 8 | 'L', 4);
	*to++ = hello.version;
	*to++ = hello.refusal;
	to = put_number(to, hello.receives, 2);
	to = put_number(to, hello.window, 2);
	memcpy(put_number(to, length, 2), hello.sentence ?: "", length);
	return GREETING_BYTES + length;
}

static inline void put_header(uint8_t *to, unsigned int credits, unsigned int released)
{
	put_number(put_number(to, credits, 2), released, 2);
}

static inline uint8_t *put_rec(uint8_t *to, struct rec rec)
{
	*to++ = rec.type;
	*to++ = rec.flag;
	to = put_number(to, rec.id, 2);
	to = put_number(to, rec.length, 4);
	to = put_number(to, rec.size, 4);
	to = put_number(to, rec.argument, 4);
	if (rec.body)
		memcpy(to, rec.body, rec.length);
	else
		memset(to, 0, rec.length);
	return to + rec.length;
}

/* Read the record at *@at, and move past it. Returns false if no whole one lies before @end. */
static inline bool next_rec(struct rec *rec, const uint8_t **at, const uint8_t *end)
{
	const uint8_t *from = *at;

	if (end - from < RECORD_BYTES ||
	    number_at(from + 4, 4) > (size_t)(end - from) - RECORD_BYTES)
		return false;
	*rec = (struct rec){ from[0],
			     from[1],
			     number_at(from + 2, 2),
			     number_at(from + 4, 4),
			     number_at(from + 8, 4),
			     number_at(from + 12, 4),
			     from + RECORD_BYTES };
	*at = rec->body + rec->length;
	return true;
}

static inline struct rec call_rec(uint16_t id, uint32_t size, uint32_t capacity)
{
	return (struct rec){ CALL, 0, id, size < HEAD_BYTES ? size : HEAD_BYTES, size, capacity };
}

static inline struct rec grant_rec(uint16_t id, struct place place, uint8_t body[GRANT_BYTES])
{
	put_number(put_number(put_number(body, place.address, 8), place.key, 4), place.length, 4);
	return (struct rec){ GRANT, 0, id, GRANT_BYTES, .body = body };
}

static inline struct place place_of(struct rec grant)
{
	return (struct place){ number_at(grant.body, 8), number_at(grant.body + 8, 4),
			       number_at(grant.body + 12, 4) };
}

static inline bool is_all(const void *bytes, size_t size, uint8_t value)
{
	const uint8_t *first = bytes;

	return !size || (*first == value && !memcmp(first, first + 1, size - 1));
}

#endif
