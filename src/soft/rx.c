/* SPDX-License-Identifier: MIT */
/*
 * Cutting the carrier's bytes into frames, and putting each payload in its place. Small frames come
 * many to a read, through a staging buffer. A large payload is read straight to where it belongs,
 * unless it has a CRC, which must be checked first.
 */
#include "soft.h"

/* A turn makes at most this many reads, so a flood cannot keep the worker from its other work. */
#define READ_BUDGET 16
/* From this size on, a system call costs less than a copy. */
#define DIRECT_SIZE 8192
/* Reading this far past a large payload gets the next header, and little that is copied twice. */
#define LOOK_AHEAD 256

static uint32_t staged(const struct soft_rx *rx)
{
	return rx->tail - rx->head;
}

/* Staging buffers belong to the poller, so that an idle connection has none. */
static bool borrow_buffer(struct soft_link *sl)
{
	struct soft_poller *poller = sl->poller;
	struct soft_rx *rx = &sl->rx;

	if (rx->buffer)
		return true;
	/* Headers are copied at their largest size, even from the buffer's very end. */
	rx->buffer = poller->spare_count ? poller->spares[--poller->spare_count]
					 : malloc(STAGING_SIZE + MAX_HEADER_SIZE);
	if (!rx->buffer)
		return false;
	memcpy(rx->buffer, rx->carry, sizeof(rx->carry));
	return true;
}

void soft_rx_drop_buffer(struct soft_link *sl)
{
	struct soft_poller *poller = sl->poller;

	if (sl->rx.buffer && poller->spare_count < SPARE_BUFFERS)
		poller->spares[poller->spare_count++] = sl->rx.buffer;
	else
		free(sl->rx.buffer);
	sl->rx.buffer = NULL;
}

static void move_staged(struct soft_rx *rx, uint8_t *to)
{
	rx->tail = staged(rx);
	if (rx->tail)
		memmove(to, rx->buffer + rx->head, rx->tail);
	rx->head = 0;
}

static void return_buffer(struct soft_link *sl)
{
	if (staged(&sl->rx) > sizeof(sl->rx.carry))
		return;
	move_staged(&sl->rx, sl->rx.carry);
	soft_rx_drop_buffer(sl);
}

/* Describe in placement.sink where the next @size bytes of the payload go, as keys_map() does. */
static int map_sink(struct soft_link *sl, uint32_t size)
{
	struct placement *placement = &sl->poller->placement;
	struct soft_rx *rx = &sl->rx;

	if (likely(rx->sink))
		return keys_map(&placement->pins, rx->sink, rx->sink_offset, size, rx->sink_access,
				placement->sink);
	placement->sink[0] = (struct iovec){ rx->control + rx->sink_offset, size };
	placement->pins.trusted = true;
	return 1;
}

static void placed(struct soft_rx *rx, uint32_t size)
{
	rx->sink_offset += size;
	rx->left -= size;
}

static bool finish_placing(struct soft_link *sl)
{
	struct placement *placement = &sl->poller->placement;
	bool succeeded = likely(!placement->size) || soft_place_collected(sl);

	pins_release(&placement->pins);
	return succeeded;
}

static bool has_header(const struct soft_rx *rx)
{
	return staged(rx) >= MAX_HEADER_SIZE ||
	       (staged(rx) >= TAGGED_HEADER_SIZE && frame_is_tagged(rx->buffer + rx->head));
}

/* With CRC nothing is believed of a frame but its length, until all of it has been checked. */
static bool can_begin_frame(const struct soft_link *sl)
{
	const struct soft_rx *rx = &sl->rx;

	return has_header(rx) &&
	       (likely(!sl->crc) || staged(rx) >= frame_size(rx->buffer + rx->head));
}

static enum fault decode_header(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	if (unlikely(sl->crc) && !rx->verified && !frame_crc_matches(rx->buffer + rx->head))
		return FAULT_CRC;
	rx->verified = true;
	memcpy(rx->header, rx->buffer + rx->head, MAX_HEADER_SIZE);
	return segment_decode(rx->header, &rx->seg);
}

static bool take_header(struct soft_link *sl)
{
	struct placement *placement = &sl->poller->placement;
	struct soft_rx *rx = &sl->rx;
	enum fault fault = decode_header(sl);

	if (unlikely(fault != FAULT_NONE))
		return soft_rx_fault(sl, fault);
	/* A frame of another kind may depend on what came before it, as a read does on a write. */
	if (unlikely((placement->size && placement->opcode != rx->seg.opcode) ||
		     !pins_have_room(&placement->pins)) &&
	    !finish_placing(sl))
		return false;
	if (!soft_frame_begin(sl))
		return false;
	rx->head += (uint32_t)header_size(rx->seg.opcode);
	rx->left = rx->seg.size;
	rx->large = rx->left >= DIRECT_SIZE;
	rx->verified = false;
	rx->in_frame = true;
	return true;
}

static bool take_payload(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	uint32_t size = min(rx->left, staged(rx));
	int count = map_sink(sl, size);

	if (unlikely(count < 0))
		return soft_sink_unreachable(sl);
	if (!soft_place(sl, count, rx->buffer + rx->head, size))
		return false;
	rx->head += size;
	placed(rx, size);
	return true;
}

static uint32_t trailer_size(const struct soft_rx *rx)
{
	return (uint32_t)padding_size(rx->seg.size) + CRC_SIZE;
}

static bool take_trailer(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	/* A message must be in its place before it completes. A write has no completion. */
	if (unlikely(sl->poller->placement.size) && rx->seg.last && rx->seg.opcode != RDMAP_WRITE &&
	    !soft_place_collected(sl))
		return false;
	rx->head += trailer_size(rx);
	rx->in_frame = false;
	return soft_frame_end(sl);
}

static bool between_messages(const struct soft_link *sl)
{
	const struct soft_rx *rx = &sl->rx;

	return !rx->in_frame && !rx->receive && !rx->stalled && rx->had_frame && !sl->crc &&
	       !sl->poller->placement.size;
}

/* To try the fast path costs a lock, which a stream of other frames should not pay. */
static void take_staged_sends(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	if (staged(rx) > UNTAGGED_HEADER_SIZE && !frame_is_tagged(rx->buffer + rx->head) &&
	    between_messages(sl))
		rx->head += soft_take_short_sends(sl, rx->buffer + rx->head, staged(rx));
}

/* Use up the staged bytes. Returns true if more are needed, and false on a stall or a failure. */
static bool take_staged(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	for (;;) {
		if (!rx->in_frame) {
			take_staged_sends(sl);
			if (!can_begin_frame(sl))
				return true;
			if (!take_header(sl))
				return false;
		}
		if (rx->left && staged(rx) && !take_payload(sl))
			return false;
		if (rx->left || staged(rx) < trailer_size(rx))
			return true;
		if (!take_trailer(sl))
			return false;
	}
}

/*
 * Return how much to read beyond a large payload. If another large one is likely, the read stops
 * after its header, since staged payload may cost a system call to place.
 */
static size_t look_ahead(const struct soft_rx *rx)
{
	size_t wanted = (rx->in_frame ? trailer_size(rx) : 0) + header_size(rx->seg.opcode);

	if ((rx->seg.last && rx->seg.opcode != RDMAP_WRITE) || staged(rx) >= wanted)
		return LOOK_AHEAD;
	return wanted - staged(rx);
}

/* With nothing staged, read the rest of the payload into place, and a little of what follows. */
static ssize_t read_direct(struct soft_link *sl, size_t *asked)
{
	struct pins *pins = &sl->poller->placement.pins;
	struct iovec *iov = sl->poller->placement.sink;
	struct soft_rx *rx = &sl->rx;
	int count = map_sink(sl, rx->left);
	uint32_t payload;
	ssize_t got;

	if (unlikely(count < 0)) {
		soft_sink_unreachable(sl);
		return -1;
	}
	iov[count] = (struct iovec){ rx->buffer, look_ahead(rx) };
	*asked = rx->left + iov[count].iov_len;
	got = sl->carrier->ops->read(sl->carrier, iov, count + 1,
				     pins->trusted ? BY_CPU : BY_KERNEL);
	if (unlikely(got < 0 && errno == EFAULT)) {
		pins_note_copy(pins, EFAULT);
		soft_sink_faulted(sl, rx->seg.opcode, EFAULT);
	}
	if (got <= 0)
		return got;
	payload = min((uint32_t)got, rx->left);
	placed(rx, payload);
	/* A socket's copies are the kernel's in any case, so it has no use for trust. */
	if (sl->ring && rx->seg.last && !rx->left)
		pins_note_copy(pins, 0);
	rx->tail = (uint32_t)got - payload;
	return got;
}

/* What is staged beyond a large frame would have to be moved to the front of the buffer. */
static size_t staged_read_size(const struct soft_link *sl)
{
	const struct soft_rx *rx = &sl->rx;
	size_t room = STAGING_SIZE - rx->tail;

	if (unlikely(sl->crc) && has_header(rx)) {
		size_t size = frame_size(rx->buffer);

		return size < STAGING_SIZE / 4 ? room : min(room, size - rx->tail + LOOK_AHEAD);
	}
	return rx->large ? look_ahead(rx) : room;
}

static ssize_t read_staged(struct soft_link *sl, size_t *asked)
{
	struct soft_rx *rx = &sl->rx;
	ssize_t got;

	*asked = staged_read_size(sl);
	got = carrier_read(sl->carrier, rx->buffer + rx->tail, *asked);
	if (got > 0)
		rx->tail += (uint32_t)got;
	return got;
}

static COLD void stream_ended(struct soft_link *sl, int err)
{
	struct link *link = sl->link;

	/* A socket reports an error only once, and a write may have been the one to get it. */
	lock(&link->lock);
	err = err ?: sl->tx.error;
	unlock(&link->lock);
	sl->peer_gone = true;
	if (err && err != ECONNRESET && err != EPIPE)
		soft_rx_stop(sl, err, sl->ring && err == EPROTO ? CORRUPT_RING : strerror(err));
	else if (sl->rx.in_frame || sl->rx.receive || staged(&sl->rx))
		soft_rx_stop(sl, ECONNRESET, "the peer closed the connection in mid-message");
	else
		soft_rx_stop(sl, ECONNRESET, "the peer closed the connection");
}

static bool parse(struct soft_link *sl)
{
	bool needs_more = take_staged(sl);

	return finish_placing(sl) && needs_more;
}

/* Returns true if another read is likely to find more, and the link could take that. */
static bool read_once(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	size_t asked;
	ssize_t got;

	move_staged(rx, rx->buffer);
	got = rx->large && rx->left ? read_direct(sl, &asked) : read_staged(sl, &asked);
	if (got <= 0) {
		if (unlikely(!got || errno != EAGAIN) && !rx->stopped)
			stream_ended(sl, got ? errno : 0);
		finish_placing(sl);
		return false;
	}
	rx->bytes += (uint64_t)got;
	return parse(sl) && (size_t)got == asked;
}

static bool can_skip_staging(const struct soft_link *sl)
{
	return sl->ring && !staged(&sl->rx) && between_messages(sl);
}

/* Deliver short sends straight from the ring. Returns whether there were any. */
static bool take_ring_sends(struct soft_link *sl)
{
	uint64_t before = sl->rx.bytes;
	const uint8_t *bytes;
	uint32_t size, used;

	while (sl->rx.bytes - before < READ_BUDGET * STAGING_SIZE &&
	       (bytes = ring_peek(sl->ring, &size))) {
		used = soft_take_short_sends(sl, bytes, size);
		ring_consume(sl->ring, used);
		sl->rx.bytes += used;
		/* After a pause there is seldom a second record, and to look takes a cache miss. */
		if (used < size || sl->idle_passes)
			break;
	}
	return sl->rx.bytes != before;
}

bool soft_read(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	uint64_t before = rx->bytes - staged(rx), read_before = rx->bytes;
	bool more = true;

	assert_poll_held(sl->link);
	if (unlikely(rx->stopped))
		return false;
	if (can_skip_staging(sl) && take_ring_sends(sl))
		return true;
	if (unlikely(!borrow_buffer(sl))) {
		soft_rx_stop(sl, ENOMEM, "out of memory");
		return false;
	}
	if (rx->stalled)
		more = parse(sl) && !can_skip_staging(sl);
	for (int i = 0; more && i < READ_BUDGET; i++)
		more = read_once(sl);
	return_buffer(sl);
	return rx->bytes != read_before || rx->bytes - staged(rx) != before;
}
