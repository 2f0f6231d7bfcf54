/* SPDX-License-Identifier: MIT */
/*
 * InfiniBand's transport headers, which RoCE has too.
 *
 * Request and response have InfiniBand's meaning here: a request packet is part of a Send, write,
 * read or atomic, and a response packet acknowledges or answers it. PSN is the packet sequence
 * number, which counts the packets of each side's requests and of the responses to its reads.
 */
#ifndef CAPTURE_IB_HEADERS_H
#define CAPTURE_IB_HEADERS_H

#include "capture/findings.h"
#include "capture/span.h"

#define PSN_MASK 0xffffffU
#define MIN_MTU 256
#define MAX_MTU 4096

/* What an opcode says about its packet. */
enum ib_trait {
	IB_SEND = 1 << 0,
	IB_WRITE = 1 << 1,
	IB_READ = 1 << 2,
	IB_ATOMIC = 1 << 3,
	IB_READ_RESPONSE = 1 << 4,
	IB_ACK = 1 << 5,
	IB_FIRST = 1 << 6,
	IB_LAST = 1 << 7,
	IB_IMMEDIATE = 1 << 8,
	IB_INVALIDATE = 1 << 9,
	IB_SYNDROME = 1 << 10, /* it has the header of an acknowledgement */
	IB_RESPONSE = IB_READ_RESPONSE | IB_ACK
};

/* The connection manager's (CM) messages that matter here. */
enum cm_type {
	CM_NONE,
	CM_REQ = 0x10,
	CM_REJ = 0x12,
	CM_REP = 0x13,
	CM_RTU = 0x14,
	CM_DREQ = 0x15,
	CM_DREP = 0x16
};

#define CM_SIZE 232

struct ib_packet {
	unsigned int traits;
	bool reliable;
	uint32_t queue_pair, psn; /* the queue pair is the receiver's */
	bool lacks_headers; /* the snapshot ends before the next five members */
	uint64_t address;
	uint32_t key, length, immediate;
	uint8_t syndrome;
	struct span payload;
	enum cm_type cm; /* if not CM_NONE, the payload is such a message, and is whole */
};

/* Decode @bytes, which run from the base transport header to the ICRC. Returns why that failed. */
enum skip ib_decode(struct ib_packet *ib, struct span bytes);

/* Return the sender's own queue pair, which a CM_REQ or a CM_REP announces. */
static inline uint32_t cm_queue_pair(const struct ib_packet *ib)
{
	return get_be24(ib->payload.data + (ib->cm == CM_REQ ? 32 : 12));
}

/* Return how far PSN @a is ahead of @b, allowing for wrap-around. */
static inline int32_t psn_ahead(uint32_t a, uint32_t b)
{
	return (int32_t)((a - b) << 8) / 256;
}

#endif /* CAPTURE_IB_HEADERS_H */
