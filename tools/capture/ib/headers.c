/* SPDX-License-Identifier: MIT */
/* Decoding the base transport header (BTH), and the headers that its opcode calls for. */
#include "headers.h"

#define BTH_SIZE 12
#define DETH_SIZE 8
#define RETH_SIZE 16
#define ICRC_SIZE 4
#define MAD_HEADER_SIZE 24
#define CM_QUEUE_PAIR 1
#define CM_CLASS 0x07

/* An opcode's upper three bits are the service, and the rest the operation. */
enum service {
	SERVICE_RC,
	SERVICE_UC,
	SERVICE_UD = 3,
	SERVICE_CONGESTION
};

#define OPERATIONS 32
#define LAST_UC_OPERATION 0x0b
#define ONLY (IB_FIRST | IB_LAST)

static const uint16_t traits[OPERATIONS] = {
	[0x00] = IB_SEND | IB_FIRST,
	[0x01] = IB_SEND,
	[0x02] = IB_SEND | IB_LAST,
	[0x03] = IB_SEND | IB_LAST | IB_IMMEDIATE,
	[0x04] = IB_SEND | ONLY,
	[0x05] = IB_SEND | ONLY | IB_IMMEDIATE,
	[0x06] = IB_WRITE | IB_FIRST,
	[0x07] = IB_WRITE,
	[0x08] = IB_WRITE | IB_LAST,
	[0x09] = IB_WRITE | IB_LAST | IB_IMMEDIATE,
	[0x0a] = IB_WRITE | ONLY,
	[0x0b] = IB_WRITE | ONLY | IB_IMMEDIATE,
	[0x0c] = IB_READ | ONLY,
	[0x0d] = IB_READ_RESPONSE | IB_FIRST | IB_SYNDROME,
	[0x0e] = IB_READ_RESPONSE,
	[0x0f] = IB_READ_RESPONSE | IB_LAST | IB_SYNDROME,
	[0x10] = IB_READ_RESPONSE | ONLY | IB_SYNDROME,
	[0x11] = IB_ACK | IB_SYNDROME,
	[0x12] = IB_ACK | IB_SYNDROME,
	[0x13] = IB_ATOMIC | ONLY,
	[0x14] = IB_ATOMIC | ONLY,
	[0x16] = IB_SEND | IB_LAST | IB_INVALIDATE,
	[0x17] = IB_SEND | ONLY | IB_INVALIDATE,
	/* A flush and an atomic write take one PSN each, and cannot be replayed, like an atomic. */
	[0x1c] = IB_ATOMIC | ONLY,
	[0x1d] = IB_ATOMIC | ONLY,
};

/* Take a header off the payload. If the file lacks it, the result is a header of zeros. */
static const uint8_t *take_header(struct ib_packet *ib, uint32_t size)
{
	static const uint8_t zeros[RETH_SIZE];
	struct span header = span_take(&ib->payload, size);

	ib->lacks_headers |= header.stored < size;
	return header.stored < size ? zeros : header.data;
}

static void decode_extensions(struct ib_packet *ib)
{
	if (ib->traits & IB_FIRST && ib->traits & (IB_WRITE | IB_READ | IB_ATOMIC)) {
		const uint8_t *reth = take_header(ib, RETH_SIZE);

		ib->address = get_be64(reth);
		ib->key = get_be32(reth + 8);
		ib->length = get_be32(reth + 12);
	}
	if (ib->traits & IB_SYNDROME)
		ib->syndrome = take_header(ib, 4)[0];
	if (ib->traits & (IB_IMMEDIATE | IB_INVALIDATE))
		ib->immediate = get_be32(take_header(ib, 4));
}

static enum skip decode_datagram(struct ib_packet *ib)
{
	const uint8_t *mad;

	if (ib->queue_pair > CM_QUEUE_PAIR)
		return SKIP_DATAGRAM;
	span_take(&ib->payload, DETH_SIZE);
	mad = span_pull(&ib->payload, MAD_HEADER_SIZE);
	if (!mad || (mad[1] == CM_CLASS && ib->payload.stored < CM_SIZE))
		return SKIP_HEADERS;
	if (ib->queue_pair != CM_QUEUE_PAIR || mad[1] != CM_CLASS)
		return SKIP_MANAGEMENT;
	ib->cm = get_be16(mad + 16);
	return ib->cm >= CM_REQ && ib->cm <= CM_DREP ? SKIP_NONE : SKIP_MANAGEMENT;
}

enum skip ib_decode(struct ib_packet *ib, struct span bytes)
{
	const uint8_t *bth = span_pull(&bytes, BTH_SIZE);
	uint32_t tail = bth ? ICRC_SIZE + (bth[1] >> 4 & 3) : 0, operation, service;

	if (!bth || bytes.size < tail)
		return SKIP_HEADERS;
	service = bth[0] / OPERATIONS;
	operation = bth[0] % OPERATIONS;
	*ib = (struct ib_packet){ .reliable = service == SERVICE_RC,
				  .queue_pair = get_be24(bth + 5),
				  .psn = get_be24(bth + 9),
				  .payload = span_take(&bytes, bytes.size - tail) };
	if (service == SERVICE_UD)
		return decode_datagram(ib);
	if (service == SERVICE_CONGESTION)
		return SKIP_MANAGEMENT;
	if (service == SERVICE_RC || (service == SERVICE_UC && operation <= LAST_UC_OPERATION))
		ib->traits = traits[operation];
	decode_extensions(ib);
	return ib->traits ? SKIP_NONE : SKIP_OPCODE;
}
