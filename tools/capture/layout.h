/* SPDX-License-Identifier: MIT */
/* What rmitm's files have beyond plain TCP. docs/capture.md gives the whole layout. */
#ifndef CAPTURE_LAYOUT_H
#define CAPTURE_LAYOUT_H

#include <stdint.h>

enum side {
	SIDE_CLIENT,
	SIDE_SERVER,
	SIDES
};

/*
 * The SYN, and the SYN-ACK or the RST that refuses, have this behind the end of the IP packet,
 * where dissectors do not look. The sender's private data follows it.
 */
struct capture_trailer {
	char magic[4];
	uint8_t version;
	uint8_t flags;
	uint8_t size[2]; /* of the private data, big-endian */
};

#define TRAILER_MAGIC "VHNA"
#define TRAILER_VERSION 1
/* The conversation began in an earlier file. */
#define TRAILER_CONTINUED 0x01

#define CAPTURE_MAX_PRIVATE_DATA 512

#endif /* CAPTURE_LAYOUT_H */
