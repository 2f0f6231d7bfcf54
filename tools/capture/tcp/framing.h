/* SPDX-License-Identifier: MIT */
/* Cutting the two directions of a TCP stream into messages, once their bytes are in order. */
#ifndef CAPTURE_FRAMING_H
#define CAPTURE_FRAMING_H

#include "capture/flow/held.h"
#include "capture/ninep.h"
#include "iwarp.h"

struct framed_end {
	/* It is known where a message begins: from the SYN, or because a header has been found. */
	bool aligned;
	bool pushes; /* it has set PSH before */
	uint32_t records; /* how many it has been given, since any restart */
	uint32_t last_size, largest_size; /* of its segments */
	uint32_t next; /* the sequence number after its latest byte */
	uint64_t number; /* of the latest record so far */
	double time;
	struct assembly message;
	/* For 9P: the size field so far, and the bytes left of the message behind it. */
	uint8_t size_field[NINEP_SIZE_FIELD];
	uint32_t have, left;
};

struct framer {
	struct framed_end ends[2];
	/*
	 * What has come while the protocol is unknown, its size, and how often the speaker changed.
	 */
	struct list opening;
	uint32_t opening_size, turns;
	struct iwarp iwarp;
};

void framer_init(struct framer *framer);
/* Take the next @piece of the stream. */
void framer_feed(struct flow *flow, struct framer *framer, const struct piece *piece);
/* Settle the protocol by what has come so far. Returns false if no bytes were waiting for that. */
bool framer_flush(struct flow *flow, struct framer *framer);
/*
 * Drop what @end has given so far, and take what follows a gap of @missing bytes as if the capture
 * began there. Returns false, and drops nothing, if that would lose a whole message.
 */
bool framer_restart(struct flow *flow, struct framer *framer, int end, uint32_t missing);
/* The stream has no more bytes, and no hole. Complete its last messages, or record the cut. */
void framer_finish(struct flow *flow, struct framer *framer);
void framer_discard(struct flow *flow, struct framer *framer);

/* detect.c */
/*
 * Return the protocol of the stream, by its opening, whose latest piece is @piece. Unless the
 * answer is @final, it may be KIND_UNDECIDED.
 */
enum kind detect_kind(const struct flow *flow, const struct framer *framer,
		      const struct piece *piece, bool final);
/* Settle the roles of a flow that has no SYN in the file, given its first piece. */
void detect_roles(struct flow *flow, const struct piece *first);
/*
 * Remove from @bytes all that comes before the first header of a message. Returns false if they
 * have none.
 */
bool detect_header(enum kind kind, struct span *bytes);

#endif /* CAPTURE_FRAMING_H */
