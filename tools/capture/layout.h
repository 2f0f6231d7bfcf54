/* SPDX-License-Identifier: MIT */
/*
 * What the files of rmitm and rdump add to plain TCP. docs/capture.md describes the whole layout.
 */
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
/*
 * A connection with iWARP's framing has this instead, and its private data in the stream. A reader
 * that does not know it finds plain iWARP.
 */
#define TRAILER_MAGIC_IWARP "VHNI"
#define TRAILER_VERSION 1
/* This flag says that the conversation began in an earlier file, or before the recording. */
#define TRAILER_CONTINUED 0x01

/*
 * Each handshake's initial sequence number is this much above the last, because Wireshark uses that
 * number to tell two connections between the same ports apart.
 */
#define SEQ_STEP 0x01000193

/*
 * A hole is a gap in the sequence, and then a segment of this size whose record has no payload. A
 * reader must queue that segment behind the gap, and so notices the hole even if only empty
 * messages follow, or nothing.
 */
#define HOLE_MARK_SIZE 1
/* A gap is no larger than this, since a reader ignores numbers that are too far ahead. */
#define HOLE_MAX_GAP (1 << 20)

#define CAPTURE_MAX_PRIVATE_DATA 512

#endif /* CAPTURE_LAYOUT_H */
