/* SPDX-License-Identifier: MIT */
/* Headers for the synthetic TCP and UDP packets in which messages are recorded. */
#ifndef CAPTURE_FORGE_H
#define CAPTURE_FORGE_H

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>

#define FORGE_MAX_HEADERS 72
/* The largest payload of a segment. With its headers, it still fits IP's 16-bit length. */
#define FORGE_MAX_PAYLOAD 65000
#define FORGE_WINDOW 65535
#define FORGE_WINDOW_SCALE 14

/* An address and port. An IPv4 address is v4-mapped; a packet is IPv4 if both of its ends are. */
struct endpoint {
	struct in6_addr address;
	uint16_t port; /* in network order */
};

struct tcp_segment {
	const struct endpoint *from, *to;
	uint32_t seq, ack;
	uint8_t flags; /* TH_SYN, TH_ACK and so on */
	const uint8_t *payload;
	uint32_t size;
	uint32_t stored; /* the checksum takes the bytes behind so many for zeros */
};

struct endpoint endpoint_of(const struct sockaddr *address);

/* These two write a packet's headers, checksums included, to @out, and return their size. */
size_t forge_tcp(uint8_t *out, const struct tcp_segment *segment);
size_t forge_empty_udp(uint8_t *out, const struct endpoint *from, const struct endpoint *to);

#endif /* CAPTURE_FORGE_H */
