/* SPDX-License-Identifier: MIT */
#include "segments.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>

/*
 * Build the headers of @segment in w->packet, and advance the sequence number and the window. The
 * caller gives the flags and the payload. Returns the size of the headers.
 */
static size_t forge(struct writer *w, struct recording *r, enum side from,
		    struct tcp_segment segment)
{
	struct recorded_side *self = &r->sides[from], *other = &r->sides[!from];

	segment.from = &self->endpoint;
	segment.to = &other->endpoint;
	segment.seq = self->seq;
	segment.ack = other->seq;
	self->seq += segment.size + !!(segment.flags & (TH_SYN | TH_FIN));
	self->unacknowledged += segment.size;
	other->unacknowledged = 0;
	other->window = segment.flags & TH_SYN ? FORGE_WINDOW
					       : (uint32_t)FORGE_WINDOW << FORGE_WINDOW_SCALE;
	return forge_tcp(w->packet, &segment);
}

static void write_segment(struct writer *w, struct recording *r, enum side from,
			  struct tcp_segment segment)
{
	size_t headers = forge(w, r, from, segment);

	if (segment.stored)
		memcpy(w->packet + headers, segment.payload, segment.stored);
	sink_record(&w->sink, w->packet, headers + segment.stored, headers + segment.size);
}

static void write_flags(struct writer *w, struct recording *r, enum side from, uint8_t flags)
{
	write_segment(w, r, from, (struct tcp_segment){ .flags = flags });
}

static void write_with_trailer(struct writer *w, struct recording *r, enum side from, uint8_t flags)
{
	const struct recorded_side *self = &r->sides[from];
	bool iwarp = w->options.format == FORMAT_IWARP;
	size_t count = iwarp ? 0 : MIN(self->private_size, CAPTURE_MAX_PRIVATE_DATA);
	struct capture_trailer trailer = {
		.version = TRAILER_VERSION,
		.flags = r->file || r->midway ? TRAILER_CONTINUED : 0,
		.size = { count >> 8, count & 0xff },
	};
	uint8_t *end = w->packet + forge(w, r, from, (struct tcp_segment){ .flags = flags });

	memcpy(trailer.magic, iwarp ? TRAILER_MAGIC_IWARP : TRAILER_MAGIC, sizeof(trailer.magic));
	end = mempcpy(end, &trailer, sizeof(trailer));
	if (count)
		end = mempcpy(end, self->private_data, count);
	sink_record(&w->sink, w->packet, end - w->packet, end - w->packet);
}

void segments_connect(struct writer *w, struct recording *r, bool accepted)
{
	r->sides[SIDE_CLIENT].seq = r->sides[SIDE_SERVER].seq = ++w->handshakes * SEQ_STEP;
	write_with_trailer(w, r, SIDE_CLIENT, TH_SYN);
	write_with_trailer(w, r, SIDE_SERVER, (accepted ? TH_SYN : TH_RST) | TH_ACK);
	if (accepted)
		write_flags(w, r, SIDE_CLIENT, TH_ACK);
}

/*
 * Record an empty message as a UDP datagram. An empty TCP segment would look like a duplicate ACK.
 */
static void write_empty(struct writer *w, struct recording *r, enum side from)
{
	size_t size =
		forge_empty_udp(w->packet, &r->sides[from].endpoint, &r->sides[!from].endpoint);

	sink_record(&w->sink, w->packet, size, size);
}

void segments_write(struct writer *w, struct recording *r, enum side from, const uint8_t *data,
		    uint32_t stored, uint32_t size)
{
	const struct recorded_side *self = &r->sides[from];

	if (!size)
		write_empty(w, r, from);
	while (size) {
		struct tcp_segment segment = { .payload = data,
					       .size = MIN(size, FORGE_MAX_PAYLOAD) };

		segment.stored = MIN(segment.size, stored);
		segment.flags = segment.size == size ? TH_ACK | TH_PUSH : TH_ACK;
		/*
		 * Insert an ACK before the window fills, or Wireshark would warn of a full window.
		 */
		if (self->unacknowledged + segment.size >= self->window)
			write_flags(w, r, !from, TH_ACK);
		write_segment(w, r, from, segment);
		data += segment.stored;
		stored -= segment.stored;
		size -= segment.size;
	}
}

void segments_skip(struct writer *w, struct recording *r, enum side from, uint32_t size)
{
	r->sides[from].seq += size;
	write_segment(w, r, from,
		      (struct tcp_segment){ .flags = TH_ACK | TH_PUSH, .size = HOLE_MARK_SIZE });
	write_flags(w, r, !from, TH_ACK);
}

void segments_close(struct writer *w, struct recording *r, enum side first)
{
	write_flags(w, r, first, TH_FIN | TH_ACK);
	write_flags(w, r, !first, TH_FIN | TH_ACK);
	write_flags(w, r, first, TH_ACK);
}
