/* SPDX-License-Identifier: MIT */
/* What rmitm's files add to plain TCP. docs/capture.md describes the whole layout. */
#ifndef CAPTURE_LAYOUT_H
#define CAPTURE_LAYOUT_H

#include <stdint.h>

enum side {
	SIDE_CLIENT,
	SIDE_SERVER,
	SIDES
};

/*
 * This trailer follows the IP packet, where dissectors do not look, in the SYN and in the SYN-ACK
 * or RST that answers it. The sender's private data follows the trailer.
 */
struct capture_trailer {
	char magic[4];
	uint8_t version;
	uint8_t flags;
	uint8_t size[2]; /* of the private data, big-endian */
};

#define TRAILER_MAGIC "VHNA"
#define TRAILER_VERSION 1
/* This flag says that the conversation began in an earlier file. */
#define TRAILER_CONTINUED 0x01

/*
 * Each handshake's initial sequence number is this much above the last, because Wireshark uses that
 * number to tell two connections between the same ports apart.
 */
#define SEQ_STEP 0x01000193

#define CAPTURE_MAX_PRIVATE_DATA 512

#endif /* CAPTURE_LAYOUT_H */
