/* SPDX-License-Identifier: MIT */
/* The headers of packets that never were on any wire. */
#ifndef CAPTURE_FORGE_H
#define CAPTURE_FORGE_H

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>

#define FORGE_MAX_HEADERS 72
/* With the headers, within what an IP length can say. */
#define FORGE_MAX_PAYLOAD 65000
#define FORGE_WINDOW 65535
#define FORGE_WINDOW_SCALE 14

/* An IPv4 address is v4-mapped. A packet is IPv4 if both of its ends are. */
struct endpoint {
	struct in6_addr address;
	uint16_t port; /* in network order */
};

struct segment {
	const struct endpoint *from, *to;
	uint32_t seq, ack;
	uint8_t flags; /* TH_ */
	const uint8_t *payload;
	uint32_t size;
};

struct endpoint endpoint_of(const struct sockaddr *address);

/* Each writes the headers, checksums included, and returns their size. */
size_t forge_tcp(uint8_t *out, const struct segment *segment);
size_t forge_empty_udp(uint8_t *out, const struct endpoint *from, const struct endpoint *to);

#endif /* CAPTURE_FORGE_H */
