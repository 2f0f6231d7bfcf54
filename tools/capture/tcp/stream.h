/* SPDX-License-Identifier: MIT */
/*
 * TCP reassembly. Each direction's bytes are passed on once and in order, and never before the
 * bytes of the other direction that their segment acknowledges.
 */
#ifndef CAPTURE_STREAM_H
#define CAPTURE_STREAM_H

#include "framing.h"

/* A sequence number that is further ahead than this is taken not to belong to the connection. */
#define PLAUSIBLE_WINDOW (1 << 26)

struct stream_end {
	bool started, finished;
	bool from_syn; /* the file has its very start */
	bool pushed; /* a segment with PSH has been passed on */
	bool fin_seen; /* though perhaps not reached */
	uint32_t first, next;
	/*
	 * How far this end is known to have sent, by its own packets and by its peer's ACKs. If
	 * either is ahead of next, the file may have a hole.
	 */
	uint32_t sent, acknowledged;
	bool has_ack; /* latest_ack is the peer's latest, even before the start is known */
	uint32_t latest_ack;
	struct held *reorder;
	uint32_t frontier; /* without a SYN: how far it had sent, at least, when the file begins */
	unsigned int early_segments; /* segments seen while the start of the stream was unknown */
};

struct stream {
	struct flow flow;
	struct stream_end ends[2];
	struct framer framer;
	uint64_t lost_files; /* for rmitm: how many files of the set were missing at its last SYN */
};

extern const struct flow_ops stream_ops;

static inline struct stream *stream_of(struct flow *flow)
{
	return container_of(flow, struct stream, flow);
}

/* Have the bytes of @end start at sequence number @seq, which a SYN has shown. */
void stream_start_at_syn(struct stream *s, int end, uint32_t seq);
/* Take a segment, which need not have any bytes. */
void stream_add(struct stream *s, const struct piece *piece);
/* Record a flaw if either direction has a hole, or a cut if it may merely have ended too soon. */
void stream_check_gaps(struct stream *s);

#endif /* CAPTURE_STREAM_H */
