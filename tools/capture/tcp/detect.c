/* SPDX-License-Identifier: MIT */
/*
 * Working out what a TCP stream does not declare: its protocol, and if the capture began late, its
 * roles and where its messages begin.
 */
#include "framing.h"

#include <netinet/tcp.h>

/* This many bytes at the start of a stream are enough to identify its protocol. */
#define ENOUGH_BYTES 512
/*
 * A capture may begin inside a message. But once the speaker has changed a few times, or more bytes
 * have come than a message usually has, some segment must have begun with a header.
 */
#define ENOUGH_TURNS 4
#define MAX_OPENING (2 << 20)
#define FIRST_EPHEMERAL_PORT 32768

/* Join what the first speaker said at the start. */
static struct span first_bytes(const struct framer *framer, uint8_t buffer[ENOUGH_BYTES])
{
	int speaker = list_first(&framer->opening, struct held, link)->piece.end;
	struct span joined = { .data = buffer };
	const struct held *held;

	list_for_each(held, &framer->opening, link) {
		uint32_t size = MIN(held->piece.bytes.stored, ENOUGH_BYTES - joined.stored);

		if (held->piece.end != speaker || joined.stored < joined.size)
			break;
		memcpy(buffer + joined.stored, held->piece.bytes.data, size);
		joined.stored += size;
		joined.size += MIN(held->piece.bytes.size, MAX_OPENING);
	}
	return joined;
}

/* Two things vouch for a header, whatever follows it: 9P's own port, and the form of a Tversion. */
static enum ninep_verdict check_9p(const struct flow *flow, struct span bytes)
{
	if (bytes.stored >= NINEP_HEADER && ninep_type(bytes.data) == NINEP_TVERSION &&
	    ninep_tag(bytes.data) == NINEP_NO_TAG && get_le32(bytes.data) <= ENOUGH_BYTES)
		return NINEP_YES;
	if ((flow->ends[0].port == NINEP_PORT || flow->ends[1].port == NINEP_PORT) &&
	    ninep_is_message(bytes))
		return NINEP_YES;
	return ninep_check(bytes);
}

static enum kind kind_of_start(const struct flow *flow, struct span start, bool more_may_come)
{
	enum framing framing = flow->tracker->options.framing;
	enum ninep_verdict verdict;

	if (iwarp_may_greet(start) && (start.stored >= MPA_KEY_SIZE || more_may_come))
		return start.stored >= MPA_KEY_SIZE ? KIND_IWARP : KIND_UNDECIDED;
	if (framing != FRAMING_AUTO)
		return framing == FRAMING_9P	 ? KIND_9P
		       : framing == FRAMING_PUSH ? KIND_PUSH
						 : KIND_SEGMENT;
	verdict = check_9p(flow, start);
	if (verdict == NINEP_MAYBE && more_may_come)
		return KIND_UNDECIDED;
	return verdict == NINEP_YES ? KIND_9P : KIND_PUSH;
}

enum kind detect_kind(const struct flow *flow, const struct framer *framer,
		      const struct piece *piece, bool final)
{
	const struct held *first = list_first(&framer->opening, struct held, link);
	bool whole_start = framer->opening_size - piece->bytes.size >= ENOUGH_BYTES;
	uint8_t buffer[ENOUGH_BYTES];
	enum kind kind = KIND_PUSH;

	final |= piece->flags & TH_FIN && framer->ends[first->piece.end].aligned;
	if (!whole_start) {
		struct span start = first_bytes(framer, buffer);

		kind = kind_of_start(flow, start,
				     !final && !framer->turns && start.stored == start.size &&
					     start.size < ENOUGH_BYTES);
	}
	if (kind != KIND_PUSH || framer->ends[first->piece.end].aligned ||
	    flow->tracker->options.framing != FRAMING_AUTO)
		return kind;
	if (check_9p(flow, piece->bytes) == NINEP_YES)
		return KIND_9P;
	if (iwarp_has_frames(piece->bytes, true))
		return KIND_IWARP;
	return final || framer->turns >= ENOUGH_TURNS || framer->opening_size > MAX_OPENING
		       ? KIND_PUSH
		       : KIND_UNDECIDED;
}

/* The lower the result, the likelier that a server has @port. NFS clients use ports below 1024. */
static int client_likeness(uint16_t port)
{
	if (port == 2049 || port == 20049 || port == NINEP_PORT)
		return 0;
	return port < IPPORT_RESERVED ? 1 : port < FIRST_EPHEMERAL_PORT ? 2 : 3;
}

void detect_roles(struct flow *flow, const struct piece *first)
{
	int difference = client_likeness(flow->ends[1].port) - client_likeness(flow->ends[0].port);

	if (flow->client < 0 && difference && !flow->tracker->options.banner)
		flow->client = difference > 0;
	guess_roles(flow, first->end);
}

static bool has_header(enum kind kind, struct span bytes, bool starts_segment)
{
	uint32_t marker;

	if (kind == KIND_IWARP)
		return iwarp_has_frames(bytes, !starts_segment) ||
		       (starts_segment && find_markers(bytes, &marker));
	return ninep_check(bytes) == NINEP_YES || (starts_segment && ninep_is_message(bytes));
}

bool detect_header(enum kind kind, struct span *bytes)
{
	for (bool start = true; bytes->stored; start = false) {
		/*
		 * Further in, zeros before a frame are more likely a CRC that is off than a marker.
		 */
		bool zeros = kind == KIND_IWARP && bytes->stored >= 2 && !get_be16(bytes->data);

		if ((start || !zeros) && has_header(kind, *bytes, start))
			return true;
		span_take(bytes, 1);
	}
	return false;
}
