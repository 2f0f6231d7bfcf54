/* SPDX-License-Identifier: MIT */
/*
 * The iWARP wire format: MPA (RFC 5044 and 6581), DDP (RFC 5041) and RDMAP (RFC 5040 and 7306).
 * Nothing here does I/O or keeps state.
 */
#ifndef VAHANA_TCP_WIRE_H
#define VAHANA_TCP_WIRE_H

#include "bytes.h"
#include "util.h"

/* The start-up frames. */

#define MPA_HEADER_SIZE 20
#define MPA_MAX_DATA 512
#define MPA_MAX_SIZE (MPA_HEADER_SIZE + MPA_MAX_DATA)
#define MPA_DEPTH_UNSET 0x3fff

/* Kinds of ready-to-receive message. */
#define RTR_SEND 0x1
#define RTR_WRITE 0x2
#define RTR_READ 0x4

struct mpa_frame {
	bool reply;
	bool markers;
	bool crc;
	bool reject;
	uint8_t revision;
	bool enhanced; /* the next four are valid */
	bool peer_to_peer;
	uint8_t rtr;
	uint16_t ird;
	uint16_t ord;
	const uint8_t *data;
	size_t size;
};

/* The size of the whole frame that begins with @header, or 0 if it is none that we can take. */
size_t mpa_frame_size(const uint8_t header[MPA_HEADER_SIZE], bool reply);
/* @bytes holds that many. frame.data points into it. */
void mpa_decode(const uint8_t *bytes, struct mpa_frame *frame);
size_t mpa_encode(uint8_t bytes[MPA_MAX_SIZE], const struct mpa_frame *frame);

/* All that follows them: frames (FPDUs) of a length, a header, payload, padding and a CRC. */

#define TAGGED_HEADER_SIZE 16
#define UNTAGGED_HEADER_SIZE 20
/* No frame is shorter than the longer header, so that many bytes can always be waited for. */
#define MAX_HEADER_SIZE UNTAGGED_HEADER_SIZE
#define CRC_SIZE 4
#define MAX_TRAILER_SIZE (3 + CRC_SIZE)
/* The most that we send: within the RFC's 64768 bytes for a segment, and whole cache lines. */
#define MAX_PAYLOAD 64704

enum opcode {
	RDMAP_WRITE,
	RDMAP_READ_REQUEST,
	RDMAP_READ_RESPONSE,
	RDMAP_SEND,
	RDMAP_SEND_INVALIDATE,
	RDMAP_SEND_SOLICITED,
	RDMAP_SEND_SOLICITED_INVALIDATE,
	RDMAP_TERMINATE,
	RDMAP_IMMEDIATE,
	RDMAP_IMMEDIATE_SOLICITED,
	RDMAP_ATOMIC_REQUEST,
	RDMAP_ATOMIC_RESPONSE
};

enum ddp_queue {
	QUEUE_SEND,
	QUEUE_READ,
	QUEUE_TERMINATE,
	QUEUE_ATOMIC_RESPONSE,
	QUEUE_COUNT
};

/* What a Terminate reports: the layer and the type of the error, then its code. */
enum fault {
	FAULT_NONE = -1,
	FAULT_LOCAL = 0x0000,
	FAULT_READ_KEY = 0x0100,
	FAULT_READ_BOUNDS = 0x0101,
	FAULT_ACCESS = 0x0102,
	FAULT_RDMAP_VERSION = 0x0205,
	FAULT_OPCODE = 0x0206,
	FAULT_STREAM = 0x0207,
	FAULT_KEY = 0x1100,
	FAULT_BOUNDS = 0x1101,
	FAULT_TAGGED_VERSION = 0x1104,
	FAULT_QUEUE = 0x1201,
	FAULT_NO_BUFFER = 0x1202,
	FAULT_SEQUENCE = 0x1203,
	FAULT_OFFSET = 0x1204,
	FAULT_TOO_LONG = 0x1205,
	FAULT_UNTAGGED_VERSION = 0x1206,
	FAULT_CRC = 0x2002,
	FAULT_READ_DEPTH = 0x2006,
	FAULT_NO_RTR = 0x2007
};

struct segment {
	uint8_t opcode;
	bool last;
	uint32_t size; /* of the payload */
	union {
		uint32_t stag; /* tagged */
		uint32_t msn; /* untagged */
	};
	uint64_t offset; /* in the region, or in the message */
};

#define READ_REQUEST_SIZE 28

struct read_request {
	uint32_t sink_stag;
	uint64_t sink_offset;
	uint32_t size;
	uint32_t source_stag;
	uint64_t source_offset;
};

/* Verbs' 32 bits come first. */
#define IMMEDIATE_SIZE 8
#define ATOMIC_REQUEST_SIZE 52
/* The request's id, and the earlier value. */
#define ATOMIC_RESPONSE_SIZE 12

struct atomic_request {
	bool swap; /* if it compares equal; otherwise add */
	uint32_t id;
	uint32_t stag;
	uint64_t offset;
	uint64_t value, mask;
	uint64_t compare, compare_mask;
};

#define MAX_TERMINATE_SIZE (4 + MAX_HEADER_SIZE + READ_REQUEST_SIZE)
/* The longest payload that is the protocol's own. */
#define MAX_CONTROL_SIZE ATOMIC_REQUEST_SIZE
_Static_assert(MAX_TERMINATE_SIZE <= MAX_CONTROL_SIZE, "a Terminate must fit");

static inline bool is_tagged(uint8_t opcode)
{
	return opcode == RDMAP_WRITE || opcode == RDMAP_READ_RESPONSE;
}

static inline enum ddp_queue queue_of(uint8_t opcode)
{
	if (opcode == RDMAP_READ_REQUEST || opcode == RDMAP_ATOMIC_REQUEST)
		return QUEUE_READ;
	if (opcode == RDMAP_ATOMIC_RESPONSE)
		return QUEUE_ATOMIC_RESPONSE;
	return opcode == RDMAP_TERMINATE ? QUEUE_TERMINATE : QUEUE_SEND;
}

static inline size_t header_size(uint8_t opcode)
{
	return is_tagged(opcode) ? TAGGED_HEADER_SIZE : UNTAGGED_HEADER_SIZE;
}

/* Both headers are whole words, so the payload alone decides. */
static inline size_t padding_size(uint32_t payload)
{
	return -payload & 3;
}

enum fault segment_decode(const uint8_t header[MAX_HEADER_SIZE], struct segment *seg);
/* Writes header_size() bytes. */
void segment_encode(uint8_t *header, const struct segment *seg);
/* A whole frame with a short payload. Returns its size. */
size_t frame_encode(uint8_t *frame, const struct segment *seg, const void *payload, bool crc);

void read_request_decode(const uint8_t bytes[READ_REQUEST_SIZE], struct read_request *read);
void read_request_encode(uint8_t bytes[READ_REQUEST_SIZE], const struct read_request *read);

/* False for an unknown operation. */
bool atomic_request_decode(const uint8_t bytes[ATOMIC_REQUEST_SIZE], struct atomic_request *atomic);
void atomic_request_encode(uint8_t bytes[ATOMIC_REQUEST_SIZE], const struct atomic_request *atomic);
/* What it makes of @word. */
uint64_t atomic_result(const struct atomic_request *atomic, uint64_t word);

/* The payload of a Terminate. @header and @read, those of the frame at fault, may be NULL. */
size_t terminate_encode(uint8_t bytes[MAX_TERMINATE_SIZE], enum fault fault, const uint8_t *header,
			const uint8_t *read);
enum fault terminate_decode(const uint8_t *bytes, size_t size);
/* What a peer at fault has sent, as a noun phrase. */
const char *fault_text(enum fault fault);

/* Start from 0, and pass each result on. On the wire it is little-endian, unlike all else. */
uint32_t crc32c(uint32_t crc, const void *bytes, size_t size);
uint32_t crc32c_portable(uint32_t crc, const void *bytes, size_t size);

static inline void put_crc(uint8_t *bytes, uint32_t crc)
{
	crc = htole32(crc);
	memcpy(bytes, &crc, sizeof(crc));
}

#endif
