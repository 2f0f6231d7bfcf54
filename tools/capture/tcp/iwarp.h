/* SPDX-License-Identifier: MIT */
/* Finding the operations in the two directions of an iWARP stream. */
#ifndef CAPTURE_IWARP_H
#define CAPTURE_IWARP_H

#include "capture/flow/assembly.h"
#include "iwarp/codec.h"

#define MARKER_SIZE 4
#define MARKER_DISTANCE 512

/* What the bytes that come next in a direction are. */
enum iwarp_part {
	PART_GREETING, /* the header of the MPA start-up frame */
	PART_PRIVATE_DATA,
	PART_HEADER, /* an FPDU's length and DDP header */
	PART_PAYLOAD,
	PART_TRAILER /* its padding and CRC */
};

enum markers {
	MARKERS_UNKNOWN, /* until the first FPDU */
	MARKERS_OFF,
	MARKERS_ON
};

/* A read request that awaits its response. */
struct pending_read {
	struct pending_read *next;
	struct read_request request;
	double time;
};

struct iwarp_end {
	enum iwarp_part part;
	uint8_t header[MAX_HEADER_SIZE];
	uint32_t have; /* how much of the header, or of the control message, has been gathered */
	uint32_t left; /* of the private data, the payload or the trailer */
	struct segment segment;
	uint8_t control[MAX_CONTROL_SIZE]; /* the payload of a frame that is the protocol's own */
	struct assembly *target; /* where the payload goes, if it is data */
	enum markers markers;
	uint32_t position; /* modulo the distance between markers */
	/* In a capture that began late, a first marker may still come within this many bytes. */
	uint32_t unsure;
	bool mid_stream; /* no Send has been seen from its start yet */
	bool framed; /* it has sent an FPDU */
	/* A tagged and an untagged message may interleave, so each needs its own assembly. */
	struct assembly send, write, read;
	struct pending_read *reads, *last_read;
	unsigned int read_count;
};

struct iwarp {
	struct iwarp_end ends[2];
	bool send_rtr; /* the client may open with an empty Send, which is not a message */
};

/* Return whether @bytes, however few, match the start of an MPA start-up frame. */
bool iwarp_may_greet(struct span bytes);
/*
 * Tell whether @bytes begin with FPDUs. With @certain they must prove that the stream is iWARP;
 * without it, they need only be fit for one.
 */
bool iwarp_has_frames(struct span bytes, bool certain);

/* Have the next bytes of @end taken as the start of an FPDU, since the capture began late. */
void iwarp_join(struct iwarp *iwarp, int end);
void iwarp_feed(struct flow *flow, struct iwarp *iwarp, int end, struct span bytes, double time);
/* rdump has begun a new file, which repeats the start-up frames and the unanswered requests. */
void iwarp_resume(struct flow *flow, struct iwarp *iwarp);
void iwarp_finish(struct flow *flow, struct iwarp *iwarp);
void iwarp_discard(struct iwarp *iwarp);

/*
 * markers.c: return whether @bytes, which begin with a frame, make sense only with markers. If so,
 * *@first is the offset of the first.
 */
bool find_markers(struct span bytes, uint32_t *first);

/* rdmap.c: what the frames mean. iwarp.c calls these for each frame, around its payload. */
void rdmap_begin_frame(struct flow *flow, struct iwarp *iwarp, int end);
void rdmap_end_frame(struct flow *flow, struct iwarp *iwarp, int end, double time);
/* Forget the oldest read that @e waits for. */
void rdmap_drop_read(struct iwarp_end *e);

#endif /* CAPTURE_IWARP_H */
