/* SPDX-License-Identifier: MIT */
/* The messages of the protocol, which docs/calls-protocol.md specifies. All is big-endian. */
#ifndef VAHANA_CALLS_WIRE_H
#define VAHANA_CALLS_WIRE_H

#include <vahana-calls.h>

#include "base/bytes.h"
#include "base/util.h"

#define MESSAGE_HEADER 4
#define RECORD_HEADER 16
#define MESSAGE_SIZE (MESSAGE_HEADER + RECORD_HEADER + MSK_CALL_INLINE)

/* The most grants that a client may have out, and the most bytes in one. */
#define MAX_GRANTS 16
#define MAX_GRANT_SIZE (1U << 20)

enum record_type {
	/* From a client. */
	RECORD_CALL = 1,
	RECORD_CANCEL = 2,
	RECORD_GRANT = 3,
	RECORD_DATA = 4,
	/* From a server. */
	RECORD_REPLY = 5,
	RECORD_FETCH = 6,
	RECORD_OFFER = 7,
	RECORD_GOAWAY = 8
};

/* The flag of a RECORD_REPLY. */
enum outcome {
	OUTCOME_ANSWERED,
	OUTCOME_REFUSED, /* the handler has not seen the request */
	OUTCOME_TOO_LARGE,
	OUTCOME_FAILED
};

/* The flag of a RECORD_FETCH. */
enum fetch_mode {
	FETCH_BY_GRANTS,
	FETCH_BY_DATA
};

struct record {
	uint8_t type;
	uint8_t flag;
	uint16_t id;
	uint32_t length; /* of the body */
	uint32_t size; /* of the payload, or of the range that is fetched */
	union {
		uint32_t capacity; /* in a call: the most bytes of reply */
		uint32_t offset; /* in a fetch */
		uint32_t status; /* in a reply */
	};
	const uint8_t *body; /* of a record that has been received */
};

static inline void record_encode(const struct record *record, uint8_t bytes[RECORD_HEADER])
{
	bytes[0] = record->type;
	bytes[1] = record->flag;
	put16(bytes + 2, record->id);
	put32(bytes + 4, record->length);
	put32(bytes + 8, record->size);
	put32(bytes + 12, record->status);
}

/* Decode the record at *@at, and move past it. Returns false if it does not end by @end. */
static inline bool record_decode(struct record *record, const uint8_t **at, const uint8_t *end)
{
	const uint8_t *bytes = *at;

	if (end - bytes < RECORD_HEADER)
		return false;
	record->type = bytes[0];
	record->flag = bytes[1];
	record->id = get16(bytes + 2);
	record->length = get32(bytes + 4);
	record->size = get32(bytes + 8);
	record->status = get32(bytes + 12);
	record->body = bytes + RECORD_HEADER;
	if (record->length > (size_t)(end - record->body))
		return false;
	*at = record->body + record->length;
	return true;
}

#endif
