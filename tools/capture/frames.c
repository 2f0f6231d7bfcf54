/* SPDX-License-Identifier: MIT */
#include "frames.h"
#include "iwarp/codec.h"
#include "segments.h"

#include <stdlib.h>
#include <sys/param.h>

/* This bounds the memory, whatever a recorded process claims to have posted. */
#define MAX_UNANSWERED (1 << 20)
/* The reader's own buffer is not known, so each read names this key, and its number as address. */
#define SINK_KEY 1
#define LARGEST_FRAME (MAX_HEADER_SIZE + MAX_PAYLOAD + MAX_TRAILER_SIZE)

_Static_assert(LARGEST_FRAME <= FORGE_MAX_PAYLOAD, "a frame must fit one segment");

struct request {
	struct request *next;
	struct operation operation;
};

static uint64_t sink_of(const struct operation *op)
{
	return op->number << 32;
}

/* A frame whose payload is not all there ends, in the file, where the stored bytes do. */
static void write_frame(struct writer *w, struct recording *r, enum side from,
			const struct segment *seg, const uint8_t *data, uint32_t stored)
{
	uint8_t frame[LARGEST_FRAME];
	uint32_t header = (uint32_t)header_size(seg->opcode);
	uint32_t trailer = (uint32_t)padding_size(seg->size) + CRC_SIZE;
	uint32_t size = header + seg->size + trailer;

	segment_encode(frame, seg);
	memcpy(frame + header, data, stored);
	memset(frame + header + stored, 0, trailer);
	segments_write(w, r, from, frame, stored < seg->size ? header + stored : size, size);
}

/*
 * Cut the payload of @op into frames. @seg has the opcode and the place of the first. Wireshark
 * shows nothing of a truncated frame, so the stored bytes get whole ones, even if there are none.
 */
static void write_payload(struct writer *w, struct recording *r, const struct operation *op,
			  struct segment seg)
{
	const uint8_t *data = op->data;
	uint32_t left = op->size, stored = op->stored;
	bool first = true;

	do {
		uint32_t part = MIN(stored, MAX_PAYLOAD);

		seg.size = stored || first ? part : MIN(left, MAX_PAYLOAD);
		left -= seg.size;
		seg.last = !left && !op->more;
		write_frame(w, r, op->from, &seg, data, part);
		seg.offset += seg.size;
		data += part;
		stored -= part;
		first = false;
	} while (left);
}

static void write_control(struct writer *w, struct recording *r, enum side from, enum opcode opcode,
			  uint32_t *count, const uint8_t *bytes, uint32_t size)
{
	const struct segment seg = {
		.opcode = opcode, .last = true, .size = size, .msn = ++*count
	};

	write_frame(w, r, from, &seg, bytes, size);
}

static void write_immediate(struct writer *w, struct recording *r, const struct operation *op)
{
	uint8_t bytes[IMMEDIATE_SIZE] = { 0 };

	put32(bytes, (uint32_t)op->operand);
	write_control(w, r, op->from, RDMAP_IMMEDIATE, &r->sides[op->from].sends, bytes,
		      sizeof(bytes));
}

/*
 * iWARP's immediate data is a message of its own. Beside a Send it would take a second receive in a
 * replay, so there it is left out.
 */
static void write_send(struct writer *w, struct recording *r, const struct operation *op)
{
	if (op->immediate && !op->size)
		write_immediate(w, r, op);
	else
		write_payload(w, r, op,
			      (struct segment){ .opcode = RDMAP_SEND,
						.msn = ++r->sides[op->from].sends });
}

static void write_write(struct writer *w, struct recording *r, const struct operation *op)
{
	write_payload(
		w, r, op,
		(struct segment){ .opcode = RDMAP_WRITE, .stag = op->key, .offset = op->address });
	r->sides[op->from].writing = op->more;
	if (op->immediate)
		write_immediate(w, r, op);
}

static void write_read(struct writer *w, struct recording *r, const struct operation *op)
{
	const struct read_request read = { SINK_KEY, sink_of(op), op->size, op->key, op->address };
	uint8_t bytes[READ_REQUEST_SIZE];

	read_request_encode(bytes, &read);
	write_control(w, r, op->from, RDMAP_READ_REQUEST, &r->sides[op->from].requests, bytes,
		      sizeof(bytes));
}

static void write_atomic(struct writer *w, struct recording *r, const struct operation *op)
{
	bool swap = op->type == OPERATION_COMPARE_SWAP;
	const struct atomic_request atomic = { .swap = swap,
					       .id = (uint32_t)op->number,
					       .stag = op->key,
					       .offset = op->address,
					       .value = swap ? op->swap : op->operand,
					       .mask = swap ? UINT64_MAX : 0,
					       .compare = swap ? op->operand : 0,
					       .compare_mask = UINT64_MAX };
	uint8_t bytes[ATOMIC_REQUEST_SIZE];

	atomic_request_encode(bytes, &atomic);
	write_control(w, r, op->from, RDMAP_ATOMIC_REQUEST, &r->sides[op->from].requests, bytes,
		      sizeof(bytes));
}

static void write_request(struct writer *w, struct recording *r, const struct operation *op)
{
	if (op->type == OPERATION_READ)
		write_read(w, r, op);
	else
		write_atomic(w, r, op);
}

/* A request that cannot be remembered stays without its response, which a reader reports. */
static void remember(struct writer *w, struct recorded_side *side, const struct operation *op)
{
	struct request *request = w->unanswered < MAX_UNANSWERED ? malloc(sizeof(*request)) : NULL;

	if (!request)
		return;
	*request = (struct request){ .operation = *op };
	*(side->oldest ? &side->newest->next : &side->oldest) = request;
	side->newest = request;
	w->unanswered++;
}

static void forget_oldest(struct writer *w, struct recorded_side *side)
{
	struct request *request = side->oldest;

	side->oldest = request->next;
	w->unanswered--;
	free(request);
}

static void write_atomic_response(struct writer *w, struct recording *r, const struct operation *op)
{
	const struct segment seg = { .opcode = RDMAP_ATOMIC_RESPONSE,
				     .last = true,
				     .size = ATOMIC_RESPONSE_SIZE,
				     .msn = ++r->sides[op->from].atomic_responses };
	uint8_t bytes[ATOMIC_RESPONSE_SIZE];
	uint64_t word = 0;
	bool known = op->stored >= sizeof(word);

	if (known)
		memcpy(&word, op->data, sizeof(word));
	put32(bytes, (uint32_t)op->number);
	put64(bytes + sizeof(uint32_t), word);
	write_frame(w, r, op->from, &seg, bytes, known ? sizeof(bytes) : sizeof(uint32_t));
}

/*
 * Responses come in the order of their requests, so older requests have lost theirs. A response
 * without its request is left out: nothing says what it is, or where its bytes are from.
 */
static void write_response(struct writer *w, struct recording *r, const struct operation *op)
{
	struct recorded_side *asker = &r->sides[!op->from];

	while (asker->oldest && asker->oldest->operation.number < op->number)
		forget_oldest(w, asker);
	if (!asker->oldest || asker->oldest->operation.number != op->number)
		return;
	if (asker->oldest->operation.type == OPERATION_READ)
		write_payload(w, r, op,
			      (struct segment){ .opcode = RDMAP_READ_RESPONSE,
						.stag = SINK_KEY,
						.offset = sink_of(op) });
	else
		write_atomic_response(w, r, op);
	forget_oldest(w, asker);
}

void frames_write(struct writer *w, struct recording *r, const struct operation *op)
{
	if (op->type == OPERATION_SEND) {
		write_send(w, r, op);
	} else if (op->type == OPERATION_WRITE) {
		write_write(w, r, op);
	} else if (op->type == OPERATION_RESPONSE) {
		write_response(w, r, op);
	} else {
		write_request(w, r, op);
		remember(w, &r->sides[op->from], op);
	}
}

/* The frames ask for neither markers nor CRCs, which could not be computed for missing bytes. */
static void write_greeting(struct writer *w, struct recording *r, enum side from)
{
	struct recorded_side *self = &r->sides[from];
	const struct mpa_frame frame = { .reply = from == SIDE_SERVER,
					 .revision = 1,
					 .data = self->private_data,
					 .size = MIN(self->private_size, MPA_MAX_DATA) };
	uint8_t bytes[MPA_MAX_SIZE];
	uint32_t size = (uint32_t)mpa_encode(bytes, &frame);

	segments_write(w, r, from, bytes, size, size);
	self->sends = self->requests = self->atomic_responses = 0;
}

void frames_start(struct writer *w, struct recording *r)
{
	write_greeting(w, r, SIDE_CLIENT);
	write_greeting(w, r, SIDE_SERVER);
	for (enum side side = 0; side < SIDES; side++)
		for (const struct request *q = r->sides[side].oldest; q; q = q->next)
			write_request(w, r, &q->operation);
}

void frames_forget(struct writer *w, struct recording *r)
{
	for (enum side side = 0; side < SIDES; side++)
		while (r->sides[side].oldest)
			forget_oldest(w, &r->sides[side]);
}
