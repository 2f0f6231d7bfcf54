/* SPDX-License-Identifier: MIT */
/*
 * Cutting the carrier's bytes into frames, and putting each payload in its place. Small frames come
 * many to a read, through a staging buffer. A large payload is read straight to where it belongs.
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
	rx->buffer =
		poller->spare_count ? poller->spares[--poller->spare_count] : malloc(STAGING_SIZE);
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

/* Describe in @iov where the next @size bytes of the payload go, as keys_map() does. */
static int map_sink(struct soft_link *sl, uint32_t size, struct iovec *iov)
{
	struct soft_rx *rx = &sl->rx;

	if (likely(rx->sink))
		return keys_map(sl->keys, rx->sink, rx->sink_offset, size, rx->sink_access, iov);
	*iov = (struct iovec){ rx->control + rx->sink_offset, size };
	return 1;
}

static void placed(struct soft_rx *rx, uint32_t size)
{
	rx->sink_offset += size;
	rx->left -= size;
}

static bool take_header(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	enum fault fault;
	size_t size;

	memcpy(rx->header, rx->buffer + rx->head, MAX_HEADER_SIZE);
	fault = segment_decode(rx->header, &rx->seg);
	if (unlikely(fault != FAULT_NONE))
		return soft_rx_fault(sl, fault);
	if (!soft_frame_begin(sl))
		return false;
	size = header_size(rx->seg.opcode);
	if (sl->crc)
		rx->crc = crc32c(0, rx->header, size);
	rx->head += (uint32_t)size;
	rx->left = rx->seg.size;
	rx->large = rx->left >= DIRECT_SIZE;
	rx->in_frame = true;
	return true;
}

static bool take_payload(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	uint32_t size = min(rx->left, staged(rx));
	struct iovec iov[QUEUE_MAX_SGE];
	int count = map_sink(sl, size, iov);

	if (unlikely(count < 0))
		return soft_sink_unreachable(sl);
	if (sl->crc)
		rx->crc = crc32c(rx->crc, rx->buffer + rx->head, size);
	for (int i = 0; i < count; i++) {
		memcpy(iov[i].iov_base, rx->buffer + rx->head, iov[i].iov_len);
		rx->head += (uint32_t)iov[i].iov_len;
	}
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
	const uint8_t *trailer = rx->buffer + rx->head;
	size_t padding = padding_size(rx->seg.size);
	uint8_t expected[CRC_SIZE];

	if (sl->crc) {
		put_crc(expected, crc32c(rx->crc, trailer, padding));
		if (memcmp(expected, trailer + padding, CRC_SIZE) != 0)
			return soft_rx_fault(sl, FAULT_CRC);
	}
	rx->head += trailer_size(rx);
	rx->in_frame = false;
	return soft_frame_end(sl);
}

/* Use up the staged bytes. Returns true if more are needed, and false on a stall or a failure. */
static bool take_staged(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;

	for (;;) {
		if (!rx->in_frame) {
			if (staged(rx) < MAX_HEADER_SIZE)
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

static void checksum_placed(struct soft_rx *rx, const struct iovec *iov, size_t size)
{
	for (; size; iov++) {
		size_t length = min(size, iov->iov_len);

		rx->crc = crc32c(rx->crc, iov->iov_base, length);
		size -= length;
	}
}

/* With nothing staged, read the rest of the payload into place, and a little of what follows. */
static ssize_t read_direct(struct soft_link *sl, size_t *asked)
{
	struct soft_rx *rx = &sl->rx;
	struct iovec iov[QUEUE_MAX_SGE + 1];
	int count = map_sink(sl, rx->left, iov);
	uint32_t payload;
	ssize_t got;

	if (unlikely(count < 0)) {
		soft_sink_unreachable(sl);
		errno = EAGAIN;
		return -1;
	}
	iov[count] = (struct iovec){ rx->buffer, LOOK_AHEAD };
	*asked = rx->left + LOOK_AHEAD;
	got = sl->carrier->ops->read(sl->carrier, iov, count + 1);
	if (got <= 0)
		return got;
	payload = min((uint32_t)got, rx->left);
	if (sl->crc)
		checksum_placed(rx, iov, payload);
	placed(rx, payload);
	rx->tail = (uint32_t)got - payload;
	return got;
}

static ssize_t read_staged(struct soft_link *sl, size_t *asked)
{
	struct soft_rx *rx = &sl->rx;
	ssize_t got;

	*asked = rx->large ? rx->left + LOOK_AHEAD : STAGING_SIZE - rx->tail;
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
		soft_rx_stop(sl, err, strerror(err));
	else if (sl->rx.in_frame || sl->rx.receive)
		soft_rx_stop(sl, ECONNRESET, "the peer closed the connection in mid-message");
	else
		soft_rx_stop(sl, ECONNRESET, "the peer closed the connection");
}

static bool parse(struct soft_link *sl)
{
	bool needs_more;

	keys_hold(sl->keys);
	needs_more = take_staged(sl);
	keys_release(sl->keys);
	return needs_more;
}

/* Returns true if another read is likely to find more, and the link could take that. */
static bool read_once(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	size_t asked;
	ssize_t got;

	move_staged(rx, rx->buffer);
	if (rx->left >= DIRECT_SIZE) {
		keys_hold(sl->keys);
		got = read_direct(sl, &asked);
		keys_release(sl->keys);
	} else {
		got = read_staged(sl, &asked);
	}
	if (got <= 0) {
		if (unlikely(!got || errno != EAGAIN))
			stream_ended(sl, got ? errno : 0);
		return false;
	}
	rx->bytes += (uint64_t)got;
	return parse(sl) && (size_t)got == asked;
}

bool soft_read(struct soft_link *sl)
{
	struct soft_rx *rx = &sl->rx;
	uint64_t before = rx->bytes - staged(rx), read_before = rx->bytes;
	bool more = true;

	assert_poll_held(sl->link);
	if (unlikely(rx->stopped))
		return false;
	if (unlikely(!borrow_buffer(sl))) {
		soft_rx_stop(sl, ENOMEM, "out of memory");
		return false;
	}
	if (rx->stalled)
		more = parse(sl);
	for (int i = 0; more && i < READ_BUDGET; i++)
		more = read_once(sl);
	return_buffer(sl);
	return rx->bytes != read_before || rx->bytes - staged(rx) != before;
}
