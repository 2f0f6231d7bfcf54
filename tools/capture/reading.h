/* SPDX-License-Identifier: MIT */
/*
 * The reader's internals, shared by its source files. Each packet goes to the input function of its
 * protocol, and its flow is then stepped until it has nothing left to do. No call yields more than
 * one message, so messages need no queue.
 *
 * Every flow is parsed in the same way, whichever conversation is chosen and even in a survey. That
 * ensures that a conversation gets the same number in each pass over the file.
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
	struct reader_options options; /* a stream of 0 has been replaced by 1 */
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
	bool redispatch; /* dispatch the packet again, once the flow that it replaces is gone */

	struct flow_table flows;
	struct flow *busy; /* the flow being stepped, or NULL */
	/*
	 * The piece that the busy flow is consuming. If it came from a reorder queue, piece_owner
	 * holds its bytes; otherwise the current record does.
	 */
	bool consuming;
	int piece_end;
	struct piece piece;
	struct reorder_node *piece_owner;
	struct list waiting; /* flows with queued segments, longest waiting first */
	size_t reorder_bytes;

	unsigned int count;
	struct conversation *listed[CAPTURE_MAX_LISTED], *chosen;
	struct buffer buffers[2];
	struct capture_message ready;
};

/* reader.c */
void reader_out_of_memory(struct reader *r);
/* Have @flow drained and freed, and the current packet then dispatched again. */
void reader_replace(struct reader *r, struct flow *flow);

/* conversation.c */
/*
 * Give @flow a conversation if it has none, and update that conversation's kind and roles. Returns
 * false if out of memory.
 */
bool conversation_open(struct reader *r, struct flow *flow);
/* Record why the conversation of @flow cannot be followed further. The first flaw stands. */
void conversation_flaw(struct reader *r, struct flow *flow, const char *format, ...) TOOL_PRINTF(3);
/* Detach the conversation from @flow, and free it unless it is listed or chosen. */
void conversation_put(struct reader *r, struct flow *flow);
void conversations_free(struct reader *r);
/* If the roles are still unknown, make @first_speaker the client, or with --banner the server. */
void guess_roles(struct reader *r, struct flow *flow, int first_speaker);
const char *role_of(const struct flow *flow, int end);
void add_private_data(struct reader *r, struct flow *flow, int end, struct span bytes);
/* Return whether a message may have @size bytes. If not, record that as a flaw. */
bool message_fits(struct reader *r, struct flow *flow, int end, uint64_t size);
/* Append @bytes to the current message of @end, beginning a message if there is none. */
void message_add(struct reader *r, struct flow *flow, int end, struct span bytes);
/* Count the current message of @end, if any, and hand it to reader_next() if it is wanted. */
void message_finish(struct reader *r, struct flow *flow, int end);

static inline bool is_flawed(const struct flow *flow)
{
	return flow->conversation && *flow->conversation->flaw;
}

/* stream.c */
void stream_input(struct reader *r, const struct packet *packet);
/* Handle an empty UDP datagram, which is how rmitm records an empty message. */
void stream_empty_message(struct reader *r, const struct packet *packet);
/*
 * Start each direction whose start is still unknown at its lowest queued segment, without waiting
 * for earlier ones. Returns false if there was no such direction.
 */
bool stream_start(struct flow *flow);
/* Process a little of the flow's pending data. Returns false if there was nothing to do. */
bool stream_step(struct reader *r, struct flow *flow);
/* Record a flaw if either direction of @flow has a hole. */
void stream_check_end(struct reader *r, struct flow *flow);
void stream_discard(struct reader *r, struct flow *flow);

/* framing.c */
/* Consume some bytes from the front of @piece. Returns true once all of it is consumed. */
bool framing_feed(struct reader *r, struct flow *flow, int end, struct piece *piece);
/* Process one byte that was held back in the flow's opening. Returns false if none is left. */
bool framing_flush(struct reader *r, struct flow *flow);
/*
 * Move bytes from @bytes to the header of @end. Returns true once the header has @size bytes. If
 * the capture has truncated them, that is recorded as a flaw.
 */
bool gather_header(struct reader *r, struct flow *flow, int end, struct span *bytes, uint32_t size);

/* iwarp.c */
/* Return whether @bytes, however few, match the start of an MPA start-up frame. */
bool iwarp_may_begin(const uint8_t *bytes, uint32_t size);
void iwarp_feed(struct reader *r, struct flow *flow, int end, struct span *bytes);

/* mooshika.c */
/*
 * If the pcap file @header is for raw IP with records too long for libpcap, change its link type
 * and return true. The records must still be decoded as raw IP.
 */
bool mooshika_allow_long_records(uint8_t *header);
void mooshika_input(struct reader *r, const struct packet *packet, bool fills_snapshot);

/* roce.c */
void roce_input(struct reader *r, const struct packet *packet);
void roce_check_end(struct reader *r, struct flow *flow);

#endif /* CAPTURE_READING_H */
