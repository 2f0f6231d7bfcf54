/* SPDX-License-Identifier: MIT */
/* Turning relayed messages into the packets of synthetic TCP connections. */
#include "writer.h"
#include "common/message.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>

/*
 * Build a segment's headers in w->packet, and advance the sequence number and the window. Returns
 * the size of the headers.
 */
static size_t forge(struct writer *w, struct recording *r, enum side from, uint8_t flags,
		    const uint8_t *payload, uint32_t size)
{
	struct recorded_side *self = &r->sides[from], *other = &r->sides[!from];
	const struct segment segment = { &self->endpoint, &other->endpoint, self->seq, other->seq,
					 flags,		  payload,	    size };

	self->seq += size + !!(flags & (TH_SYN | TH_FIN));
	self->unacknowledged += size;
	other->unacknowledged = 0;
	other->window =
		flags & TH_SYN ? FORGE_WINDOW : (uint32_t)FORGE_WINDOW << FORGE_WINDOW_SCALE;
	return forge_tcp(w->packet, &segment);
}

static void write_flags(struct writer *w, struct recording *r, enum side from, uint8_t flags)
{
	size_t size = forge(w, r, from, flags, NULL, 0);

	sink_record(&w->sink, w->packet, size, size);
}

static void write_with_trailer(struct writer *w, struct recording *r, enum side from, uint8_t flags)
{
	const struct recorded_side *self = &r->sides[from];
	size_t count = MIN(self->private_size, CAPTURE_MAX_PRIVATE_DATA);
	struct capture_trailer trailer = {
		.magic = TRAILER_MAGIC,
		.version = TRAILER_VERSION,
		.flags = r->file ? TRAILER_CONTINUED : 0,
		.size = { count >> 8, count & 0xff },
	};
	uint8_t *end = w->packet + forge(w, r, from, flags, NULL, 0);

	end = mempcpy(end, &trailer, sizeof(trailer));
	if (count)
		end = mempcpy(end, self->private_data, count);
	sink_record(&w->sink, w->packet, end - w->packet, end - w->packet);
}

static void write_syn(struct writer *w, struct recording *r)
{
	r->sides[SIDE_CLIENT].seq = r->sides[SIDE_SERVER].seq = ++w->handshakes * SEQ_STEP;
	write_with_trailer(w, r, SIDE_CLIENT, TH_SYN);
}

/*
 * Write the conversation's handshake, unless the current file has it. Repeating it after a rotation
 * lets each file be read alone.
 */
static void write_handshake(struct writer *w, struct recording *r)
{
	if (r->file == w->file)
		return;
	write_syn(w, r);
	write_with_trailer(w, r, SIDE_SERVER, TH_SYN | TH_ACK);
	write_flags(w, r, SIDE_CLIENT, TH_ACK);
	r->file = w->file;
}

static void write_segments(struct writer *w, struct recording *r, enum side from,
			   const uint8_t *data, uint32_t left)
{
	const struct recorded_side *self = &r->sides[from];
	uint32_t keep = w->options.truncate ?: left;

	while (left) {
		uint32_t size = MIN(left, FORGE_MAX_PAYLOAD), stored = MIN(size, keep);
		size_t headers;

		/*
		 * Insert an ACK before the window fills, or Wireshark would warn of a full window.
		 */
		if (self->unacknowledged + size >= self->window)
			write_flags(w, r, !from, TH_ACK);
		headers = forge(w, r, from, size == left ? TH_ACK | TH_PUSH : TH_ACK, data, size);
		memcpy(w->packet + headers, data, stored);
		sink_record(&w->sink, w->packet, headers + stored, headers + size);
		data += size;
		left -= size;
		keep -= stored;
	}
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

static void finish(struct writer *w, struct recording *r, enum side first)
{
	*r->link = r->next;
	if (r->next)
		r->next->link = r->link;
	r->link = NULL;
	if (r->file != w->file)
		return;
	write_flags(w, r, first, TH_FIN | TH_ACK);
	write_flags(w, r, !first, TH_FIN | TH_ACK);
	write_flags(w, r, first, TH_ACK);
}

/*
 * Take the lock, and return whether writing is still possible. The file is rotated only here, so
 * never within a message. Call commit_and_unlock() whatever the result.
 */
static bool lock_and_prepare(struct writer *w, bool may_rotate)
{
	pthread_mutex_lock(&w->lock);
	if (w->closed || w->sink.error)
		return false;
	if (may_rotate && w->options.rotate && w->sink.size >= w->options.rotate) {
		w->file++;
		sink_rotate(&w->sink);
	}
	return true;
}

static int commit_and_unlock(struct writer *w)
{
	int err = w->closed ? 0 : sink_commit(&w->sink);

	pthread_mutex_unlock(&w->lock);
	return err;
}

int writer_begin(struct writer *w, struct recording *r)
{
	if (lock_and_prepare(w, true)) {
		r->next = w->open;
		if (r->next)
			r->next->link = &r->next;
		r->link = &w->open;
		w->open = r;
		write_handshake(w, r);
	}
	return commit_and_unlock(w);
}

int writer_message(struct writer *w, struct recording *r, enum side from, const uint8_t *data,
		   uint32_t size)
{
	if (lock_and_prepare(w, true)) {
		write_handshake(w, r);
		if (size)
			write_segments(w, r, from, data, size);
		else
			write_empty(w, r, from);
	}
	return commit_and_unlock(w);
}

int writer_end(struct writer *w, struct recording *r, enum side first)
{
	lock_and_prepare(w, false);
	if (r->link)
		finish(w, r, first);
	return commit_and_unlock(w);
}

int writer_refusal(struct writer *w, struct recording *r)
{
	if (lock_and_prepare(w, true)) {
		write_syn(w, r);
		write_with_trailer(w, r, SIDE_SERVER, TH_RST | TH_ACK);
	}
	return commit_and_unlock(w);
}

int writer_open(struct writer *w, const struct writer_options *options)
{
	int err;

	w->options = *options;
	w->file = 1;
	pthread_mutex_init(&w->lock, NULL);
	err = sink_open(&w->sink, options->path);
	if (!err && options->rotate && !w->sink.regular)
		return tool_error(EINVAL, "only a regular file can be rotated");
	return err;
}

int writer_close(struct writer *w)
{
	int err;

	lock_and_prepare(w, false);
	for (struct recording *r = w->open; r; r = r->next)
		finish(w, r, SIDE_CLIENT);
	err = sink_close(&w->sink);
	w->closed = true;
	commit_and_unlock(w);
	return err;
}
