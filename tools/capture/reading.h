/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the reader share. A packet goes to the input function of its protocol, and its
 * flow is then stepped until it has nothing left to do. No call yields more than one message, so
 * messages need no queue.
 *
 * Every flow is parsed alike, whatever was chosen and even in a survey. That is what gives a
 * conversation the same number in each pass.
 */
#ifndef CAPTURE_READING_H
#define CAPTURE_READING_H

#include "common/message.h"
#include "flow.h"

#define ROCE_PORT 4791

struct buffer {
	uint8_t *data;
	size_t room;
};

struct reader {
	struct reader_options options; /* with a stream that is not 0 */
	const char *name;
	struct pcap *pcap;
	int link_type;
	int error;
	bool ended;
	const char *cut;
	bool cut_in_record;

	uint64_t records;
	struct packet packet;
	bool fills_snapshot;
	bool again; /* the packet had to wait for an older flow to go */

	struct flow_table flows;
	struct flow *busy;
	/* The piece that the busy flow is consuming, and what holds its bytes if not the record. */
	bool consuming;
	int piece_end;
	struct piece piece;
	struct backlog *piece_owner;
	struct flow_list waiting; /* flows with a backlog, the oldest first */
	size_t backlog_cost;

	unsigned int count;
	struct conversation *listed[CAPTURE_MAX_LISTED], *chosen;
	struct buffer buffers[2];
	struct capture_message ready;
};

/* reader.c */
void reader_out_of_memory(struct reader *r);
/* Drain and free @flow, and then offer the current packet again. */
void reader_replace(struct reader *r, struct flow *flow);

/* conversation.c */
/* Make @flow a conversation if it is none yet, and bring its kind and roles up to date. */
bool conversation_open(struct reader *r, struct flow *flow);
void conversation_flaw(struct reader *r, struct flow *flow, const char *format, ...) TOOL_PRINTF(3);
void conversation_release(struct reader *r, struct flow *flow);
void conversations_free(struct reader *r);
void guess_roles(struct reader *r, struct flow *flow, int first_speaker);
const char *role_of(const struct flow *flow, int end);
void add_private_data(struct reader *r, struct flow *flow, int end, struct span bytes);
/* A flaw, and false, if a message of @size is too large. */
bool message_fits(struct reader *r, struct flow *flow, int end, uint64_t size);
void message_add(struct reader *r, struct flow *flow, int end, struct span bytes);
void message_finish(struct reader *r, struct flow *flow, int end);

static inline bool is_flawed(const struct flow *flow)
{
	return flow->conversation && *flow->conversation->flaw;
}

/* stream.c */
void stream_input(struct reader *r, const struct packet *packet);
void stream_empty_message(struct reader *r, const struct packet *packet);
/* Stop waiting for segments from before the first ones seen. False if it was not. */
bool stream_start(struct flow *flow);
/* False if there was nothing to do. */
bool stream_step(struct reader *r, struct flow *flow);
void stream_check_end(struct reader *r, struct flow *flow);
void stream_discard(struct reader *r, struct flow *flow);

/* framing.c */
/* Consume from the front of @piece. True when it is done with. */
bool framing_feed(struct reader *r, struct flow *flow, int end, struct piece *piece);
/* Pass on one of the bytes that were kept back. False if there is none. */
bool framing_flush(struct reader *r, struct flow *flow);
/* Move bytes to the header of @end. True once it has @size; a flaw if the file lacks them. */
bool gather_header(struct reader *r, struct flow *flow, int end, struct span *bytes, uint32_t size);

/* iwarp.c */
/* Whether the bytes, however few, agree with the start of an MPA frame. */
bool iwarp_may_begin(const uint8_t *bytes, uint32_t size);
void iwarp_feed(struct reader *r, struct flow *flow, int end, struct span *bytes);

/* mooshika.c */
/* True if it has changed the link type in this file @header, which was raw IP. */
bool mooshika_allow_long_records(uint8_t *header);
void mooshika_input(struct reader *r, const struct packet *packet, bool fills_snapshot);

/* roce.c */
void roce_input(struct reader *r, const struct packet *packet);
void roce_check_end(struct reader *r, struct flow *flow);

#endif /* CAPTURE_READING_H */
