/* SPDX-License-Identifier: MIT */
#include "base/util.h"
#include "codec.h"

#define MPA_MARKERS 0x80
#define MPA_CRC 0x40
#define MPA_REJECT 0x20
#define MPA_ENHANCED 0x10
/*
 * The four low flags are reserved, and a receiver must ignore them. Vahana offers its extension
 * with one and agrees with another, so that a peer which sends the flags back agrees to nothing.
 * The other two do the same for shared memory, and count only together with those.
 */
#define MPA_RESERVED 0x0f
#define MPA_EXTENSION_OFFER 0x04
#define MPA_EXTENSION_AGREED 0x02
#define MPA_SHORTCUT_OFFER 0x08
#define MPA_SHORTCUT_GRANTED 0x01
#define HIGH_FLAG 0x8000
#define LOW_FLAG 0x4000

/* However small the MSS, MPA lets a frame have this many bytes after its length. */
#define MIN_SEGMENT_LIMIT 128
#define DDP_TAGGED 0x80
#define DDP_VERSION_MASK 0x03
#define RDMAP_VERSION_MASK 0xc0
#define RDMAP_OPCODE_MASK 0x0f

#define ATOMIC_FETCH_ADD 0
#define ATOMIC_COMPARE_SWAP 2
#define ATOMIC_OPERATION_MASK 0x0f

#define TERMINATE_CONTROL_SIZE 4
#define TERMINATE_HAS_LENGTH 0x80
#define TERMINATE_HAS_HEADER 0x40
#define TERMINATE_HAS_READ 0x20

static const char *mpa_key(bool reply)
{
	return reply ? "MPA ID Rep Frame" : "MPA ID Req Frame";
}

static uint8_t extension_flag(bool reply)
{
	return reply ? MPA_EXTENSION_AGREED : MPA_EXTENSION_OFFER;
}

static uint8_t shortcut_flags(bool reply)
{
	return extension_flag(reply) | (reply ? MPA_SHORTCUT_GRANTED : MPA_SHORTCUT_OFFER);
}

bool mpa_key_matches(const uint8_t *bytes, size_t size)
{
	size = min(size, MPA_KEY_SIZE);
	return !memcmp(bytes, mpa_key(false), size) || !memcmp(bytes, mpa_key(true), size);
}

void mpa_parse_header(const uint8_t header[MPA_HEADER_SIZE], struct mpa_frame *frame)
{
	*frame = (struct mpa_frame){
		.reply = !memcmp(header, mpa_key(true), MPA_KEY_SIZE),
		.markers = header[16] & MPA_MARKERS,
		.crc = header[16] & MPA_CRC,
		.reject = header[16] & MPA_REJECT,
		.enhanced = header[16] & MPA_ENHANCED,
		.revision = header[17],
		.size = get16(header + 18),
	};
	frame->shortcut = (header[16] & MPA_RESERVED) == shortcut_flags(frame->reply);
	frame->extended =
		frame->shortcut || (header[16] & MPA_RESERVED) == extension_flag(frame->reply);
}

void mpa_parse_enhanced(const uint8_t block[MPA_ENHANCED_SIZE], struct mpa_frame *frame)
{
	uint16_t first = get16(block), second = get16(block + 2);

	frame->ird = first & MPA_DEPTH_UNSET;
	frame->ord = second & MPA_DEPTH_UNSET;
	frame->peer_to_peer = first & HIGH_FLAG;
	if (frame->peer_to_peer)
		frame->rtr = (first & LOW_FLAG ? RTR_SEND : 0) |
			     (second & HIGH_FLAG ? RTR_WRITE : 0) |
			     (second & LOW_FLAG ? RTR_READ : 0);
}

/* In revision 1 the flag for the enhanced block is reserved, and a receiver must ignore it. */
static bool has_enhanced_block(const struct mpa_frame *frame)
{
	return frame->enhanced && frame->revision == 2;
}

/* A foreign peer may set any reserved flags, and must not be refused for that. */
static bool has_ticket(const struct mpa_frame *frame)
{
	return frame->reply && frame->shortcut && frame->size >= MPA_TICKET_SIZE;
}

size_t mpa_frame_size(const uint8_t header[MPA_HEADER_SIZE], bool reply)
{
	struct mpa_frame frame;

	mpa_parse_header(header, &frame);
	if (memcmp(header, mpa_key(reply), MPA_KEY_SIZE) != 0 || frame.revision < 1 ||
	    frame.revision > 2 || frame.size > MPA_MAX_DATA ||
	    (has_enhanced_block(&frame) && frame.size < MPA_ENHANCED_SIZE))
		return 0;
	return MPA_HEADER_SIZE + frame.size;
}

void mpa_decode(const uint8_t *bytes, struct mpa_frame *frame)
{
	mpa_parse_header(bytes, frame);
	frame->data = bytes + MPA_HEADER_SIZE;
	frame->enhanced = has_enhanced_block(frame);
	if (!frame->enhanced)
		return;
	mpa_parse_enhanced(frame->data, frame);
	frame->data += MPA_ENHANCED_SIZE;
	frame->size -= MPA_ENHANCED_SIZE;
	if (!has_ticket(frame))
		return;
	frame->ticket = frame->data;
	frame->data += MPA_TICKET_SIZE;
	frame->size -= MPA_TICKET_SIZE;
}

size_t mpa_encode(uint8_t bytes[MPA_MAX_SIZE], const struct mpa_frame *frame)
{
	size_t size = MPA_HEADER_SIZE;

	memcpy(bytes, mpa_key(frame->reply), MPA_KEY_SIZE);
	bytes[16] = (frame->markers ? MPA_MARKERS : 0) | (frame->crc ? MPA_CRC : 0) |
		    (frame->reject ? MPA_REJECT : 0) | (frame->enhanced ? MPA_ENHANCED : 0) |
		    (frame->extended ? extension_flag(frame->reply) : 0) |
		    (frame->shortcut ? shortcut_flags(frame->reply) : 0);
	bytes[17] = frame->revision;
	if (frame->enhanced) {
		put16(bytes + size, frame->ird | (frame->peer_to_peer ? HIGH_FLAG : 0) |
					    (frame->rtr & RTR_SEND ? LOW_FLAG : 0));
		put16(bytes + size + 2, frame->ord | (frame->rtr & RTR_WRITE ? HIGH_FLAG : 0) |
						(frame->rtr & RTR_READ ? LOW_FLAG : 0));
		size += MPA_ENHANCED_SIZE;
	}
	if (frame->ticket) {
		memcpy(bytes + size, frame->ticket, MPA_TICKET_SIZE);
		size += MPA_TICKET_SIZE;
	}
	if (frame->size)
		memcpy(bytes + size, frame->data, frame->size);
	size += frame->size;
	put16(bytes + 18, (uint16_t)(size - MPA_HEADER_SIZE));
	return size;
}

static uint32_t size_on_wire(uint32_t length)
{
	uint32_t size = LENGTH_SIZE + length;

	return size + (uint32_t)padding_size(size) + CRC_SIZE;
}

size_t frame_size(const uint8_t header[MAX_HEADER_SIZE])
{
	return size_on_wire(get16(header));
}

uint32_t frame_size_for_mss(uint32_t mss)
{
	return max(mss - mss % 4, size_on_wire(MIN_SEGMENT_LIMIT - LENGTH_SIZE));
}

bool frame_crc_matches(const uint8_t *frame)
{
	size_t covered = frame_size(frame) - CRC_SIZE;
	uint8_t expected[CRC_SIZE];

	put_crc(expected, crc32c(0, frame, covered));
	return !memcmp(expected, frame + covered, CRC_SIZE);
}

bool frame_is_tagged(const uint8_t header[TAGGED_HEADER_SIZE])
{
	return header[2] & DDP_TAGGED;
}

bool segment_parse(const uint8_t header[MAX_HEADER_SIZE], struct segment *seg)
{
	bool tagged = frame_is_tagged(header);
	int size = LENGTH_SIZE + get16(header) - (int)frame_header_size(header);

	seg->opcode = header[3] & RDMAP_OPCODE_MASK;
	seg->last = header[2] & DDP_LAST;
	seg->size = (uint32_t)size;
	if (tagged) {
		seg->stag = get32(header + 4);
		seg->offset = get64(header + 8);
	} else {
		seg->msn = get32(header + 12);
		seg->offset = get32(header + 16);
	}
	return size >= 0 && (header[2] & DDP_VERSION_MASK) == DDP_VERSION;
}

enum fault segment_decode(const uint8_t header[MAX_HEADER_SIZE], struct segment *seg)
{
	bool tagged = frame_is_tagged(header), parsed = segment_parse(header, seg);

	if (unlikely((header[2] & DDP_VERSION_MASK) != DDP_VERSION))
		return tagged ? FAULT_TAGGED_VERSION : FAULT_UNTAGGED_VERSION;
	if (unlikely((header[3] & RDMAP_VERSION_MASK) != RDMAP_VERSION))
		return FAULT_RDMAP_VERSION;
	if (unlikely(seg->opcode > RDMAP_ATOMIC_RESPONSE || is_tagged(seg->opcode) != tagged))
		return FAULT_OPCODE;
	/* A region may be open to many connections, so no one of them may invalidate its key. */
	if (unlikely(seg->opcode == RDMAP_SEND_INVALIDATE ||
		     seg->opcode == RDMAP_SEND_SOLICITED_INVALIDATE))
		return FAULT_INVALIDATE;
	if (unlikely(!parsed))
		return FAULT_STREAM;
	return tagged || get32(header + 8) == queue_of(seg->opcode) ? FAULT_NONE : FAULT_QUEUE;
}

void segment_encode(uint8_t *header, const struct segment *seg)
{
	bool tagged = is_tagged(seg->opcode);

	put16(header, (uint16_t)(header_size(seg->opcode) - LENGTH_SIZE + seg->size));
	header[2] = DDP_VERSION | (tagged ? DDP_TAGGED : 0) | (seg->last ? DDP_LAST : 0);
	header[3] = RDMAP_VERSION | seg->opcode;
	if (tagged) {
		put32(header + 4, seg->stag);
		put64(header + 8, seg->offset);
	} else {
		put32(header + 4, 0);
		put32(header + 8, queue_of(seg->opcode));
		put32(header + 12, seg->msn);
		put32(header + 16, (uint32_t)seg->offset);
	}
}

size_t frame_encode(uint8_t *frame, const struct segment *seg, const void *payload, bool crc)
{
	size_t size = header_size(seg->opcode), padding = padding_size(seg->size);

	segment_encode(frame, seg);
	if (seg->size)
		memcpy(frame + size, payload, seg->size);
	size += seg->size;
	memset(frame + size, 0, padding);
	size += padding;
	put_crc(frame + size, crc ? crc32c(0, frame, size) : 0);
	return size + CRC_SIZE;
}

void read_request_decode(const uint8_t bytes[READ_REQUEST_SIZE], struct read_request *read)
{
	read->sink_stag = get32(bytes);
	read->sink_offset = get64(bytes + 4);
	read->size = get32(bytes + 12);
	read->source_stag = get32(bytes + 16);
	read->source_offset = get64(bytes + 20);
}

void read_request_encode(uint8_t bytes[READ_REQUEST_SIZE], const struct read_request *read)
{
	put32(bytes, read->sink_stag);
	put64(bytes + 4, read->sink_offset);
	put32(bytes + 12, read->size);
	put32(bytes + 16, read->source_stag);
	put64(bytes + 20, read->source_offset);
}

bool atomic_request_decode(const uint8_t bytes[ATOMIC_REQUEST_SIZE], struct atomic_request *atomic)
{
	uint32_t operation = get32(bytes) & ATOMIC_OPERATION_MASK;

	*atomic = (struct atomic_request){
		.swap = operation == ATOMIC_COMPARE_SWAP,
		.id = get32(bytes + 4),
		.stag = get32(bytes + 8),
		.offset = get64(bytes + 12),
		.value = get64(bytes + 20),
		.mask = get64(bytes + 28),
		.compare = get64(bytes + 36),
		.compare_mask = get64(bytes + 44),
	};
	return atomic->swap || operation == ATOMIC_FETCH_ADD;
}

void atomic_request_encode(uint8_t bytes[ATOMIC_REQUEST_SIZE], const struct atomic_request *atomic)
{
	put32(bytes, atomic->swap ? ATOMIC_COMPARE_SWAP : ATOMIC_FETCH_ADD);
	put32(bytes + 4, atomic->id);
	put32(bytes + 8, atomic->stag);
	put64(bytes + 12, atomic->offset);
	put64(bytes + 20, atomic->value);
	put64(bytes + 28, atomic->mask);
	put64(bytes + 36, atomic->compare);
	put64(bytes + 44, atomic->compare_mask);
}

uint64_t atomic_result(const struct atomic_request *atomic, uint64_t word)
{
	uint64_t value = atomic->value, mask = atomic->mask;

	/* A bit of the mask ends a field and passes no carry on, so those bits are added by XOR. */
	if (!atomic->swap)
		return ((word & ~mask) + (value & ~mask)) ^ ((word ^ value) & mask);
	if ((word ^ atomic->compare) & atomic->compare_mask)
		return word;
	return (word & ~mask) | (value & mask);
}

size_t terminate_encode(uint8_t bytes[MAX_TERMINATE_SIZE], enum fault fault, const uint8_t *header,
			const uint8_t *read)
{
	size_t size = TERMINATE_CONTROL_SIZE;

	put32(bytes, (uint32_t)fault << 16);
	if (header) {
		bytes[2] |= TERMINATE_HAS_LENGTH | TERMINATE_HAS_HEADER;
		memcpy(bytes + size, header, frame_header_size(header));
		size += frame_header_size(header);
	}
	if (header && read) {
		bytes[2] |= TERMINATE_HAS_READ;
		memcpy(bytes + size, read, READ_REQUEST_SIZE);
		size += READ_REQUEST_SIZE;
	}
	return size;
}

enum fault terminate_decode(const uint8_t *bytes, size_t size)
{
	return size < 2 ? FAULT_STREAM : (enum fault)get16(bytes);
}

/* The quoted length need not be valid, so only the other members of @seg are of use. */
bool terminate_quotes(const uint8_t *bytes, size_t size, struct segment *seg)
{
	const uint8_t *header = bytes + TERMINATE_CONTROL_SIZE;

	if (size < TERMINATE_CONTROL_SIZE + TAGGED_HEADER_SIZE ||
	    !(bytes[2] & TERMINATE_HAS_HEADER) ||
	    size < TERMINATE_CONTROL_SIZE + frame_header_size(header))
		return false;
	segment_parse(header, seg);
	return is_tagged(seg->opcode) == frame_is_tagged(header);
}

const char *fault_text(enum fault fault)
{
	switch (fault) {
	case FAULT_READ_KEY:
	case FAULT_KEY:
		return "an unknown key";
	case FAULT_READ_BOUNDS:
	case FAULT_BOUNDS:
		return "an access out of bounds";
	case FAULT_ACCESS:
		return "an access that its region does not allow";
	case FAULT_INVALIDATE:
		return "a Send with Invalidate, but keys cannot be invalidated";
	case FAULT_RDMAP_VERSION:
	case FAULT_TAGGED_VERSION:
	case FAULT_UNTAGGED_VERSION:
		return "a frame of an unknown version";
	case FAULT_OPCODE:
		return "an unexpected operation";
	case FAULT_QUEUE:
		return "a frame for the wrong queue";
	case FAULT_NO_BUFFER:
		return "more than there was room for";
	case FAULT_SEQUENCE:
	case FAULT_OFFSET:
		return "a frame out of sequence";
	case FAULT_TOO_LONG:
		return "a message larger than its receive";
	case FAULT_CRC:
		return "a frame with a wrong CRC";
	case FAULT_STREAM:
		return "a malformed frame";
	case FAULT_READ_DEPTH:
	case FAULT_NO_RTR:
		return "terms that cannot be met";
	default:
		return "something that could not be carried out";
	}
}
