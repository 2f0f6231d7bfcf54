/* SPDX-License-Identifier: MIT */
/* One record of a capture, decoded down to its TCP or UDP payload. */
#ifndef CAPTURE_PACKET_H
#define CAPTURE_PACKET_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* @size bytes that were on the wire, of which the file has the first @stored. */
struct span {
	const uint8_t *data;
	uint32_t stored, size;
};

struct packet {
	struct in6_addr from, to; /* an IPv4 address is v4-mapped */
	uint16_t from_port, to_port;
	uint8_t protocol;
	uint8_t flags;
	uint32_t seq, ack;
	bool mooshika; /* the packet has the headers that mooshika's rmitm invents */
	struct span payload;
	struct span trailer; /* what follows the IP packet */
	double time;
};

bool packet_link_known(int link_type);

/* Decode @record into @packet. Returns false unless it is TCP or UDP with valid headers. */
bool packet_decode(struct packet *packet, int link_type, struct span record);

/* Remove up to @size bytes from the front of @span, and return them. */
struct span span_take(struct span *span, uint32_t size);

static inline uint32_t get_be16(const uint8_t *at)
{
	return (uint32_t)at[0] << 8 | at[1];
}

static inline uint32_t get_be24(const uint8_t *at)
{
	return get_be16(at) << 8 | at[2];
}

static inline uint32_t get_be32(const uint8_t *at)
{
	return get_be24(at) << 8 | at[3];
}

#endif /* CAPTURE_PACKET_H */
