/* SPDX-License-Identifier: MIT */
/*
 * The iWARP wire format: MPA (RFC 5044 and 6581), DDP (RFC 5041) and RDMAP (RFC 5040 and 7306).
 * Nothing here does I/O or keeps state. The "parse" functions report what any peer has sent, as the
 * reader of captures needs; the others also refuse what the software provider does not serve.
 */
#ifndef VAHANA_IWARP_CODEC_H
#define VAHANA_IWARP_CODEC_H

#include <stdbool.h>

#include "base/bytes.h"

/* A connection begins with one MPA start-up frame each way: a request and a reply. */

#define MPA_KEY_SIZE 16
#define MPA_HEADER_SIZE 20
#define MPA_ENHANCED_SIZE 4
#define MPA_TICKET_SIZE 80
#define MPA_MAX_DATA 512
#define MPA_MAX_SIZE (MPA_HEADER_SIZE + MPA_MAX_DATA)
#define MPA_DEPTH_UNSET 0x3fff

/* In peer-to-peer mode the client opens with an empty ready-to-receive message of one kind. */
#define RTR_SEND 0x1
#define RTR_WRITE 0x2
#define RTR_READ 0x4

struct mpa_frame {
	bool reply;
	bool markers;
	bool crc;
	bool reject;
	bool extended; /* Vahana's own: the sender takes frames of any size, whatever the MSS */
	bool shortcut; /* and with that: it offers, or in a reply grants, shared memory */
	uint8_t revision;
	bool enhanced; /* the private data begins with a block that holds the next four members */
	bool peer_to_peer;
	uint8_t rtr;
	uint16_t ird; /* how many reads the sender serves at once */
	uint16_t ord; /* how many reads the sender issues at once */
	const uint8_t *ticket; /* it follows that block, in a reply with shortcut */
	const uint8_t *data;
	size_t size;
};

/* Return whether @bytes, however few, agree with the start of a request or a reply. */
bool mpa_key_matches(const uint8_t *bytes, size_t size);
/* Fill in @frame from its header alone. frame.size still includes any block and ticket. */
void mpa_parse_header(const uint8_t header[MPA_HEADER_SIZE], struct mpa_frame *frame);
void mpa_parse_enhanced(const uint8_t block[MPA_ENHANCED_SIZE], struct mpa_frame *frame);
/* Return the size of the whole frame that begins with @header, or 0 if that is not acceptable. */
size_t mpa_frame_size(const uint8_t header[MPA_HEADER_SIZE], bool reply);
/* Decode a whole frame that mpa_frame_size() has accepted. frame.data points into @bytes. */
void mpa_decode(const uint8_t *bytes, struct mpa_frame *frame);
size_t mpa_encode(uint8_t bytes[MPA_MAX_SIZE], const struct mpa_frame *frame);

/* The rest of the stream is frames (FPDUs): a length, a header, payload, padding and a CRC. */

/* A frame begins with a length, which counts neither itself nor the padding and the CRC. */
#define LENGTH_SIZE 2
#define DDP_LAST 0x40
#define DDP_VERSION 0x01
#define RDMAP_VERSION 0x40
#define TAGGED_HEADER_SIZE 16
#define UNTAGGED_HEADER_SIZE 20
/* No whole frame is shorter than this, so a reader can always wait for this many bytes. */
#define MAX_HEADER_SIZE UNTAGGED_HEADER_SIZE
#define CRC_SIZE 4
#define MAX_TRAILER_SIZE (3 + CRC_SIZE)
/* The largest payload sent is whole cache lines, within the RFC's 64768 bytes for a segment. */
#define MAX_PAYLOAD 64704
/* The largest frame that a length field can describe. */
#define MAX_FRAME_SIZE (2 + UINT16_MAX + MAX_TRAILER_SIZE)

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

/* A Terminate reports one of these: a digit each for the layer and the error type, then a code. */
enum fault {
	FAULT_NONE = -1,
	FAULT_LOCAL = 0x0000,
	FAULT_READ_KEY = 0x0100,
	FAULT_READ_BOUNDS = 0x0101,
	FAULT_ACCESS = 0x0102,
	FAULT_INVALIDATE = 0x0109,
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

/* The DDP and RDMAP header of one frame. */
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

/* Immediate data has eight bytes on the wire. The four that verbs knows of come first. */
#define IMMEDIATE_SIZE 8
#define ATOMIC_REQUEST_SIZE 52
/* An atomic response holds the request's id and the word's earlier value. */
#define ATOMIC_RESPONSE_SIZE 12

struct atomic_request {
	bool swap; /* compare-and-swap, rather than fetch-and-add */
	uint32_t id;
	uint32_t stag;
	uint64_t offset;
	uint64_t value, mask;
	uint64_t compare, compare_mask;
};

#define MAX_TERMINATE_SIZE (4 + MAX_HEADER_SIZE + READ_REQUEST_SIZE)
/* A control message carries the protocol's own data, not the application's. This is the longest. */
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

static inline bool is_send(uint8_t opcode)
{
	return opcode >= RDMAP_SEND && opcode <= RDMAP_SEND_SOLICITED_INVALIDATE;
}

static inline size_t header_size(uint8_t opcode)
{
	return is_tagged(opcode) ? TAGGED_HEADER_SIZE : UNTAGGED_HEADER_SIZE;
}

/* Frames are padded to whole words. Both headers are whole words, so the payload alone decides. */
static inline size_t padding_size(uint32_t payload)
{
	return -payload & 3;
}

/* Return the size on the wire, up to the end of the CRC, of the frame that begins with @header. */
size_t frame_size(const uint8_t header[MAX_HEADER_SIZE]);
bool frame_is_tagged(const uint8_t header[TAGGED_HEADER_SIZE]);

static inline size_t frame_header_size(const uint8_t header[TAGGED_HEADER_SIZE])
{
	return frame_is_tagged(header) ? TAGGED_HEADER_SIZE : UNTAGGED_HEADER_SIZE;
}

/* Return the size of the largest frame that may be sent in TCP segments of @mss bytes. */
uint32_t frame_size_for_mss(uint32_t mss);
/* Return whether the whole frame at @frame ends with the CRC of its bytes. */
bool frame_crc_matches(const uint8_t *frame);
/* Returns false if the frame is of another DDP version, or is shorter than its own header. */
bool segment_parse(const uint8_t header[MAX_HEADER_SIZE], struct segment *seg);
enum fault segment_decode(const uint8_t header[MAX_HEADER_SIZE], struct segment *seg);
/* Write header_size() bytes. */
void segment_encode(uint8_t *header, const struct segment *seg);
/* Write a whole frame, with a copy of its payload, and return its size. */
size_t frame_encode(uint8_t *frame, const struct segment *seg, const void *payload, bool crc);

/* These two are the short forms of the above for the commonest frame: a whole Send. */
#define SEND_CONTROL ((DDP_VERSION | DDP_LAST) << 8 | RDMAP_VERSION | RDMAP_SEND)

static inline void send_header_encode(uint8_t *header, uint32_t size, uint32_t msn)
{
	put64(header, (uint64_t)((UNTAGGED_HEADER_SIZE - LENGTH_SIZE + size) << 16 | SEND_CONTROL)
			      << 32);
	put64(header + 8, (uint64_t)QUEUE_SEND << 32 | msn);
	put32(header + 16, 0);
}

/* Return the payload's size, or for any other frame more than can be. Each byte is read once. */
static inline uint32_t send_header_size(const uint8_t *header, uint32_t msn)
{
	uint32_t first = get32(header);

	/* The compiler might otherwise load the length again after it has been checked. */
	__asm__("" : "+r"(first));
	if ((uint16_t)first != SEND_CONTROL ||
	    get64(header + 8) != ((uint64_t)QUEUE_SEND << 32 | msn) || get32(header + 16))
		return UINT32_MAX;
	return (first >> 16) - (UNTAGGED_HEADER_SIZE - LENGTH_SIZE);
}

void read_request_decode(const uint8_t bytes[READ_REQUEST_SIZE], struct read_request *read);
void read_request_encode(uint8_t bytes[READ_REQUEST_SIZE], const struct read_request *read);

/* Returns false for an unknown operation. */
bool atomic_request_decode(const uint8_t bytes[ATOMIC_REQUEST_SIZE], struct atomic_request *atomic);
void atomic_request_encode(uint8_t bytes[ATOMIC_REQUEST_SIZE], const struct atomic_request *atomic);
/* Return the value that @atomic stores in place of @word. */
uint64_t atomic_result(const struct atomic_request *atomic, uint64_t word);

/* Write a Terminate's payload. It quotes @header and @read, of the bad frame, unless NULL. */
size_t terminate_encode(uint8_t bytes[MAX_TERMINATE_SIZE], enum fault fault, const uint8_t *header,
			const uint8_t *read);
enum fault terminate_decode(const uint8_t *bytes, size_t size);
/* Return whether a Terminate's payload quotes the header of a frame, and parse that into @seg. */
bool terminate_quotes(const uint8_t *bytes, size_t size, struct segment *seg);
/* Return a noun phrase that completes "the peer sent ...". */
const char *fault_text(enum fault fault);

/* Start with a @crc of 0, and pass each result to the next call. */
uint32_t crc32c(uint32_t crc, const void *bytes, size_t size);
uint32_t crc32c_portable(uint32_t crc, const void *bytes, size_t size);

/* The CRC is the one field that is little-endian on the wire. */
static inline void put_crc(uint8_t *bytes, uint32_t crc)
{
	crc = htole32(crc);
	memcpy(bytes, &crc, sizeof(crc));
}

#endif
