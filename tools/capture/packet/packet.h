/* SPDX-License-Identifier: MIT */
/* A record of a capture, unwrapped down to a TCP segment or an InfiniBand packet. */
#ifndef CAPTURE_PACKET_H
#define CAPTURE_PACKET_H

#include "capture/findings.h"
#include "capture/span.h"

enum transport {
	TRANSPORT_NONE,
	TRANSPORT_TCP,
	TRANSPORT_MOOSHIKA, /* TCP, in the headers that mooshika's rmitm invents */
	TRANSPORT_EMPTY_UDP, /* which is how rmitm records an empty message */
	/* For these two, the payload runs from the base transport header to the end of the ICRC. */
	TRANSPORT_ROCE,
	TRANSPORT_INFINIBAND
};

struct packet {
	enum transport transport;
	/*
	 * The innermost addresses. An IPv4 address is v4-mapped, and an InfiniBand LID is in the
	 * last two bytes.
	 */
	struct in6_addr from, to;
	uint16_t from_port, to_port;
	uint8_t flags;
	uint32_t seq, ack;
	struct span payload;
	struct span trailer; /* what follows the IP packet */

	double time;
	bool fills_snapshot;
	uint64_t number; /* of its record, from 1 */
	unsigned int file; /* which file of a set it is in */
	uint32_t records; /* how many records it was made from: several if it was fragmented */
};

struct fragments;

bool packet_link_known(uint32_t link_type);

/*
 * Decode @bytes into @packet, whose last group of members the caller has set. Returns why it is of
 * no use, or SKIP_NONE. For a fragment that waits in @fragments for the rest of its datagram, the
 * result is SKIP_NONE and the transport TRANSPORT_NONE.
 */
enum skip packet_decode(struct packet *packet, uint32_t link_type, struct span bytes,
			struct fragments *fragments);

static inline struct in6_addr address_of_ipv4(const uint8_t *at)
{
	return (struct in6_addr){ .s6_addr = { [10] = 0xff, 0xff, at[0], at[1], at[2], at[3] } };
}

#endif /* CAPTURE_PACKET_H */
